//! A view is one way to look at one metric of one case. It gives a change, with its interval.
//!
//! The typical trial is the sharpest measure, but hides what is rare, so the total is a view too.
//! Short trials hide what is slow to begin, so each length of trial has views of its own.

use std::time::Duration;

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

fn floor(metric: Metric) -> f64 {
    if metric.kind() == Kind::Declared { FLOOR_OF_ANY_SCALE } else { FLOOR }
}

pub fn log(metric: Metric, value: f64) -> f64 {
    value.max(floor(metric).min(NEARLY_ZERO)).ln()
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Statistic {
    /// Outliers do not count.
    #[default]
    Typical,
    /// Everything counts.
    Total,
}

/// How the values of a metric become logarithms, given the figures of the two sides.
pub struct Scale {
    metric: Metric,
    figures: [f64; 2],
    noise: Option<f64>,
}

impl Scale {
    /// `ops` are those of a usual trial.
    pub fn new(metric: Metric, figures: [f64; 2], ops: f64) -> Self {
        Self { metric, figures, noise: metric.noise(ops).map(|noise| noise.max(FLOOR)) }
    }

    /// What is within the noise of the base's figure counts as that, and nothing as less than the noise.
    pub fn log(&self, value: f64) -> f64 {
        let [base, new] = self.figures;
        match self.noise {
            Some(noise) if (value.max(noise) - base.max(noise)).abs() <= noise => {
                base.max(noise).ln()
            }
            Some(noise) => value.max(noise).ln(),
            None if base.max(new) < floor(self.metric) => value.max(floor(self.metric)).ln(),
            None => log(self.metric, value),
        }
    }

    /// Whether the base has none of it and the new side has some, which no percentage can tell.
    pub fn has_zero_base(&self) -> bool {
        let [base, new] = self.figures;
        base < self.noise.unwrap_or(floor(self.metric))
            && self.log(new) > self.log(base.max(floor(self.metric)))
    }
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
    pub has_zero_base: bool,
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
