//! One row of a comparison: what became of one metric in one case.

use std::time::Duration;

use super::Verdict;
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::stats::Estimate;

/// What an inconclusive row lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    Time(Duration),
    /// Further runs or boots on each side.
    Samples(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Importance {
    Headline,
    /// The headline's inverse, which has its verdict and is no further test.
    Mirror,
    Other,
}

/// Where a row's figures come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// That of the short trials.
    Median,
    /// Total time over total ops, in all trials.
    Total,
    LongTrials,
    /// The short windows of a workload. A row is never theirs, and at most narrowed by them.
    Glimpses,
}

#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub base_case: &'a CaseId,
    pub case: &'a CaseId,
    pub metric: Metric,
    pub importance: Importance,
    pub basis: Basis,
    pub base: f64,
    pub new: f64,
    /// On the side that has fewer.
    pub samples: usize,
    /// In percent, and absent if the base is zero.
    pub percent: Option<Estimate>,
    pub verdict: Verdict,
    /// Whether it is open for a reason that its interval does not show.
    pub is_doubted: bool,
    pub shortfall: Option<Shortfall>,
    /// How many pairs of glimpses have narrowed it, and what they gave.
    pub narrowed_by: Option<(usize, Estimate)>,
}

impl<'a> Change<'a> {
    pub fn cases(&self) -> [&'a CaseId; 2] {
        [self.base_case, self.case]
    }

    pub fn is_headline(&self) -> bool {
        self.importance == Importance::Headline
    }

    pub(super) fn doubt(&mut self) {
        self.verdict = Verdict::Inconclusive;
        self.is_doubted = true;
    }

    pub fn has_changed(&self) -> bool {
        self.verdict.is_change()
    }

    /// The logarithm of new over base.
    pub fn log(&self) -> Option<Estimate> {
        Some(self.percent?.map(|percent| (percent / 100.0).ln_1p()))
    }

    /// In such a way that half and double are equally large.
    pub fn size(&self) -> f64 {
        self.log().map_or(f64::MAX, |log| log.value.abs())
    }
}
