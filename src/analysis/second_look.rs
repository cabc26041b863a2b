//! A median of short trials hides what is rare, and what is slow to begin. So the totals and the
//! long trials are asked too. Where one of them proves something else, it decides the row. Where it
//! only gives reason to doubt, the row stays open.

use super::contrast::Question;
use super::stalls::Stalls;
use super::total::Totals;
use super::watch::Watch;
use super::{Basis, Change, Contrast, Importance, Verdict, judge};
use crate::model::metric::{Better, Kind, Metric};
use crate::stats::Estimate;

/// A doubt needs far less proof than a verdict.
const DOUBT_RISK: f64 = 0.1;
/// Long trials that are too few even for that must differ from the short ones by this much, as a logarithm.
const LEAST_GAP_OF_A_FEW: f64 = 0.04;

/// Another view of a row, which differs from that of the median.
#[derive(Clone, Copy)]
pub struct Dissent<'a> {
    pub median: Change<'a>,
    pub other: Change<'a>,
    /// Whether the row now has the other's figures, or has only lost its verdict.
    pub decides: bool,
    /// Those of both sides, if one has far more.
    pub stalls: Option<[Stalls; 2]>,
}

impl Dissent<'_> {
    /// Whether it is only a doubt, and the new side comes off worse in it.
    pub fn hints_at_a_loss(&self) -> bool {
        let has_risen = self.other.percent.is_some_and(|percent| percent.value > 0.0);
        !self.decides && has_risen == (self.other.metric.better() != Some(Better::Higher))
    }
}

pub(super) struct SecondLook<'c, 'a> {
    pub contrast: &'c Contrast<'a>,
    /// Of each test.
    pub risk: f64,
    pub threshold: f64,
}

/// Whether its values add up to something that users pay.
fn has_total(metric: Metric) -> bool {
    matches!(metric.kind(), Kind::Speed | Kind::Declared)
}

/// Whether it is a headline, or the time of an op where the headline is something else.
pub(super) fn deserves_one(question: Question<'_>) -> bool {
    question.importance == Importance::Headline
        || (question.importance == Importance::Other && question.metric == Metric::NsPerOp)
}

/// The gap between two views, as a logarithm.
fn gap(median: &Change<'_>, other: &Change<'_>) -> Option<Estimate> {
    Some(other.log()?.minus(median.log()?))
}

