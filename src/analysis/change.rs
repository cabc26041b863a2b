//! One row of a comparison: what became of one metric in one case.

use super::verdict::{Decision, Rule};
use super::view::{self, View};
use super::{Doubt, Verdict};
use crate::model::case::CaseId;
use crate::model::metric::{Kind, Metric};
use crate::stats::Estimate;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Importance {
    Headline,
    /// The headline's inverse, which is no further test.
    Mirror,
    Other,
}

#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub base_case: &'a CaseId,
    pub case: &'a CaseId,
    pub metric: Metric,
    pub importance: Importance,
    pub rule: Rule,
    pub decision: Decision,
}

impl<'a> Change<'a> {
    pub fn cases(&self) -> [&'a CaseId; 2] {
        [self.base_case, self.case]
    }

    pub fn is_headline(&self) -> bool {
        self.importance == Importance::Headline
    }

    /// A percentile does not show a stall, so the time of an op must be steady beside it.
    pub fn must_be_steady(&self) -> bool {
        self.is_headline()
            || self.may_leak()
            || (self.importance == Importance::Other && self.metric == Metric::NsPerOp)
    }

    /// Whether its memory grows more in the long trials than the short ones could show.
    pub fn may_leak(&self) -> bool {
        let is_rising = |[briefer, longer]: [View; 2]| longer.log.value > briefer.log.value;
        self.metric.kind() == Kind::Growth && self.decision.disagreement.is_some_and(is_rising)
    }

    pub fn verdict(&self) -> Verdict {
        self.decision.verdict
    }

    pub fn has_changed(&self) -> bool {
        matches!(self.verdict(), Verdict::Better | Verdict::Worse)
    }

    /// Why its interval has not given it `better` or `same`, where it would have.
    pub fn withheld(&self) -> Option<Doubt> {
        self.decision.doubt.filter(|_| self.rule.read(self.view().percent()) != self.verdict())
    }

    pub fn view(&self) -> &View {
        &self.decision.view
    }

    /// The logarithm of new over base, unless only the base is zero.
    pub fn log(&self) -> Option<Estimate> {
        (!self.view().has_zero_base).then_some(self.view().log)
    }

    pub fn percent(&self) -> Option<Estimate> {
        self.log().map(view::in_percent)
    }

    /// The base's figure, and the new side's as it follows from the change. Pairs give that better
    /// than the new side's own median does.
    pub fn figures(&self) -> [f64; 2] {
        let View { base, new, .. } = *self.view();
        [base, self.log().map_or(new, |log| base * log.value.exp())]
    }

    /// In such a way that half and double are equally large.
    pub fn size(&self) -> f64 {
        self.view().log.value.abs()
    }
}
