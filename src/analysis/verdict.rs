//! The one rule for verdicts. `docs/comparing.md` has it as a table.

use serde::Serialize;

use super::view::{View, two_longest};
use crate::model::metric::Better;
use crate::stats::Estimate;

/// Two views agree if they differ by less than this logarithm, the threshold, or a share of the change.
const TOLERANCE: f64 = 0.05;
const TOLERATED_SHARE: f64 = 0.25;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Worse,
    Better,
    Same,
    Inconclusive,
}

/// Why good news must wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Unwatched,
    Unsteady,
    /// No case has run the code that was changed.
    Unreached,
    Faulty,
    /// Even bad news must wait, since the base may be fast only by not doing its work.
    FaultyBase,
}

impl Doubt {
    pub fn is_a_fault(self) -> bool {
        matches!(self, Self::Faulty | Self::FaultyBase)
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    /// In percent.
    pub threshold: f64,
    pub better: Better,
}

#[derive(Clone, Copy)]
pub struct Decision {
    pub verdict: Verdict,
    /// The view whose figures the row has.
    pub view: View,
    /// Whether that is another than the first.
    pub has_taken_over: bool,
    /// Two views that say different things, the briefer first.
    pub disagreement: Option<[View; 2]>,
    pub doubt: Option<Doubt>,
}

impl Rule {
    /// The views come from the briefest look to the longest, and there is at least one. `doubt` is
    /// one that they do not show.
    pub fn decide(self, views: &[View], mut doubt: Option<Doubt>) -> Decision {
        let mut shown = 0;
        let mut disagreement = None;
        let mut is_steady = true;
        for (index, view) in views.iter().enumerate().skip(1) {
            let agrees = self.agree(&views[shown], view);
            let own = self.read(view.percent());
            // A longer look that proves something else takes over. One that only hints at it is a doubt.
            if own != Verdict::Inconclusive && (!agrees || own != self.read(views[shown].percent()))
            {
                disagreement = Some([views[0], *view]);
                shown = index;
                is_steady = true;
            } else if !agrees {
                disagreement = Some([views[shown], *view]);
                is_steady = false;
            }
        }
        if let Some([shorter, longest]) = two_longest(views)
            && !self.agree(&shorter, &longest)
        {
            disagreement.get_or_insert([shorter, longest]);
            is_steady = false;
        }
        if !is_steady && !doubt.is_some_and(Doubt::is_a_fault) {
            doubt = Some(Doubt::Unsteady);
        }
        let mut verdict = self.read(views[shown].percent());
        if doubt == Some(Doubt::FaultyBase) || (verdict != Verdict::Worse && doubt.is_some()) {
            verdict = Verdict::Inconclusive;
        }
        Decision { verdict, view: views[shown], has_taken_over: shown > 0, disagreement, doubt }
    }

    /// What one interval says by itself. The change is in percent.
    pub fn read(self, change: Estimate) -> Verdict {
        let loss = self.loss(change);
        let Some(interval) = loss.interval else { return Verdict::Inconclusive };
        if loss.excludes_zero() && loss.value.abs() >= self.threshold {
            if loss.value > 0.0 { Verdict::Worse } else { Verdict::Better }
        } else if -self.threshold <= interval.low && interval.high <= self.threshold {
            Verdict::Same
        } else {
            Verdict::Inconclusive
        }
    }

    /// Whether the interval rules out a loss of more than the threshold.
    pub fn rules_out_a_loss(self, change: Estimate) -> bool {
        self.loss(change).interval.is_some_and(|interval| interval.high <= self.threshold)
    }

    /// The change, turned so that more is worse.
    pub fn loss(self, change: Estimate) -> Estimate {
        if self.better == Better::Higher { change.negated() } else { change }
    }

    /// It goes by the figures and not by their intervals, so that noise cannot pass for agreement.
    pub fn agree(self, one: &View, other: &View) -> bool {
        let [one, other] = [one.log.value, other.log.value];
        let tolerance = TOLERANCE
            .max((self.threshold / 100.0).ln_1p())
            .max(TOLERATED_SHARE * one.abs().max(other.abs()));
        (one - other).abs() <= tolerance
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Inconclusive, Same, Worse};
    use super::*;
    use crate::model::request::{Rung, TrialKind};
    use crate::stats::Interval;

