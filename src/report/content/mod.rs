//! Decides what a reader is told, and in what order.

mod causes;
mod charts;
mod comparison;
mod counters;
mod distribution;
mod explanation;
mod labels;
mod number;
mod summary;
mod table;

use anyhow::{Result, ensure};
use itertools::Itertools;
use labels::machine_line;
pub use labels::{Detail, machine_block};
pub use summary::brief_tables;

use super::Subject;
use super::chart::Poster;
use super::document::{Block, Document};
use crate::analysis::properties::Records;
use crate::analysis::{Caveats, Group, Warning, explain_skips};
use crate::model::group_by;

pub fn document(subject: Subject<'_, '_>, detail: Detail) -> Document {
    let (mut document, last_command) = match subject {
        Subject::Summary(summary) => (summary::document(summary, detail), None),
        Subject::Comparison(comparison) => {
            (comparison::document(comparison, detail), Some(comparison::command(comparison)))
        }
    };
    let caveats = subject.caveats();
    if caveats.warnings.contains(&Warning::Emulated) {
        document.blocks.insert(0, Block::Alert(Warning::Emulated.text(false)));
    }
    document.blocks.extend(closing(caveats));
    let commands = caveats.runs.iter().map(|run| run.header.command.clone()).unique().collect_vec();
    // Runs that differ in their seed and label alone are repetitions.
    let commands = group_by(commands, |words| {
        words.iter().take_while(|word| *word != "--seed").cloned().collect::<Vec<_>>()
    });
    let commands = commands.into_iter().map(|mut alike| alike.swap_remove(0)).chain(last_command);
    document
        .blocks
        .extend([Block::Heading("To reproduce".into()), Block::Commands(commands.collect())]);
    document
}

fn closing(caveats: &Caveats<'_>) -> Vec<Block> {
    let warnings =
        caveats.distinct_warnings().into_iter().filter(|&warning| *warning != Warning::Emulated);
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

/// An image travels alone, so it says where it comes from and what to doubt.
pub fn poster(subject: Subject<'_, '_>) -> Result<Poster> {
    let charts = match subject {
        Subject::Summary(summary) => labels::scenarios(summary)
            .iter()
            .flat_map(|entries| charts::of_entries(summary, entries))
            .collect(),
        Subject::Comparison(comparison) => comparison
            .contrasts
            .iter()
            .flat_map(|contrast| charts::of_contrast(contrast, comparison))
            .collect::<Vec<_>>(),
    };
    ensure!(!charts.is_empty(), "there is nothing to plot\n  try: --format text, which says why");
    let caveats = subject.caveats();
    let groups = Group::alike(&caveats.runs);
    let records = Records::of(&groups.iter().collect::<Vec<_>>());
    let mut notes = vec![machine_line(&records.shared)];
    let own = groups
        .iter()
        .zip(&records.own)
        .map(|(group, properties)| (group, machine_line(properties)));
    notes.extend(
        own.filter(|(_, line)| !line.is_empty())
            .map(|(group, line)| format!("{}: {line}", group.name)),
    );
    let is_grave = |warning: &&Warning<'_>| {
        matches!(
            warning,
            Warning::Emulated
                | Warning::InstructionsOnly
                | Warning::DebugBuild
                | Warning::Disturbed { .. }
                | Warning::OneRun
                | Warning::OneBoot
                | Warning::NotInTurn
                | Warning::TrialTimesDiffer
                | Warning::DebugKernel(_)
                | Warning::Unpaired
        )
    };
    notes.extend(
        caveats.distinct_warnings().into_iter().filter(is_grave).map(|warning| warning.text(false)),
    );
    Ok(Poster { notes, charts })
}
