//! The medians of one scenario, with a row for each case and a column for each metric.

use itertools::Itertools;

use super::labels::{Labels, metric_name, spell};
use super::number::{self, ABSENT, Notation};
use crate::analysis::{Entry, Summary};
use crate::model::metric::{Kind, Metric};
use crate::model::param::{PLACEMENT, WORKERS};
use crate::report::document::{Block, Row, Table};

/// A review has these beside the headline and what `--counters` has brought.
const USUAL: [Metric; 8] = [
    Metric::LatencyP50Ns,
    Metric::LatencyP99Ns,
    Metric::CpuNsPerOp,
    Metric::SwitchesPerOp,
    Metric::SleptFraction,
    Metric::WakeupsPerOp,
    Metric::FailedFraction,
    Metric::BacklogFraction,
];

pub fn blocks<'s>(
    summary: &'s Summary<'s>,
    scenario: &str,
    labels: &Labels<'s>,
    is_full: bool,
) -> Vec<Block> {
    let entries = summary.of_scenario(scenario);
    if scenario == crate::model::cpu_map::NAME {
        return super::cpu_map::blocks(summary, &entries);
    }
    let experiment = labels.grid(scenario).experiment;
    let headline = experiment.headline();
    let median = |entry: &Entry<'_>, metric| Some(entry.figure(metric)?.median.value);
    let mut others = experiment.all_metrics();
    others.retain(|&metric| {
        let is_usual =
            USUAL.contains(&metric) || metric.is_counter() || metric.kind() == Kind::Declared;
        let has_a_figure =
            entries.iter().any(|entry| median(entry, metric).is_some_and(|value| value > 0.0));
        metric != headline && has_a_figure && (is_full || is_usual)
    });
    let lone_need = |entry: &Entry<'_>| experiment.lone_switches(entry.case).filter(|_| is_full);

    let mut titles = vec!["", metric_name(headline, scenario), "95% interval"];
    titles.extend(others.iter().map(|&metric| metric_name(metric, scenario)));
    titles.extend(lone_need(entries[0]).map(|_| "one client needs"));
    let mut rows = Vec::new();
    for entry in &entries {
        // These say under what conditions the others are compared.
        let (conditions, rest): (Vec<_>, Vec<_>) = labels
            .position(entry.case)
            .into_iter()
            .partition(|(axis, _)| [WORKERS.spec.key, PLACEMENT.spec.key].contains(axis));
        let side = if summary.groups.len() > 1 { &*summary.groups[entry.group].name } else { "" };
        let mut cells = vec![format!("{} {side}", spell(rest)).trim().into()];
        cells.extend(entry.figure(headline).map_or([ABSENT; 2].map(String::from), |figure| {
            let notation = Notation::of(headline, entry.case, figure.median.value);
            [notation.value(figure.median.value), notation.interval(figure.median.interval)]
        }));
        for &metric in &others {
            cells.push(
                median(entry, metric)
                    .map_or(ABSENT.into(), |value| number::value(metric.unit(), value, 3)),
            );
        }
        cells.extend(
            lone_need(entries[0]).map(|_| lone_need(entry).unwrap_or_default().to_string()),
        );
        rows.push(Row { caption: spell(conditions), cells, verdict: None });
    }
    let rows =
        crate::model::group_by(rows, |row| row.caption.clone()).into_iter().flatten().collect();
    let mut blocks =
        vec![Block::Table(Table { titles: titles.into_iter().map(String::from).collect(), rows })];
    let legend =
        |metric: &Metric| Some(format!("\"{}\" is {}.", metric.short_name(), metric.legend()?));
    blocks.extend(is_full.then(|| Block::Paragraph(others.iter().filter_map(legend).join(" "))));
    blocks
}
