//! All the latencies of a case: as bars for a mail, and as a plot of their tail.

use itertools::Itertools;

use super::number;
use crate::analysis::causes::Side;
use crate::model::details::Histogram;
use crate::model::metric::Unit;
use crate::report::chart::{Body, Chart, Series};
use crate::report::document::{Block, Table};
use crate::stats::Estimate;

/// The characters that the bars of all sides share.
const BARS: usize = 36;
/// A quantile is drawn only if this many latencies lie above it.
const LEAST_ABOVE: f64 = 10.0;
const QUANTILES: [(f64, &str); 5] =
    [(0.5, "p50"), (0.9, "p90"), (0.99, "p99"), (0.999, "p99.9"), (0.9999, "p99.99")];

fn histograms(sides: &[Side<'_, '_>]) -> Option<Vec<Histogram>> {
    sides.iter().map(|side| side.latencies()).collect()
}

/// Two rows for each doubling, or one where that would make too many.
pub fn bars(sides: &[Side<'_, '_>], titles: &[&str]) -> Option<Block> {
    let all = histograms(sides)?;
    let (least, most) = all
        .iter()
        .flat_map(|one| [0.0, 1.0].map(|end| one.quantile(end).max(2).ilog2()))
        .minmax()
        .into_option()?;
    let halves: &[u64] = if most - least < 7 { &[2, 3] } else { &[2] };
    let starts =
        (least..=most + 1).flat_map(|power| halves.iter().map(move |halves| halves << (power - 1)));
    let row = |(start, end): (u64, u64)| {
        let cells = |one: &Histogram| {
            let share = one.count_within(start..end) as f64 / one.count() as f64;
            let percent = if share > 0.0 && share < 1e-4 {
                "<0.01%".into()
            } else {
                format!("{:.2}%", 100.0 * share)
            };
            let width = BARS / all.len();
            (share > 0.0).then(|| {
                [percent, format!("{:width$}", "#".repeat((share * width as f64).round() as usize))]
            })
        };
        let cells = all.iter().map(cells).collect_vec();
        let from = number::value(Unit::Nanoseconds, start as f64, 3);
        cells.iter().any(Option::is_some).then(|| {
            [from]
                .into_iter()
                .chain(cells.into_iter().flat_map(Option::unwrap_or_default))
                .collect()
        })
    };
    let titles = ["latency from"].into_iter().chain(titles.iter().flat_map(|&title| [title, ""]));
    Some(Block::Table(Table::plain(titles, starts.tuple_windows().filter_map(row))))
}

pub fn tail(sides: &[Side<'_, '_>], names: &[&str]) -> Option<Chart> {
    let all = histograms(sides)?;
    let count = all.iter().map(Histogram::count).min()? as f64;
    let known =
        QUANTILES.into_iter().filter(|(quantile, _)| (1.0 - quantile) * count >= LEAST_ABOVE);
    let points = (0..).map(f64::from).zip(known.chain([(1.0, "max")])).collect_vec();
    let line = |(one, &name): (&Histogram, &&str)| Series {
        name: name.into(),
        points: points
            .iter()
            .map(|&(x, (quantile, _))| {
                (x, Estimate { value: one.quantile(quantile) as f64, interval: None })
            })
            .collect(),
    };
    let x_names = points.iter().map(|&(x, (_, name))| (x, name.into())).collect();
    Some(Chart {
        title: format!("{}: the tail", sides[0].case.scenario()),
        subtitle: format!(
            "{}. The latencies of all trials together, without intervals.",
            sides[sides.len() - 1].case
        ),
        value_label: "latency".into(),
        unit: Unit::Nanoseconds,
        body: Body::Lines {
            x_label: "percentile".into(),
            x_names,
            lines: all.iter().zip(names).map(line).collect(),
        },
    })
}
