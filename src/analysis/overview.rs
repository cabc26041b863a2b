//! What each primitive costs: one case of it for each of a few questions, all under the same conditions.

use itertools::Itertools;

use super::{Entry, Summary};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::model::param::{PLACEMENT, WORKERS};
use crate::stats::Estimate;

/// A title, a scenario, and the metric unless it is the scenario's headline.
const QUESTIONS: [(&str, &str, Option<Metric>); 5] = [
    ("setup", "setup", None),
    ("uncontended", "uncontended", None),
    ("round trip", "pingpong", None),
    ("wakeup", "wakeup", None),
    ("switches per trip", "pingpong", Some(Metric::SwitchesPerOp)),
];
/// More would not fit a screen.
const MOST_ROWS: usize = 24;

pub struct Overview<'a> {
    /// Each a primitive, and a group of the summary.
    pub rows: Vec<(&'a str, usize)>,
    pub rows_left_out: usize,
    pub columns: Vec<Column<'a>>,
}

pub struct Column<'a> {
    pub title: &'a str,
    pub metric: Metric,
    /// The others agree with it in every parameter that both have.
    pub model: &'a CaseId,
    pub cells: Vec<Option<(&'a CaseId, Estimate)>>,
}

impl<'a> Overview<'a> {
    /// A lone scenario has none, since its own table says more. Other scenarios fill in for missing questions.
    pub fn of(summary: &Summary<'a>) -> Option<Self> {
        let scenarios =
            summary.entries.iter().map(|entry| entry.case.scenario()).unique().collect_vec();
        scenarios.get(1)?;
        let others = scenarios
            .iter()
            .filter(|name| QUESTIONS.iter().all(|(_, own, _)| own != *name))
            .map(|&name| (name, name, None));
        let chosen = QUESTIONS.into_iter().chain(others).filter_map(|(title, scenario, metric)| {
            let (metric, entries) = choose(summary, scenario, metric)?;
            Some((title, metric, entries))
        });
        let chosen = chosen.take(QUESTIONS.len()).collect_vec();
        let place = |entry: &&Entry<'a>| (entry.case.primitive(), entry.group);
        let mut rows =
            chosen.iter().flat_map(|(.., entries)| entries).map(place).unique().collect_vec();
        let rows_left_out = rows.split_off(rows.len().min(MOST_ROWS)).len();
        let column = |(title, metric, entries): (&'a str, Metric, Vec<&Entry<'a>>)| {
            let cell = |row| {
                entries
                    .iter()
                    .find(|entry| place(entry) == row)
                    .and_then(|entry| Some((entry.case, entry.figure(metric)?.median)))
            };
            Column {
                title,
                metric,
                model: entries[0].case,
                cells: rows.iter().copied().map(cell).collect(),
            }
        };
        let columns = chosen.into_iter().map(column).collect();
        (!rows.is_empty()).then_some(Self { rows, rows_left_out, columns })
    }
}

/// The entries that are like the first, among the workers and placement that the most primitives have a figure for.
fn choose<'s, 'a>(
    summary: &'s Summary<'a>,
    scenario: &str,
    metric: Option<Metric>,
) -> Option<(Metric, Vec<&'s Entry<'a>>)> {
    let mut entries =
        summary.entries.iter().filter(|entry| entry.case.scenario() == scenario).peekable();
    let experiment =
        entries.peek().map(|first| summary.groups[first.group].experiment(first.case))?;
    let metric = metric.unwrap_or(experiment.headline());
    let measured = entries.filter(|entry| entry.figure(metric).is_some());
    let conditions = group_by(measured, |entry| {
        [WORKERS.spec.key, PLACEMENT.spec.key].map(|key| entry.case.get(key))
    });
    let mut best = conditions.into_iter().rev().max_by_key(|entries| {
        entries.iter().map(|entry| entry.case.primitive()).unique().count()
    })?;
    let model = best[0].case;
    best.retain(|entry| {
        let mut keys = model.params().chain(entry.case.params()).map(|(key, _)| key);
        keys.all(|key| {
            experiment
                .value(model, key)
                .zip(experiment.value(entry.case, key))
                .is_none_or(|(a, b)| a == b)
        })
    });
    Some((metric, best))
}
