//! From two samples to a verdict.

use serde::Serialize;

use crate::model::metric::{Better, Kind, Metric, Unit};
use crate::stats::{Estimate, Sorted, median, normal, signed_rank, unpaired, wander};

/// Where both medians are below it, smaller values count as this. One switch in
/// a thousand ops against two is no doubling.
const FLOOR: f64 = 0.01;
/// Elsewhere, zero counts as this, so that it has a logarithm.
const NEARLY_ZERO: f64 = 1e-6;
/// Both of those, for a metric whose scale is not known.
const FLOOR_OF_ANY_SCALE: f64 = 1e-30;

pub fn floor(metric: Metric) -> f64 {
    if metric.kind() == Kind::Declared { FLOOR_OF_ANY_SCALE } else { FLOOR }
}

/// The sign test is coarse at the very ends of a sample, where ranks do better.
const LEAST_PAIRED_DEPTH: usize = 3;

/// The least by which the times of one run may be off, since all its trials share some luck.
pub const LUCK_OF_A_RUN: f64 = 0.035;

/// How a report's chance of any false verdict is shared out. Most goes to the
/// rows that answer the question, so that the others cost them little power.
const HEADLINE_RISK: f64 = 0.02;
const OTHER_RISK: f64 = 0.005;
/// For the totals, and as much again for the long trials.
pub const SECOND_LOOK_RISK: f64 = 0.01;

pub fn risk_of_one(is_headline: bool, rows_of_its_kind: usize) -> f64 {
    (if is_headline { HEADLINE_RISK } else { OTHER_RISK }) / rows_of_its_kind.max(1) as f64
}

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

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Better | Self::Worse)
    }
}

/// The samples of both sides, each in the order of time.
pub struct Evidence {
    pub metric: Metric,
    pub base: Vec<f64>,
    pub new: Vec<f64>,
    pub design: Design,
}

pub enum Design {
    /// Base and new of the same round.
    Paired(Vec<(f64, f64)>),
    /// The same, of long trials. They are few, and their sizes must count as well as their signs.
    PairedLong(Vec<(f64, f64)>),
    Independent,
    /// The samples of a side share the luck of their run.
    OneRun,
}

#[derive(Clone, Copy)]
pub struct Finding {
    pub base: f64,
    pub new: f64,
    /// The logarithm of their ratio.
    pub change: Estimate,
}

pub fn log(metric: Metric, value: f64) -> f64 {
    value.max(floor(metric).min(NEARLY_ZERO)).ln()
}

pub fn in_percent(change: Estimate) -> Estimate {
    change.map(|log| 100.0 * log.exp_m1())
}

/// Whether the sides of one run each are compared by their best trials, and not by their medians.
pub fn takes_the_best(metric: Metric) -> bool {
    matches!(metric.unit(), Unit::Nanoseconds | Unit::PerSecond)
}

impl Evidence {
    pub fn weigh(&self, risk: f64) -> Option<Finding> {
        let base = Sorted::new(self.base.iter().copied())?;
        let new = Sorted::new(self.new.iter().copied())?;
        let floor = floor(self.metric);
        let least = if base.median().max(new.median()) < floor { floor } else { 0.0 };
        let log = |value: f64| log(self.metric, value.max(least));
        let logs = |side: &[f64]| side.iter().copied().map(log).collect::<Vec<_>>();
        let ratios = |pairs: &[(f64, f64)]| {
            Sorted::new(pairs.iter().map(|&(base, new)| log(new) - log(base)))
        };
        let change = match &self.design {
            Design::OneRun
                if takes_the_best(self.metric) && base.median().min(new.median()) >= floor =>
            {
                let base = self.best_tenth(logs(&self.base), risk)?;
                let new = self.best_tenth(logs(&self.new), risk)?;
                return Some(Finding {
                    base: base.value.exp(),
                    new: new.value.exp(),
                    change: new.minus(base),
                });
            }
            Design::OneRun => wander::typical(&logs(&self.new), risk)?
                .minus(wander::typical(&logs(&self.base), risk)?),
            Design::Paired(pairs) if median::depth(pairs.len(), risk) >= LEAST_PAIRED_DEPTH => {
                median::interpolated(&ratios(pairs)?, risk)
            }
            Design::PairedLong(pairs) if median::depth(pairs.len(), risk) > 0 => {
                signed_rank::estimate(&ratios(pairs)?, risk)
            }
            _ => unpaired::estimate(&base.map(log), &new.map(log), risk),
        };
        Some(Finding { base: base.median(), new: new.median(), change })
    }

