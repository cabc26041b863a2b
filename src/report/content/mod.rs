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
mod review;
mod setup;

pub use charts::poster;
pub use labels::metric_name;
pub use setup::properties_block;

use super::Subject;
use super::document::{Block, Document};
use crate::analysis::{Weight, explain_skips};
use crate::model::group_by;
use labels::Labels;
use review::Review;

/// What fits in a mail.
pub fn review(subject: Subject<'_, '_>) -> Document {
    Review::of(subject, &Labels::of(subject)).trimmed()
}

/// The same opening, and then every row, table and plot.
pub fn full(subject: Subject<'_, '_>) -> Document {
    let labels = Labels::of(subject);
    let Document { title, mut blocks } = Review::of(subject, &labels).opening();
    blocks.push(Block::Contents);
    for cases in group_by(subject.cases(), |sides| sides.last().case.scenario()) {
        let last = cases[0].last();
        let scenario = last.case.scenario();
        blocks.push(Block::Heading(scenario.into()));
        let op = &last.group.experiment(last.case).op;
        blocks.push(Block::Paragraph(format!(
            "The figures are for {op}. {}",
            labels.shared(scenario)
        )));
        blocks
            .extend(charts::of_scenario(subject, scenario, &labels).into_iter().map(Block::Chart));
        match subject {
            Subject::Summary(summary) => {
                blocks.extend(figures::blocks(summary, scenario, &labels, true))
            }
            Subject::Comparison(_) => blocks.extend(changes::all(&cases, &labels)),
        }
        for sides in &cases {
            blocks.extend(ledgers::blocks(sides, &labels, true));
        }
    }
    let caveats = subject.caveats();
    let warnings = caveats.distinct_warnings().into_iter().filter(|one| one.weight > Weight::Grave);
    let skips = explain_skips(caveats.distinct_skips()).into_iter().map(|line| line + ".");
    for (heading, items) in
        [("Warnings", Vec::from_iter(warnings.map(|one| one.text()))), ("Skipped", skips.collect())]
    {
        if !items.is_empty() {
            blocks.extend([Block::Heading(heading.into()), Block::List(items)]);
        }
    }
    blocks.extend(setup::in_full(subject));
    Document { title, blocks }
}
