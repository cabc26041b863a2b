//! What a reader is told, apart from how it is written down.

use std::collections::BTreeMap;

use super::chart::Chart;
use crate::analysis::{Ledger, LedgerRow, Verdict};

pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone)]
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
    /// The words of shell commands.
    Commands(Vec<Vec<String>>),
    /// The lines of a file.
    Quote(Vec<String>),
    Chart(Chart),
    Flame(Flame),
}

/// One function of a flame graph, or the whole.
#[derive(Clone, Default)]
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

    pub fn of(stacks: &Ledger<'_>) -> Self {
        let mut whole = Self::default();
        for LedgerRow { name: stack, amounts, .. } in &stacks.entries {
            let costs =
                [amounts.first().filter(|_| amounts.len() > 1).copied(), amounts.last().copied()];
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

/// Its first column says what a row is about.
#[derive(Clone)]
pub struct Table {
    pub titles: Vec<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone)]
pub struct Row {
    /// What it has in common with its neighbours, or nothing.
    pub caption: String,
    pub cells: Vec<String>,
    pub verdict: Option<Verdict>,
}

impl Table {
    pub fn plain<'a>(
        titles: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let rows =
            rows.into_iter().map(|cells| Row { caption: String::new(), cells, verdict: None });
        Self { titles: titles.into_iter().map(String::from).collect(), rows: rows.collect() }
    }

    /// The rows under each caption.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &[Row])> {
        self.rows.chunk_by(|a, b| a.caption == b.caption).map(|rows| (&*rows[0].caption, rows))
    }
}

impl Block {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Heading(text) | Self::Paragraph(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Commands(commands) => commands.is_empty(),
            _ => false,
        }
    }
}
