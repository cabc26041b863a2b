//! What each primitive costs: one case of it for each of a few questions, all under the same conditions.

use itertools::Itertools;

use super::{Entry, Summary};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::param::{PATH, PLACEMENT, STRIDE, WORKERS};
use crate::model::placement::Placement;
use crate::model::{cpu_map, group_by};
use crate::stats::Estimate;

#[derive(Clone, Copy)]
struct Question<'a> {
    title: &'a str,
    scenario: &'a str,
    /// Unless it is the scenario's headline.
    metric: Option<Metric>,
    /// Whether it is only about partners on different CPUs. Their placement is then its title.
    is_apart: bool,
}

const fn ask<'a>(title: &'a str, scenario: &'a str) -> Question<'a> {
    Question { title, scenario, metric: None, is_apart: false }
}

const QUESTIONS: [Question<'_>; 6] = [
    ask("setup", "setup"),
    ask("uncontended", "uncontended"),
    ask("round trip", "pingpong"),
    ask("wakeup", "wakeup"),
    Question { is_apart: true, ..ask("", "wakeup") },
    Question { metric: Some(Metric::SwitchesPerOp), ..ask("switches a trip", "pingpong") },
];
/// Other scenarios fill the table up to this many columns.
const MAX_FILLED: usize = 5;
/// More would not fit a screen.
const MAX_ROWS: usize = 24;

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
        let answer = |question: Question<'a>| {
            let (metric, entries) = choose(summary, question)?;
            let title = if question.is_apart {
                entries[0].case.get(PLACEMENT.spec.key)?
            } else {
                question.title
            };
            Some((title, metric, entries))
        };
        let mut chosen = QUESTIONS
            .into_iter()
            .filter_map(answer)
            .unique_by(|(_, metric, entries)| (*metric, entries[0].case))
            .collect_vec();
        let others = scenarios.iter().filter(|&&name| {
            name != cpu_map::NAME && QUESTIONS.iter().all(|own| own.scenario != name)
        });
        let room = MAX_FILLED.saturating_sub(chosen.len());
        chosen.extend(others.filter_map(|&name| answer(ask(name, name))).take(room));
        let place = |entry: &&Entry<'a>| (entry.case.primitive(), entry.group);
        let mut rows =
            chosen.iter().flat_map(|(.., entries)| entries).map(place).unique().collect_vec();
        let rows_left_out = rows.split_off(rows.len().min(MAX_ROWS)).len();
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
    Question { scenario, metric, is_apart, .. }: Question<'_>,
) -> Option<(Metric, Vec<&'s Entry<'a>>)> {
    let suits = |entry: &&Entry<'a>| {
        !is_apart
            || !matches!(Placement::of(entry.case), Some(Placement::SameCpu | Placement::Unpinned))
    };
    let mut entries =
        summary.entries.iter().filter(|entry| entry.case.scenario() == scenario).peekable();
    let experiment =
        entries.peek().map(|first| summary.groups[first.group].experiment(first.case))?;
    let metric = metric.unwrap_or(experiment.headline());
    let measured = entries.filter(suits).filter(|entry| entry.figure(metric).is_some());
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

/// For each primitive on one path of `cacheline`: the time of neighbours in one line, over that of padded ones.
pub fn cost_of_sharing<'a>(summary: &Summary<'a>, path: &str) -> Vec<(&'a str, f64)> {
    let own = summary.entries.iter().filter(|entry| {
        entry.case.scenario() == "cacheline" && entry.case.get(PATH.spec.key) == Some(path)
    });
    let alike = group_by(own, |entry| {
        (entry.group, entry.case.axes().filter(|&(key, _)| key != STRIDE.spec.key).collect_vec())
    });
    let ratio = |entries: &Vec<&Entry<'a>>| {
        let time = |stride| {
            entries
                .iter()
                .find(|entry| entry.case.get(STRIDE.spec.key) == Some(stride))?
                .figure(Metric::NsPerOp)
        };
        Some((
            entries[0].case.primitive(),
            time("packed")?.median.value / time("128")?.median.value,
        ))
    };
    alike.iter().filter_map(ratio).collect()
}