    const RULE: Rule = Rule { threshold: 1.0, better: Better::Lower };
    /// The reach of a view that has no interval.
    const FEW: f64 = f64::NAN;

    fn estimate(value: f64, reach: f64) -> Estimate {
        let interval = Interval { low: value - reach, high: value + reach };
        Estimate { value, interval: (!reach.is_nan()).then_some(interval) }
    }

    /// The typical trial, the total, and then long trials. Each has a change and its reach, in percent.
    fn decide(changes: &[(f64, f64)], is_watched: bool) -> (Verdict, f64) {
        let mut views = Vec::new();
        for (index, &(value, reach)) in changes.iter().enumerate() {
            views.push(View {
                trials: index
                    .checked_sub(2)
                    .map_or(TrialKind::Timing, |rung| TrialKind::Long(Rung(rung as u8))),
                log: estimate(value, reach).map(|percent| (percent / 100.0).ln_1p()),
                ..View::default()
            });
        }
        let decision = RULE.decide(&views, (!is_watched).then_some(Doubt::Unwatched));
        (decision.verdict, decision.view.percent().value.round())
    }

    #[test]
    fn one_interval_is_read_against_the_threshold() {
        for (value, reach, verdict) in [
            (1.0, 0.9, Worse),
            (-1.0, 0.9, Verdict::Better),
            (0.5, 0.4, Same),
            (0.6, 0.5, Inconclusive),
            (5.0, 5.1, Inconclusive),
            (50.0, FEW, Inconclusive),
        ] {
            assert_eq!(RULE.read(estimate(value, reach)), verdict, "{value} +- {reach}");
        }
        let of_a_rate = Rule { better: Better::Higher, ..RULE };
        assert_eq!(of_a_rate.read(estimate(-5.0, 1.0)), Worse);
    }

    #[test]
    fn only_bad_news_comes_before_a_side_was_watched() {
        for (change, verdict) in [(9.0, Worse), (0.0, Inconclusive), (-9.0, Inconclusive)] {
            assert_eq!(decide(&[(change, 0.5)], false), (verdict, change));
        }
    }

    #[test]
    fn the_longest_view_with_a_proof_decides_and_good_news_must_be_steady() {
        let table: [(&str, &[(f64, f64)], _); 11] = [
            ("no change", &[(0.0, 0.5), (1.0, 3.0), (-2.0, FEW)], (Same, 0.0)),
            ("a gain", &[(-50.0, 1.0), (-48.0, 3.0), (-45.0, FEW)], (Verdict::Better, -50.0)),
            ("stalls", &[(-3.0, 0.5), (20.0, 5.0)], (Worse, 20.0)),
            ("stalls, too few for proof", &[(0.0, 0.5), (20.0, 40.0)], (Inconclusive, 0.0)),
            ("stalls, mended", &[(0.0, 0.5), (-20.0, 5.0), (-18.0, FEW)], (Verdict::Better, -20.0)),
            ("a small late loss", &[(0.0, 0.5), (0.0, 1.0), (3.0, 1.0)], (Worse, 3.0)),
            ("a loss, and a hint of none", &[(9.0, 1.0), (9.0, 2.0), (0.0, FEW)], (Worse, 9.0)),
            ("quick at first", &[(-55.0, 1.0), (-55.0, 2.0), (-19.0, 4.0)], (Inconclusive, -19.0)),
            (
                "and then slow",
                &[(-55.0, 1.0), (-55.0, 2.0), (-19.0, 4.0), (33.0, 9.0)],
                (Worse, 33.0),
            ),
            ("slow at first", &[(9.0, 1.0), (9.0, 2.0), (0.0, 0.5)], (Inconclusive, 0.0)),
            ("and then the same", &[(9.0, 1.0), (9.0, 2.0), (0.0, 0.5), (1.0, FEW)], (Same, 0.0)),
        ];
        for (story, views, expected) in table {
            assert_eq!(decide(views, true), expected, "{story}");
        }
    }
}
