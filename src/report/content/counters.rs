//! A block like `perf stat`'s, for the cases that were counted.

use super::labels::with_variant;
use super::number::{self, ABSENT};
use super::table::{self, Item};
use crate::analysis::{Entry, Figure, Grid, Summary};
use crate::model::metric::Metric;
use crate::report::document::Block;

pub fn blocks(summary: &Summary<'_>, entries: &[&Entry<'_>], grid: &Grid<'_>) -> Vec<Block> {
    let mut items = Vec::new();
    for entry in
        entries.iter().filter(|entry| entry.figures.iter().any(|figure| figure.metric.is_counter()))
    {
        for figure in &entry.figures {
            let event = match figure.metric {
                Metric::CpuNsPerOp => "task-clock",
                Metric::SwitchesPerOp => "context-switches",
                metric if metric.is_counter() => metric.short_name(),
                _ => continue,
            };
            let mut axes = with_variant(summary, entry, grid.position(entry.case));
            axes.push(("event", event));
            let value = number::value(figure.metric.unit(), figure.median.value, 4);
            items.push(Item { axes, cells: vec![value, spread(figure)], verdict: None });
        }
    }
    if items.is_empty() {
        return Vec::new();
    }
    let table = table::tabulate(&["event"], vec!["per op".into(), "interval".into()], items);
    vec![
        Block::Paragraph(format!(
            "Performance counter stats, {}:",
            if summary.groups[0].first().machine().counts_instructions {
                "from QEMU"
            } else {
                "from trials of their own"
            }
        )),
        Block::Table(table),
    ]
}

fn spread(figure: &Figure) -> String {
    let median = figure.median.value;
    match figure.median.interval {
        Some(interval) if median >= 0.005 => {
            format!(
                "( +- {:5.2}% )",
                100.0 * (interval.high - median).max(median - interval.low) / median
            )
        }
        _ => ABSENT.into(),
    }
}
