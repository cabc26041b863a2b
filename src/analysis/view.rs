//! A view is one way to look at one metric of one case. It gives a change, with its interval.
//!
//! The typical trial is the sharpest measure, but hides what is rare, so the total is a view too.
//! Short trials hide what is slow to begin, so each length of trial has views of its own.

use std::time::Duration;

use super::Statistic;
use crate::model::metric::{Kind, Metric};
use crate::model::request::TrialKind;
use crate::stats::Estimate;

/// Where both sides are below it, smaller values count as this. One switch in
/// a thousand ops against two is no doubling.
const FLOOR: f64 = 0.01;
/// Elsewhere, zero counts as this, so that it has a logarithm.
const NEARLY_ZERO: f64 = 1e-6;
/// Both of those, for a metric whose scale is not known.
const FLOOR_OF_ANY_SCALE: f64 = 1e-30;

pub fn floor(metric: Metric) -> f64 {
    if metric.kind() == Kind::Declared { FLOOR_OF_ANY_SCALE } else { FLOOR }
}

pub fn log(metric: Metric, value: f64) -> f64 {
    value.max(floor(metric).min(NEARLY_ZERO)).ln()
}

pub fn in_percent(log: Estimate) -> Estimate {
    log.map(|log| 100.0 * log.exp_m1())
}

#[derive(Clone, Copy, Default)]
pub struct View {
    pub statistic: Statistic,
    pub trials: TrialKind,
    /// What one of those trials usually took.
    pub length: Duration,
    pub base: f64,
    pub new: f64,
    /// On the side that has fewer.
    pub samples: usize,
    /// The logarithm of new over base.
    pub log: Estimate,
}

impl View {
    pub fn percent(&self) -> Estimate {
        in_percent(self.log)
    }
}

/// The last view of each of the two longest lengths, the shorter first.
pub fn two_longest(views: &[View]) -> Option<[View; 2]> {
    let longest = views.last()?;
    Some([*views.iter().rfind(|view| view.trials != longest.trials)?, *longest])
}
