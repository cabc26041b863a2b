//! Sums up many rows of a comparison: their geometric mean.

use indexmap::IndexMap;

use super::question::Question;
use super::sampling::{Key, is_rate};
use super::view;
use super::{Change, Contrast, Statistic};
use crate::model::group_by;
use crate::model::metric::{Metric, Unit};
use crate::model::request::TrialKind;
use crate::stats::Estimate;

/// The mean describes, and has no verdict.
const RISK: f64 = 0.01;

pub struct Overall {
    /// `None` stands for each scenario's own time or latency, where a rate counts as its inverse.
    pub metric: Option<Metric>,
    pub rows: usize,
    /// In percent, and turned so that more is worse.
    pub mean: Estimate,
}

fn loss(row: &Change<'_>) -> Estimate {
    row.rule.loss(row.view().log)
}

/// The rows of one round share some of their luck. So a sample is the mean over the rows, in a
/// round or a run that all of them had.
fn mean<'a>(contrast: &Contrast<'a>, rows: &[&Change<'a>]) -> Estimate {
    let count = rows.len() as f64;
    let mut sums = [(); 2].map(|()| IndexMap::<Key, Vec<f64>>::new());
    let mut further_error = 0.0;
    for row in rows {
        let sign = if is_rate(row.metric) { -1.0 } else { 1.0 };
        let samples = Question::of(contrast, row).samples(TrialKind::Timing, Statistic::Typical);
        for (sums, side) in sums.iter_mut().zip(samples) {
            for one in side {
                sums.entry(one.key).or_default().push(sign * view::log(row.metric, one.value));
            }
        }
        // Those samples do not show the error of a row that another view has decided.
        if let (true, Some(ends)) = (row.decision.has_taken_over, loss(row).interval) {
            further_error += (ends.high - ends.low) / 2.0 / count;
        }
    }
    let logs = sums.map(|side| {
        let complete = side.into_values().filter(|logs| logs.len() == rows.len());
        complete.map(|logs| logs.iter().sum::<f64>() / count).collect()
    });
    let value = rows.iter().map(|row| loss(row).value).sum::<f64>() / count;
    let first = Question::of(contrast, rows[0]);
    match first.difference(logs, Statistic::Total) {
        Some(mut mean) => {
            mean.value = value;
            first.estimate(mean, TrialKind::Timing, RISK).widen(further_error)
        }
        None => Estimate { value, interval: None },
    }
}

impl Overall {
    /// One for each kind of headline.
    pub fn of(contrast: &Contrast<'_>) -> Vec<Self> {
        let kind = |change: &Change<'_>| {
            let is_own = change.metric == contrast.new.experiment(change.case).headline();
            let is_time = matches!(change.metric.unit(), Unit::Nanoseconds | Unit::PerSecond);
            if is_own && is_time { None } else { Some(change.metric) }
        };
        let mut all = Vec::new();
        for alike in
            group_by(contrast.headlines().filter(|row| row.log().is_some()), |row| kind(row))
        {
            let mean = view::in_percent(mean(contrast, &alike));
            all.push(Self { metric: kind(alike[0]), rows: alike.len(), mean });
        }
        all
    }
}
