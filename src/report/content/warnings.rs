//! What voids the figures opens a report, and lesser doubts close it.

use crate::analysis::{Caveats, explain_skips};
use crate::report::document::Block;

pub fn grave(caveats: &Caveats<'_>) -> Vec<String> {
    caveats
        .distinct_warnings()
        .into_iter()
        .filter(|warning| warning.is_grave())
        .map(|warning| warning.text(false))
        .collect()
}

pub fn alerts(caveats: &Caveats<'_>) -> Vec<Block> {
    grave(caveats).into_iter().map(Block::Alert).collect()
}

pub fn closing(caveats: &Caveats<'_>) -> Vec<Block> {
    let warnings = caveats.distinct_warnings().into_iter().filter(|warning| !warning.is_grave());
    let skips = explain_skips(caveats.distinct_skips()).into_iter().map(|line| line + ".");
    let lists: [(&str, Vec<String>); 2] = [
        ("Warnings", warnings.map(|warning| warning.text(false)).collect()),
        ("Skipped", skips.collect()),
    ];
    let filled = lists.into_iter().filter(|(_, items)| !items.is_empty());
    filled
        .flat_map(|(heading, items)| [Block::Heading(heading.into()), Block::List(items)])
        .collect()
}
