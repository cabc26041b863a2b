//! What a reader is told, apart from how it is written down.

use super::chart::Chart;
use crate::analysis::Verdict;

pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Heading(String),
    Paragraph(String),
    /// A paragraph that must not be missed.
    Alert(String),
    Properties(Vec<(String, String)>),
    List(Vec<String>),
    Table(Table),
    /// A table that is there for the asking, under this title.
    Folded(String, Table),
    /// The words of shell commands.
    Commands(Vec<Vec<String>>),
    Chart(Chart),
}

pub struct Table {
    pub titles: Vec<String>,
    /// How many of the first columns say what a row is about.
    pub labels: usize,
    pub sections: Vec<Section>,
}

pub struct Section {
    /// What its rows have in common, or nothing.
    pub caption: String,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub cells: Vec<String>,
    pub verdict: Option<Verdict>,
}