    fn best_tenth(&self, logs: Vec<f64>, risk: f64) -> Option<Estimate> {
        if self.metric.better() == Some(Better::Higher) {
            let costs: Vec<f64> = logs.iter().map(|log| -log).collect();
            return Some(wander::undisturbed(&costs, LUCK_OF_A_RUN, risk)?.negated());
        }
        wander::undisturbed(&logs, LUCK_OF_A_RUN, risk)
    }
}

/// The change and the threshold are in percent.
pub fn verdict(change: Estimate, threshold: f64, better: Better) -> Verdict {
    let Some(interval) = change.interval else { return Verdict::Inconclusive };
    if change.excludes_zero() && change.value.abs() >= threshold {
        if (change.value < 0.0) == (better == Better::Lower) {
            Verdict::Better
        } else {
            Verdict::Worse
        }
    } else if -threshold <= interval.low && interval.high <= threshold {
        Verdict::Same
    } else {
        Verdict::Inconclusive
    }
}

/// How many times as many samples should settle an open change. An interval narrows with their
/// square root, but the next estimate will not be this one. So the answer must hold 9 times in 10
/// both over the changes that the interval allows, and for no change at all.
pub fn growth_to_settle(change: Estimate, threshold: f64, risk: f64) -> Option<f64> {
    const CHANCE: f64 = 0.9;
    /// The width of the present interval is itself a guess.
    const MARGIN: f64 = 1.5;
    const DECILES: [f64; 10] = [-1.64, -1.04, -0.67, -0.39, -0.13, 0.13, 0.39, 0.67, 1.04, 1.64];
    let interval = change.interval?;
    let deviations = normal::deviations(risk);
    let error = (interval.high - interval.low) / 2.0 / deviations;
    let settles = |growth: f64, truth: f64| {
        let error = error / growth.sqrt();
        let within = |bound: f64| {
            normal::below((bound - truth) / error) - normal::below((-bound - truth) / error)
        };
        1.0 - within(threshold.max(deviations * error))
            + within((threshold - deviations * error).max(0.0))
    };
    let may_be_nothing = interval.low <= 0.0 && 0.0 <= interval.high && threshold > 0.0;
    let suffices = |&growth: &f64| {
        let overall: f64 =
            DECILES.iter().map(|decile| settles(growth, change.value + decile * error)).sum();
        overall / 10.0 >= CHANCE && (!may_be_nothing || settles(growth, 0.0) >= CHANCE)
    };
    let mut growths = std::iter::successors(Some(1.0), |growth| Some(growth * 1.2)).take(75);
    Some(MARGIN * growths.find(suffices).unwrap_or(1e6))
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::stats::Interval;
    use crate::stats::simulated::Noise;

    fn simulate(
        noise: Noise,
        dice: &mut fastrand::Rng,
        rounds: usize,
        slowdown: f64,
        paired: bool,
    ) -> Evidence {
        let mut side = |scale: f64| {
            noise.series(dice, rounds).iter().map(|log| scale * log.exp()).collect::<Vec<_>>()
        };
        let base = side(100.0);
        let new = side(100.0 + slowdown);
        let design = if paired {
            Design::Paired(base.iter().copied().zip(new.iter().copied()).collect())
        } else {
            Design::Independent
        };
        Evidence { metric: Metric::NsPerOp, base, new, design }
    }

    impl Evidence {
        fn change(&self, risk: f64) -> Estimate {
            in_percent(self.weigh(risk).unwrap().change)
        }
    }

    #[test]
    fn the_advised_growth_settles_four_in_five() {
        let mut dice = fastrand::Rng::with_seed(9);
        for (slowdown, risk) in [(0.0, 0.02), (0.0, 1e-4), (0.4, 0.02), (2.0, 0.02), (2.0, 1e-4)] {
            let mut judge = |rounds| {
                let change =
                    simulate(Noise::Skewed, &mut dice, rounds, slowdown, true).change(risk);
                (verdict(change, 1.0, Better::Lower) == Verdict::Inconclusive).then_some(change)
            };
            let open: Vec<Estimate> =
                std::iter::repeat_with(|| judge(30)).flatten().take(100).collect();
            let rounds = |&change| (30.0 * growth_to_settle(change, 1.0, risk).unwrap()) as usize;
            let still_open = open.iter().map(rounds).filter_map(&mut judge).count();
            assert!(still_open <= 20, "{slowdown}% at {risk}: {still_open} of 100");
        }
    }

    #[test]
    fn stopping_when_settled_keeps_the_error_rate() {
        let mut dice = fastrand::Rng::with_seed(10);
        for &noise in Noise::VARIANTS {
            let mut errs = || {
                let Design::Paired(all) = simulate(noise, &mut dice, 400, 0.0, true).design else {
                    unreachable!()
                };
                (6..400).step_by(6).any(|rounds| {
                    let (base, new) = all[..rounds].iter().copied().unzip();
                    let evidence = Evidence {
                        metric: Metric::NsPerOp,
                        base,
                        new,
                        design: Design::Paired(all[..rounds].into()),
                    };
                    let change =
                        evidence.change(crate::stats::sequential::risk_at(rounds, HEADLINE_RISK));
                    matches!(verdict(change, 0.0, Better::Lower), Verdict::Better | Verdict::Worse)
                })
            };
            assert!((0..150).filter(|_| errs()).count() <= 5, "{noise:?}");
        }
    }

    #[test]
    fn verdicts_follow_the_interval_and_the_threshold() {
        let judge = |low, value, high, better| {
            verdict(Estimate { value, interval: Some(Interval { low, high }) }, 1.0, better)
        };
        assert_eq!(judge(0.1, 1.0, 3.0, Better::Lower), Verdict::Worse);
        assert_eq!(judge(0.1, 1.0, 3.0, Better::Higher), Verdict::Better);
        assert_eq!(judge(0.1, 0.5, 0.9, Better::Lower), Verdict::Same);
        assert_eq!(judge(0.1, 0.5, 1.1, Better::Lower), Verdict::Inconclusive);
        assert_eq!(judge(-0.1, 5.0, 9.0, Better::Lower), Verdict::Inconclusive);
    }

    #[test]
    fn a_count_may_vanish_and_a_negligible_one_cannot_double() {
        let change = |base: f64, new: f64| {
            Evidence {
                metric: Metric::NsPerOp,
                base: vec![base; 9],
                new: vec![new; 9],
                design: Design::Independent,
            }
            .change(0.05)
            .value
            .round()
        };
        assert_eq!([change(0.05, 0.0), change(0.001, 0.002)], [-100.0, 0.0]);
    }

    #[test]
    fn a_report_of_50_rows_rarely_holds_a_false_verdict() {
        let mut dice = fastrand::Rng::with_seed(4);
        for (&noise, paired) in
            Noise::VARIANTS.iter().flat_map(|noise| [(noise, true), (noise, false)])
        {
            let mut row_errs = || {
                let change =
                    simulate(noise, &mut dice, 24, 0.0, paired).change(risk_of_one(true, 50));
                matches!(verdict(change, 0.0, Better::Lower), Verdict::Better | Verdict::Worse)
            };
            let wrong_reports = (0..120).filter(|_| (0..50).any(|_| row_errs())).count();
            assert!(wrong_reports <= 6, "{noise:?}, paired: {paired}: {wrong_reports} of 120");
        }
    }

    #[test]
    fn a_slowdown_of_2_percent_is_found_and_covered() {
        let mut dice = fastrand::Rng::with_seed(5);
        for &noise in Noise::VARIANTS {
            let changes: Vec<_> = (0..200)
                .map(|_| simulate(noise, &mut dice, 250, 2.0, true).change(HEADLINE_RISK))
                .collect();
            let found = changes
                .iter()
                .filter(|&&change| verdict(change, 1.0, Better::Lower) == Verdict::Worse);
            let covered = changes
                .iter()
                .filter_map(|change| change.interval)
                .filter(|ends| (ends.low..=ends.high).contains(&2.0));
            assert!(found.count() >= 190 && covered.count() >= 190, "{noise:?}");
        }
    }
}