impl<'a> SecondLook<'_, 'a> {
    /// The rows are those of one case.
    pub fn revise(&self, rows: &mut [Change<'a>]) -> Vec<Dissent<'a>> {
        let mut dissents = Vec::new();
        for row in rows.iter().filter(|row| deserves_one(Question::of(row))) {
            dissents.extend(self.dissent(row));
        }
        for dissent in &dissents {
            self.apply(dissent, rows);
        }
        // The same thing is not told twice.
        dissents.sort_by_key(|dissent| (!dissent.decides, !dissent.median.is_headline()));
        dissents.truncate(1);
        dissents
    }

    pub fn dissent(&self, median: &Change<'a>) -> Option<Dissent<'a>> {
        let question = Question::of(median);
        let mut totals = None;
        if has_total(median.metric) {
            let sides = self.contrast.sides(median.cases());
            totals = Totals::of(sides, self.contrast.sampling, median.metric);
        }
        let stalls = |basis| {
            let both = totals.as_ref()?.stalls(basis);
            Stalls::are_lopsided(both, self.threshold).then_some(both)
        };
        let view = |basis, risk| match basis {
            Basis::Total => self.contrast.by_totals(median, totals.as_ref()?, risk, self.threshold),
            _ => self.contrast.answer(question, basis, risk, self.threshold),
        };
        let strict = [Basis::LongTrials, Basis::Total].map(|basis| view(basis, self.risk));
        if let Some(&other) = strict.iter().flatten().find(|other| self.decides(median, other)) {
            return Some(Dissent {
                median: *median,
                other,
                decides: true,
                stalls: stalls(other.basis),
            });
        }
        for other in strict.into_iter().flatten() {
            let Some(lenient) = view(other.basis, DOUBT_RISK) else { continue };
            let stalls = stalls(other.basis);
            if self.raises_doubt(median, &lenient, stalls.is_some()) {
                return Some(Dissent { median: *median, other, decides: false, stalls });
            }
        }
        None
    }

    fn matters(&self, log: f64) -> bool {
        100.0 * log.abs().exp_m1() >= self.threshold
    }

    fn decides(&self, median: &Change<'_>, other: &Change<'_>) -> bool {
        let Some(gap) = gap(median, other).filter(|gap| self.matters(gap.value)) else {
            return false;
        };
        let is_news = other.has_changed() && other.verdict != median.verdict;
        match other.basis {
            Basis::LongTrials => is_news || gap.excludes_zero(),
            _ => is_news || (other.has_changed() && gap.excludes_zero()),
        }
    }

    fn raises_doubt(&self, median: &Change<'_>, other: &Change<'_>, has_stalls: bool) -> bool {
        let (Some(gap), Some(own)) = (gap(median, other), other.log()) else { return false };
        let agrees =
            median.has_changed() && median.log().is_some_and(|log| log.value * own.value > 0.0);
        let is_allowed_for = median
            .log()
            .and_then(|log| log.interval)
            .is_none_or(|ends| (ends.low..=ends.high).contains(&own.value));
        if agrees || is_allowed_for || !self.matters(gap.value) || !self.matters(own.value) {
            return false;
        }
        match other.basis {
            Basis::LongTrials if gap.interval.is_none() => gap.value.abs() >= LEAST_GAP_OF_A_FEW,
            Basis::LongTrials => gap.excludes_zero(),
            _ => has_stalls || gap.excludes_zero(),
        }
    }

    fn apply(&self, dissent: &Dissent<'a>, rows: &mut [Change<'a>]) {
        let Dissent { median, other, decides, .. } = *dissent;
        let has_speed_as_headline =
            rows.iter().any(|row| row.is_headline() && has_total(row.metric));
        for row in rows {
            if row.metric == median.metric && decides {
                *row = other;
            } else if row.metric == median.metric {
                row.doubt();
            } else if decides && median.is_headline() && !row.is_headline() {
                self.follow(row, other.basis);
            } else if row.is_headline() && !has_speed_as_headline && !median.is_headline() {
                // A percentile does not show a stall, and must not vouch for a side that has them.
                if other.basis == Basis::Total && decides {
                    row.verdict = other.verdict;
                } else if row.verdict == Verdict::Same {
                    row.doubt();
                }
            }
        }
    }

    /// The other rows of a case come from the same trials as its headline.
    fn follow(&self, row: &mut Change<'a>, basis: Basis) {
        let followed = match basis {
            Basis::Total if row.importance == Importance::Mirror => {
                let totals = Totals::of(
                    self.contrast.sides(row.cases()),
                    self.contrast.sampling,
                    row.metric,
                );
                totals.and_then(|totals| {
                    self.contrast.by_totals(row, &totals, self.risk, self.threshold)
                })
            }
            Basis::LongTrials => {
                self.contrast.answer(Question::of(row), basis, self.risk, self.threshold)
            }
            _ => None,
        };
        *row = followed.unwrap_or(*row);
    }

    /// A run that stops early may not call a case `same` before it has watched it for a while.
    pub fn await_least_watch(&self, rows: &mut [Change<'a>]) -> bool {
        let mut sources = self.contrast.new.sources.iter();
        let Some(least) = sources.find_map(|source| source.run.header.least_watch) else {
            return false;
        };
        let watch = Watch::of(self.contrast.sides(rows[0].cases()));
        if watch.time.as_nanos() >= least.time_ns.into() && watch.long_trials >= least.long_trials {
            return false;
        }
        let mut is_held = false;
        for row in rows.iter_mut().filter(|row| row.verdict == Verdict::Same) {
            row.doubt();
            is_held |= row.is_headline();
        }
        is_held
    }
}

/// What each test of a report may risk, if it has this many rows that deserve them.
pub(super) fn risk_of_one(rows: usize) -> f64 {
    judge::SECOND_LOOK_RISK / rows.max(1) as f64
}
