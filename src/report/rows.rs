//! The rows that programs read, as JSON or as CSV.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::{Comparison, Shortfall, Statistic, Summary, Verdict, Watch, stalls, sweep};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::outcome::Pauses;

#[derive(Serialize)]
pub struct SummaryRow<'a, Params> {
    case: &'a CaseId,
    scenario: &'a str,
    primitive: &'a str,
    params: Params,
    variant: &'a str,
    metric: Metric,
    unit: &'static str,
    median: f64,
    ci_low: Option<f64>,
    ci_high: Option<f64>,
    rounds: usize,
    /// Tells apart the machines, kernels and builds of a report on several runs.
    source: &'a str,
    started: &'a str,
    kernel: &'a str,
    commit: Option<&'a str>,
}

pub fn of_summary<'a, Params>(
    summary: &'a Summary<'a>,
    params: fn(BTreeMap<&'a str, &'a str>) -> Params,
) -> impl Iterator<Item = SummaryRow<'a, Params>> {
    summary.entries.iter().flat_map(move |entry| {
        let case = entry.case;
        let group = &summary.groups[entry.group];
        entry.figures.iter().map(move |figure| SummaryRow {
            case,
            scenario: case.scenario(),
            primitive: case.primitive(),
            params: params(case.params().collect()),
            variant: &group.first().variant.name,
            metric: figure.metric,
            unit: figure.metric.unit().name(),
            median: tidy(figure.median.value),
            ci_low: figure.median.interval.map(|interval| tidy(interval.low)),
            ci_high: figure.median.interval.map(|interval| tidy(interval.high)),
            rounds: figure.rounds,
            source: &group.name,
            started: group.started(),
            kernel: &group.first().machine().kernel,
            commit: group.first().variant.build.commit.as_deref(),
        })
    })
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Landmark {
    PeakGain,
    Reversal,
}

#[derive(Serialize)]
pub struct ComparisonRow<'a> {
    case: &'a CaseId,
    metric: Metric,
    base: f64,
    new: f64,
    change_pct: Option<f64>,
    ci_low_pct: Option<f64>,
    ci_high_pct: Option<f64>,
    verdict: Verdict,
    provisional: bool,
    base_case: &'a CaseId,
    base_name: &'a str,
    new_name: &'a str,
    machine: Option<&'a str>,
    sample: &'static str,
    more_seconds: Option<u64>,
    more_samples: Option<usize>,
    sweep: Option<Landmark>,
    /// These three are the new side's.
    started: &'a str,
    kernel: &'a str,
    commit: Option<&'a str>,
}

pub fn of_comparison<'a>(comparison: &'a Comparison<'a>) -> Vec<ComparisonRow<'a>> {
    let mut rows = Vec::new();
    for contrast in &comparison.contrasts {
        let mut landmarks = BTreeMap::new();
        for turn in sweep::turns(contrast) {
            let found = [
                (turn.peak_gain, Landmark::PeakGain),
                (turn.peak_gain.and(turn.loss), Landmark::Reversal),
            ];
            landmarks.extend(
                found
                    .into_iter()
                    .filter_map(|(change, mark)| Some(((change?.case, change?.metric), mark))),
            );
        }
        rows.extend(contrast.changes.iter().map(|change| {
            let interval = change.percent().and_then(|percent| percent.interval);
            let (more_seconds, more_samples) = match contrast.shortfall(change) {
                Some(Shortfall::Time(time)) => (Some(time.as_secs()), None),
                Some(Shortfall::Samples(samples)) => (None, Some(samples)),
                None => (None, None),
            };
            ComparisonRow {
                case: change.case,
                metric: change.metric,
                base: tidy(change.view().base),
                new: tidy(change.view().new),
                change_pct: change.percent().map(|percent| tidy(percent.value)),
                ci_low_pct: interval.map(|interval| tidy(interval.low)),
                ci_high_pct: interval.map(|interval| tidy(interval.high)),
                verdict: change.verdict(),
                provisional: contrast.is_provisional(),
                base_case: change.base_case,
                base_name: &contrast.base.name,
                new_name: &contrast.new.name,
                machine: contrast.machine.as_deref(),
                sample: contrast.sampling.noun(),
                more_seconds,
                more_samples,
                sweep: landmarks.get(&(change.case, change.metric)).copied(),
                started: contrast.new.started(),
                kernel: &contrast.new.first().machine().kernel,
                commit: contrast.new.first().variant.build.commit.as_deref(),
            }
        }));
    }
    rows
}

/// What was seen of one case. The pairs are of the base and the new side.
#[derive(Serialize)]
pub struct WatchRow<'a> {
    case: &'a CaseId,
    new_name: &'a str,
    watched_ns: u128,
    longest_trial_ns: u128,
    decided_by: &'static str,
    /// If the totals or the long trials differ from the median.
    stalls: Option<[Pauses; 2]>,
}

pub fn of_watches<'a>(comparison: &'a Comparison<'a>) -> Vec<WatchRow<'a>> {
    let mut rows = Vec::new();
    for contrast in comparison.contrasts.iter().filter(|contrast| !contrast.is_emulated()) {
        for of_one_case in contrast.changes.chunk_by(|a, b| a.cases() == b.cases()) {
            let first = of_one_case.iter().find(|row| row.is_headline()).unwrap_or(&of_one_case[0]);
            let watch = Watch::of(contrast.sides(first.cases()));
            rows.push(WatchRow {
                case: first.case,
                new_name: &contrast.new.name,
                watched_ns: watch.time.as_nanos(),
                longest_trial_ns: watch.longest_trial.as_nanos(),
                decided_by: match first.view() {
                    view if view.trials.is_long() => "long_trials",
                    view if view.statistic == Statistic::Total => "total",
                    _ => "median",
                },
                stalls: of_one_case.iter().find_map(|row| stalls::of(contrast, row)),
            });
        }
    }
    rows
}

/// Keeps the seven digits that a file has, and none that depend on the maths library.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.6e}").parse().unwrap_or(value)
}
