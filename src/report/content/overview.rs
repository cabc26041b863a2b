//! The first screen of a report: what each primitive costs, as a table and as a picture.

use std::collections::HashSet;

use itertools::Itertools;

use super::labels::{is_routine, spell};
use super::number::{self, ABSENT, count};
use crate::analysis::overview::{Column, Overview, cost_of_sharing};
use crate::analysis::{Summary, Weight};
use crate::model::metric::{Kind, Metric, Unit};
use crate::report::chart::{Bar, Bars, Body, Chart};
use crate::report::document::{Block, Table};

fn row_names(summary: &Summary<'_>, overview: &Overview<'_>) -> Vec<String> {
    let name = |&(primitive, group): &(&str, usize)| match summary.groups.len() {
        1 => primitive.into(),
        _ => format!("{primitive}, {}", summary.groups[group].name),
    };
    overview.rows.iter().map(name).collect()
}

fn title(column: &Column<'_>) -> String {
    match column.metric {
        Metric::NsPerOp | Metric::SwitchesPerOp => column.title.into(),
        metric => format!("{} {}", column.title, metric.short_name()),
    }
}

/// Which cases the columns show.
fn conditions(overview: &Overview<'_>) -> String {
    let columns = overview.columns.iter().unique_by(|column| column.model);
    let spelt = columns.map(|column| {
        (
            column.title,
            spell(
                column.model.params().filter(|param| param.0 == "placement" || !is_routine(param)),
            ),
        )
    });
    let alike = crate::model::group_by(spelt, |(_, words)| words.clone());
    let phrase = |columns: &Vec<(&str, String)>| match alike.len() {
        1 => columns[0].1.clone(),
        _ => format!("{} for {}", columns[0].1, columns.iter().map(|(title, _)| title).join(", ")),
    };
    let more = match overview.rows_left_out {
        0 => String::new(),
        rows => format!(" --full has {} more.", count(rows, "row")),
    };
    format!("With {}.{more}", alike.iter().map(phrase).join("; "))
}

/// The cells of a column as text. A star marks a case that has a warning of its own.
fn texts(summary: &Summary<'_>, column: &Column<'_>) -> Vec<Option<String>> {
    let doubts = summary.caveats.warnings.iter().filter(|warning| warning.weight == Weight::Doubt);
    let doubted: HashSet<_> = doubts.flat_map(|warning| &warning.cases).collect();
    let text = |(case, median): &(_, crate::stats::Estimate)| {
        format!(
            "{}{}",
            if doubted.contains(case) { "*" } else { "" },
            number::value(column.metric.unit(), median.value, 3)
        )
    };
    column.cells.iter().map(|cell| cell.as_ref().map(text)).collect()
}

fn widest_interval(column: &Column<'_>) -> Option<f64> {
    let reach = |(_, median): &(_, crate::stats::Estimate)| {
        let interval = median.interval.filter(|_| median.value > 0.0)?;
        Some(100.0 * (interval.high - median.value).max(median.value - interval.low) / median.value)
    };
    column
        .cells
        .iter()
        .flatten()
        .map(reach)
        .try_fold(0.0, |widest, reach| Some(f64::max(widest, reach?)))
}

/// Only two primitives lie in user memory, so this takes a sentence and no column.
fn cacheline(summary: &Summary<'_>) -> Option<String> {
    let mut primitives = Vec::new();
    let mut phrases = Vec::new();
    for (path, when) in [("uncontended", "when nobody sleeps"), ("blocking", "when workers sleep")]
    {
        let ratios = cost_of_sharing(summary, path);
        if let Some((least, most)) = ratios.iter().map(|&(_, ratio)| ratio).minmax().into_option() {
            primitives.extend(ratios.iter().map(|&(primitive, _)| primitive));
            phrases.push(format!("{} times as long {when}", number::span(least, most)));
        }
    }
    phrases.first()?;
    Some(format!(
        "In a shared cacheline, an op of {} takes {}.",
        primitives.iter().unique().join(" or "),
        phrases.join(", and ")
    ))
}

/// Whether its workers really slept.
fn assurance(summary: &Summary<'_>, overview: &Overview<'_>) -> String {
    let trips = overview.columns.iter().filter(|column| column.metric == Metric::SwitchesPerOp);
    let cases: HashSet<_> =
        trips.flat_map(|column| column.cells.iter().flatten()).map(|&(case, _)| case).collect();
    let slept = summary
        .entries
        .iter()
        .filter(|entry| cases.contains(entry.case))
        .filter_map(|entry| entry.figure(Metric::SleptFraction));
    let slept = slept.map(|figure| 100.0 * figure.median.value).minmax().into_option();
    let is_starred = overview
        .columns
        .iter()
        .flat_map(|column| texts(summary, column))
        .flatten()
        .any(|text| text.starts_with('*'));
    let times_wakeups = overview
        .columns
        .iter()
        .any(|column| column.title == "wakeup" && column.metric.kind() == Kind::Percentile);
    let sentences = [
        cacheline(summary),
        slept.map(|(least, most)| {
            format!("In the round trips, {}% of the waits slept.", number::span(least, most))
        }),
        times_wakeups.then(|| "A wakeup counts only if its wait slept.".into()),
        is_starred.then(|| "A figure marked * has a warning of its own.".into()),
    ];
    sentences.into_iter().flatten().join(" ")
}

pub fn blocks(summary: &Summary<'_>, overview: &Overview<'_>) -> Vec<Block> {
    let mut rows = row_names(summary, overview)
        .into_iter()
        .chain(["95% within".into()])
        .map(|name| vec![name])
        .collect_vec();
    for column in &overview.columns {
        let interval = widest_interval(column).map(|reach| format!("+-{:.0}%", reach.ceil()));
        let cells = texts(summary, column).into_iter().chain([interval]);
        for (row, cell) in rows.iter_mut().zip(cells) {
            row.push(cell.unwrap_or(ABSENT.into()));
        }
    }
    let titles = overview.columns.iter().map(title).collect_vec();
    let table =
        Table::plain(["primitive"].into_iter().chain(titles.iter().map(String::as_str)), rows);
    vec![
        Block::Table(table),
        Block::Paragraph(format!("{} {}", conditions(overview), assurance(summary, overview))),
    ]
}

pub fn chart(summary: &Summary<'_>, overview: &Overview<'_>) -> Chart {
    let column = |column: &Column<'_>| {
        let bar = |(cell, text): (&Option<(_, _)>, Option<String>)| {
            Some(Bar { value: (*cell)?.1, text: text? })
        };
        Bars {
            title: title(column),
            bars: column.cells.iter().zip(texts(summary, column)).map(bar).collect(),
        }
    };
    let has_intervals = overview
        .columns
        .iter()
        .flat_map(|column| &column.cells)
        .flatten()
        .any(|(_, median)| median.interval.is_some());
    let lines = if has_intervals { " Black lines are 95% intervals." } else { "" };
    Chart {
        title: "What each primitive costs".into(),
        subtitle: format!("{}{lines} {}", conditions(overview), assurance(summary, overview)),
        value_label: String::new(),
        unit: Unit::Count,
        body: Body::Bars {
            rows: row_names(summary, overview),
            columns: overview.columns.iter().map(column).collect(),
        },
    }
}
