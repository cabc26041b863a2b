//! What `report` says.

use itertools::Itertools;

use super::labels::{Detail, grid, machine_block, scenarios, short_machine_line, with_variant};
use super::number::{self, ABSENT, Notation, count};
use super::table::{self, Item};
use super::{charts, counters, explanation, overview, warnings};
use crate::analysis::overview::Overview;
use crate::analysis::properties::Records;
use crate::analysis::{Entry, Summary};
use crate::model::metric::{Kind, Metric};
use crate::record::Experiment;
use crate::report::document::{Block, Document};

/// The machine in brief, what voids the figures, and the figures that matter most.
pub fn first_screen(summary: &Summary<'_>) -> Document {
    let mut document = opening(summary);
    match Overview::of(summary) {
        Some(overview) => document.blocks.extend(overview::blocks(summary, &overview)),
        None => document.blocks.extend(brief_tables(summary)),
    }
    document
}

fn records(summary: &Summary<'_>) -> Records {
    Records::of(&summary.groups.iter().collect_vec())
}

fn opening(summary: &Summary<'_>) -> Document {
    let labels = summary
        .caveats
        .runs
        .iter()
        .filter_map(|run| run.header.label.as_deref())
        .unique()
        .join(", ");
    let title = format!("waitbench report{}{labels}", if labels.is_empty() { "" } else { ": " });
    let mut blocks = vec![Block::Paragraph(short_machine_line(&records(summary).shared))];
    blocks.extend(warnings::alerts(&summary.caveats));
    Document { title, blocks }
}

pub(super) fn document(summary: &Summary<'_>, detail: Detail) -> Document {
    let Document { title, mut blocks } = opening(summary);
    let records = records(summary);
    blocks.extend(
        Overview::of(summary).iter().flat_map(|overview| overview::blocks(summary, overview)),
    );
    blocks.extend(warnings::checked(&summary.caveats));
    blocks.push(Block::Contents);
    blocks.extend(scenarios(summary).iter().flat_map(|entries| scenario(summary, entries, detail)));
    blocks.extend(
        method(summary)
            .into_iter()
            .flat_map(|text| [Block::Heading("Method".into()), Block::Paragraph(text)]),
    );
    blocks.extend([Block::Heading("Machine".into()), machine_block(&records.shared)]);
    for (group, own) in summary.groups.iter().zip(&records.own).filter(|(_, own)| !own.is_empty()) {
        blocks.extend([Block::Subheading(group.name.clone()), machine_block(own)]);
    }
    Document { title, blocks }
}

/// The tables, and nothing around them.
pub fn brief_tables(summary: &Summary<'_>) -> Vec<Block> {
    scenarios(summary).iter().flat_map(|entries| scenario(summary, entries, Detail::Mail)).collect()
}

fn method(summary: &Summary<'_>) -> Option<String> {
    let rounds = || summary.entries.iter().map(|entry| entry.figures[0].rounds);
    let least = rounds().min()?;
    let most = rounds().max()?;
    let runs = &summary.caveats.runs;
    let rounds = format!(
        "{}{}",
        if least < most { format!("{least} to ") } else { String::new() },
        count(most, "trial")
    );
    let pooled = if summary.groups.iter().any(|group| group.sources.len() > 1) {
        " Runs of one kind are pooled, each as one sample; under 6 of them, the interval spans their own."
    } else {
        ""
    };
    Some(format!(
        "Medians of {rounds}, each a fresh process, with 95% intervals ({}, from {}).{pooled} CPU time and counts are per op.",
        count(runs.len(), "run"),
        runs[0].header.started,
    ))
}

/// The headline, and then the others that add something.
fn columns(entries: &[&Entry<'_>], experiment: &Experiment) -> Vec<Metric> {
    let headline = experiment.headline();
    let has = |metric: Metric| entries.iter().any(|entry| entry.figure(metric).is_some());
    let adds_something = |&metric: &Metric| match metric {
        // Elsewhere it is only the inverse of the time.
        Metric::OpsPerS => has(Metric::RequestP50Ns),
        Metric::NsPerOp => headline != Metric::OpsPerS,
        // Only users of sockets are used to vmstat's figure.
        Metric::SystemSwitchesPerOp => has(Metric::ReadsPerOp),
        // They are the rest of the switches.
        Metric::InvoluntarySwitchesPerOp => false,
        _ => !metric.is_counter() && !matches!(metric.kind(), Kind::Scheduling | Kind::Growth),
    };
    let is_common = |metric: &Metric| metric.kind() == Kind::Cost;
    let mut others = experiment.all_metrics();
    others.retain(|&metric| metric != headline && has(metric) && adds_something(&metric));
    others.sort_by_key(|metric| !is_common(metric));
    others
}

fn scenario(summary: &Summary<'_>, entries: &[&Entry<'_>], detail: Detail) -> Vec<Block> {
    let case = entries[0].case;
    if case.scenario() == crate::model::cpu_map::NAME {
        return super::cpu_map::blocks(summary, entries, detail);
    }
    let grid = grid(summary, entries);
    let headline = grid.experiment.headline();
    let mut introduction = table::introduction(&grid, None);
    let others = columns(entries, grid.experiment);
    let mut titles: Vec<String> = [headline.short_name(), "interval"]
        .into_iter()
        .chain(others.iter().map(|metric| metric.short_name()))
        .map(String::from)
        .collect();
    let lone_need = |entry: &Entry<'_>| grid.experiment.lone_switches(entry.case);
    // The headline and its interval come first.
    let need_column = others
        .iter()
        .position(|&metric| metric == Metric::SwitchesPerOp)
        .map(|at| at + 2)
        .filter(|_| lone_need(entries[0]).is_some());
    if let Some(column) = need_column {
        titles.insert(column + 1, "one client needs".into());
    }
    introduction.extend(others.iter().filter_map(|metric| {
        Some(format!(" \"{}\" is {}.", metric.short_name(), metric.legend()?))
    }));
    let cells = |entry: &&Entry<'_>| {
        let mut cells = match entry.figure(headline) {
            Some(figure) => {
                let notation = Notation::new(headline.unit(), figure.median.value, 4);
                vec![notation.value(figure.median.value), notation.interval(figure.median.interval)]
            }
            None => vec![ABSENT.into(); 2],
        };
        let cell = |&metric: &Metric| {
            entry.figure(metric).map_or(ABSENT.into(), |figure| {
                number::value(metric.unit(), figure.median.value, 3)
            })
        };
        cells.extend(others.iter().map(cell));
        if let Some(column) = need_column {
            cells.insert(
                column + 1,
                lone_need(entry).map_or(ABSENT.into(), |need| need.to_string()),
            );
        }
        cells
    };
    let items = entries.iter().map(|entry| Item {
        axes: with_variant(summary, entry, grid.position(entry.case)),
        cells: cells(entry),
        verdict: None,
    });
    let labels = table::label_axes(&grid, (summary.groups.len() > 1).then_some("variant"));
    let mut blocks = vec![Block::Heading(case.scenario().into()), Block::Paragraph(introduction)];
    if detail == Detail::Full {
        let caption = table::introduction(&grid, None);
        blocks.extend(
            charts::of_entries(summary, entries)
                .into_iter()
                .map(|chart| Block::Chart(chart.under(case.scenario(), &caption))),
        );
    }
    blocks.push(Block::Table(table::tabulate(&labels, titles, items.collect())));
    blocks.extend(counters::blocks(summary, entries, &grid));
    blocks.extend(explanation::of_entries(summary, entries, detail));
    blocks
}
