//! Decides what a reader is told, and in what order: first a review, and then all the rest.

mod changes;
mod charts;
mod cpu_map;
mod figures;
mod labels;
mod ledgers;
mod notes;
mod number;
mod opening;
mod overview;
mod priority;
mod review;
mod setup;

pub use charts::poster;
pub use labels::metric_name;
pub use setup::properties_block;

use super::Report;
use super::document::{Block, Document};
use crate::analysis::{Weight, explain_skips};
use crate::model::group_by;
use labels::Labels;
use review::Review;

/// What fits in a mail.
pub fn review(report: Report<'_, '_>, next_step: Option<String>) -> Document {
    let labels = Labels::of(report);
    let mut review = Review::of(report, &labels);
    review.next_step = next_step;
    review.trimmed()
}

/// The same opening, and then every row, table and plot.
pub fn full(report: Report<'_, '_>) -> Document {
    let labels = Labels::of(report);
    let Document { title, mut blocks } = Review::of(report, &labels).opening();
    blocks.push(Block::Contents);
    for cases in group_by(report.cases(), |sides| sides.last().case.scenario()) {
        let last = cases[0].last();
        let scenario = last.case.scenario();
        blocks.push(Block::Heading(scenario.into()));
        let op = &last.group.experiment(last.case).op;
        blocks.push(Block::Paragraph(format!(
            "The figures are for {op}. {}",
            labels.shared(scenario)
        )));
        blocks.extend(charts::of_scenario(report, scenario, &labels).into_iter().map(Block::Chart));
        match report {
            Report::Summary(summary) => {
                blocks.extend(figures::blocks(summary, scenario, &labels, true))
            }
            Report::Comparison(_) => blocks.extend(changes::all(&cases, &labels)),
        }
        for sides in &cases {
            blocks.extend(ledgers::blocks(sides, &labels, true));
        }
    }
    let caveats = report.caveats();
    let warnings = caveats.distinct_warnings().into_iter().filter(|one| one.weight > Weight::Grave);
    let skips = explain_skips(caveats.distinct_skips()).into_iter().map(|line| line + ".");
    for (heading, items) in
        [("Warnings", Vec::from_iter(warnings.map(|one| one.text()))), ("Skipped", skips.collect())]
    {
        if !items.is_empty() {
            blocks.extend([Block::Heading(heading.into()), Block::List(items)]);
        }
    }
    blocks.extend(setup::in_full(report));
    Document { title, blocks }
}
