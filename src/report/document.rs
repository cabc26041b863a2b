//! What a reader is told, apart from how it is written down.

use std::collections::BTreeMap;

use super::chart::Chart;
use crate::analysis::Verdict;

pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Heading(String),
    Subheading(String),
    /// Where a format with links lists the headings.
    Contents,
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
    /// The lines of a file.
    Quote(Vec<String>),
    Chart(Chart),
    Flame(Flame),
}

/// One function of a flame graph, or the whole.
#[derive(Default)]
pub struct Flame {
    /// Nanoseconds per op with all that it calls: in the base, if there is one, and in the new side.
    pub costs: [Option<f64>; 2],
    /// Each stack counts with the larger of its sides, so that what has vanished shows too.
    pub width: f64,
    pub callees: BTreeMap<String, Flame>,
}

impl Flame {
    /// perf's own limit.
    const DEEPEST: usize = 127;

    pub fn of<'a>(stacks: impl Iterator<Item = (&'a str, [Option<f64>; 2])>) -> Self {
        let mut whole = Self::default();
        for (stack, costs) in stacks {
            let charge = |flame: &mut Self| {
                flame.costs =
                    [0, 1].map(|side| Some(costs[side]? + flame.costs[side].unwrap_or(0.0)));
                flame.width += costs.into_iter().flatten().fold(0.0, f64::max);
            };
            charge(stack.split(';').take(Self::DEEPEST).fold(&mut whole, |caller, name| {
                charge(caller);
                caller.callees.entry(name.into()).or_default()
            }));
        }
        whole
    }
}

impl Table {
    /// With one column of labels, and no captions.
    pub fn plain<'a>(
        titles: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let rows = rows.into_iter().map(|cells| Row { cells, verdict: None }).collect();
        Self {
            titles: titles.into_iter().map(String::from).collect(),
            labels: 1,
            sections: vec![Section { caption: String::new(), rows }],
        }
    }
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
