//! What voids the figures opens a report, and lesser doubts close it.

use itertools::Itertools;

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

/// A side that an older release has measured may have had fewer checks, or none.
pub fn checked(caveats: &Caveats<'_>) -> Option<Block> {
    let sides = caveats.runs.iter().flat_map(|run| &run.trials);
    let sides =
        sides.filter(|side| !side.by_case.is_empty()).map(|side| &side.checked).collect_vec();
    let mut names = Vec::new();
    for check in sides.iter().copied().flatten().sorted().dedup() {
        let is_everywhere = sides.iter().all(|side| side.contains(check));
        names.push(format!("{check}{}", if is_everywhere { "" } else { " (not on every side)" }));
    }
    let is_clean = caveats.runs.iter().all(|run| run.faults.is_empty());
    let finding = if is_clean { "Checked, and clean" } else { "Checked" };
    (!names.is_empty()).then(|| Block::Paragraph(format!("{finding}: {}.", names.join(", "))))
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
