//! Decides what a reader is told, and in what order.

mod causes;
mod charts;
mod comparison;
mod counters;
mod cpu_map;
mod dissent;
mod distribution;
mod explanation;
mod instructions;
mod labels;
mod method;
mod number;
mod overview;
mod result;
mod review;
mod summary;
mod table;
mod warnings;
mod workloads;

use anyhow::{Result, ensure};
use itertools::Itertools;
use labels::machine_line;
pub use labels::{Detail, machine_block};
pub use summary::{brief_tables, first_screen};

use super::Subject;
use super::chart::Poster;
use super::document::{Block, Document};
use crate::analysis::Group;
use crate::analysis::overview::Overview;
use crate::analysis::properties::Records;
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::record::HIDDEN;

const MOST_MACHINE_LINES: usize = 6;

pub fn document(subject: Subject<'_, '_>, detail: Detail) -> Document {
    let (mut document, last_command) = match subject {
        Subject::Summary(summary) => (summary::document(summary, detail), None),
        Subject::Comparison(comparison) => {
            (comparison::document(comparison, detail), Some(comparison::command(comparison)))
        }
    };
    let caveats = subject.caveats();
    document.blocks.extend(workloads::blocks(caveats, detail));
    document.blocks.extend(warnings::closing(caveats));
    let commands = caveats.runs.iter().map(|run| run.header.command.clone()).unique().collect_vec();
    // Runs that differ in their seed and label alone are repetitions.
    let commands = group_by(commands, |words| {
        words.iter().take_while(|word| *word != "--seed").cloned().collect::<Vec<_>>()
    });
    let commands = commands
        .into_iter()
        .map(|mut alike| alike.swap_remove(0))
        .chain(last_command)
        .collect_vec();
    let has_gaps = commands.iter().flatten().any(|word| word.contains(HIDDEN));
    document.blocks.extend([Block::Heading("To reproduce".into()), Block::Commands(commands)]);
    let gaps = || {
        format!("{HIDDEN} hides what may name a person or a host. `run --hide-nothing` keeps it.")
    };
    document.blocks.extend(has_gaps.then(gaps).map(Block::Paragraph));
    document
}

/// An image travels alone, so it says where it comes from and what to doubt.
/// It has the plots of the `wanted` scenarios, or else an overview.
pub fn poster(subject: Subject<'_, '_>, wanted: &[String]) -> Result<Poster> {
    let overview = wanted.is_empty().then(|| match subject {
        Subject::Summary(summary) => {
            Overview::of(summary).map(|overview| overview::chart(summary, &overview))
        }
        Subject::Comparison(comparison) => result::chart(comparison),
    });
    let is_wanted = |scenario: &str| {
        wanted.is_empty() || wanted.iter().any(|name| name == scenario || name == "all")
    };
    let overview = overview.flatten();
    let is_shown = |case: &&CaseId| is_wanted(case.scenario());
    let doubts = subject
        .caveats()
        .distinct_warnings()
        .into_iter()
        .filter(|warning| overview.is_none() && warning.doubted().iter().any(is_shown));
    let doubts = doubts.map(|warning| warning.text(false)).collect_vec();
    let charts: Vec<_> = match (overview, subject) {
        (Some(overview), _) => vec![overview],
        (None, Subject::Summary(summary)) => {
            let scenarios = labels::scenarios(summary)
                .into_iter()
                .filter(|entries| is_wanted(entries[0].case.scenario()));
            scenarios.flat_map(|entries| charts::of_entries(summary, &entries)).collect()
        }
        (None, Subject::Comparison(comparison)) => comparison
            .contrasts
            .iter()
            .flat_map(|contrast| charts::of_contrast(contrast, comparison, is_wanted))
            .collect(),
    };
    ensure!(
        !charts.is_empty(),
        "there is nothing to plot\n  try: --format text, which shows the scenarios and what was skipped"
    );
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
    notes.truncate(MOST_MACHINE_LINES);
    notes.extend(doubts);
    Ok(Poster { notes, alerts: warnings::grave(caveats), charts })
}
