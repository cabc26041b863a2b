//! Sums up many rows of a comparison: their geometric mean, and the worst of them.

use itertools::Itertools;

use super::{Change, Contrast, Importance, Sampling, Verdict, judge};
use crate::model::group_by;
use crate::model::metric::{Better, Metric, Unit};
use crate::stats::{Estimate, Interval};

pub struct Overall<'c, 'a> {
    /// `None` stands for each scenario's own time or latency, where a rate counts as its inverse.
    pub metric: Option<Metric>,
    pub rows: usize,
    /// In percent.
    pub mean: Estimate,
    pub worst: &'c Change<'a>,
}

/// The logarithm of new over base, turned so that more is worse.
fn loss(change: &Change<'_>) -> Option<Estimate> {
    let log = change.percent?.map(|percent| (percent / 100.0).ln_1p());
    let inverse =
        || Estimate { value: 0.0, interval: Some(Interval { low: 0.0, high: 0.0 }) }.minus(log);
    Some(if change.metric.better() == Some(Better::Higher) { inverse() } else { log })
}

/// The errors of independent rows add in squares. Rows that share the luck of a run or a boot
/// may all err the same way, so theirs add in full.
fn mean(logs: &[Estimate], are_independent: bool) -> Estimate {
    let count = logs.len() as f64;
    let value = logs.iter().map(|log| log.value).sum::<f64>() / count;
    let reach = |end: fn(Interval) -> f64| {
        let add =
            |sum: f64, error: f64| if are_independent { sum.hypot(error) } else { sum + error };
        logs.iter()
            .try_fold(0.0, |sum, log| Some(add(sum, (end(log.interval?) - log.value).abs())))
            .map(|sum| sum / count)
    };
    let reaches = reach(|interval| interval.low).zip(reach(|interval| interval.high));
    Estimate {
        value,
        interval: reaches
            .map(|(below, above)| Interval { low: value - below, high: value + above }),
    }
}

impl<'c, 'a> Overall<'c, 'a> {
    /// One for each kind of headline, over the cases that pass the test.
    pub fn of(contrast: &'c Contrast<'a>, is_wanted: impl Fn(&Change<'_>) -> bool) -> Vec<Self> {
        let kind = |change: &Change<'_>| {
            let is_own = change.metric == contrast.new.experiment(change.case).headline();
            let is_time = matches!(change.metric.unit(), Unit::Nanoseconds | Unit::PerSecond);
            (!(is_own && is_time)).then_some(change.metric)
        };
        let headlines = contrast
            .changes
            .iter()
            .filter(|change| change.importance == Importance::Headline && is_wanted(change));
        let losses = headlines.filter_map(|change| Some((change, loss(change)?)));
        let sum_up = |rows: Vec<(&'c Change<'a>, Estimate)>| {
            let rank = |(change, loss): &(&Change<'_>, Estimate)| {
                (change.verdict == Verdict::Worse, loss.value)
            };
            let worst = rows
                .iter()
                .max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal))?
                .0;
            let logs = rows.iter().map(|&(_, loss)| loss).collect_vec();
            let mean = judge::in_percent(mean(&logs, contrast.sampling == Sampling::PairedRounds));
            Some(Self { metric: kind(worst), rows: rows.len(), mean, worst })
        };
        group_by(losses, |(change, _)| kind(change)).into_iter().filter_map(sum_up).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_independent_rows_narrow_the_interval() {
        let logs = [-1.0, 0.0, 2.0, 3.0].map(|value| Estimate {
            value,
            interval: Some(Interval { low: value - 2.0, high: value + 4.0 }),
        });
        assert_eq!(mean(&logs, true).interval, Some(Interval { low: 0.0, high: 3.0 }));
        assert_eq!(mean(&logs, false).interval, Some(Interval { low: -1.0, high: 5.0 }));
        assert_eq!(
            mean(&[logs[0], Estimate { value: 1.0, interval: None }], true),
            Estimate { value: 0.0, interval: None }
        );
    }
}
