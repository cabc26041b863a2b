//! From two samples to a verdict.

use serde::Serialize;

use crate::model::metric::Better;
use crate::stats::{Estimate, Sorted, median, shift};

/// Where both medians are below it, smaller values count as this. One switch in
/// a thousand ops against two is no doubling.
pub const FLOOR: f64 = 0.01;
/// Elsewhere, zero counts as this, so that it has a logarithm.
const NEARLY_ZERO: f64 = 1e-6;

/// The sign test is coarse at the very ends of a sample, where ranks do better.
const LEAST_PAIRED_DEPTH: usize = 3;

/// How a report's chance of any false verdict is shared out. Most goes to the
/// rows that answer the question, so that the others cost them little power.
const HEADLINE_RISK: f64 = 0.02;
const OTHER_RISK: f64 = 0.005;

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

pub struct Evidence {
    pub base: Sorted,
    pub new: Sorted,
    /// Base and new of the same round, where rounds can be paired.
    pub pairs: Vec<(f64, f64)>,
}

pub fn log(value: f64) -> f64 {
    value.max(NEARLY_ZERO).ln()
}

impl Evidence {
    /// In percent.
    pub fn change(&self, risk: f64) -> Estimate {
        let is_negligible = self.base.median().max(self.new.median()) < FLOOR;
        let log = if is_negligible { |value: f64| log(value.max(FLOOR)) } else { log };
        let ratios = Sorted::new(self.pairs.iter().map(|&(base, new)| log(new) - log(base)));
        let ratio =
            match ratios.filter(|ratios| median::depth(ratios.len(), risk) >= LEAST_PAIRED_DEPTH) {
                Some(ratios) => median::estimate(&ratios, risk),
                None => shift::estimate(&self.base.map(log), &self.new.map(log), risk),
            };
        ratio.map(|log| 100.0 * log.exp_m1())
    }
}

pub fn verdict(change: Estimate, threshold: f64, better: Better) -> Verdict {
    let Some(interval) = change.interval else { return Verdict::Inconclusive };
    if (interval.low > 0.0 || interval.high < 0.0) && change.value.abs() >= threshold {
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

/// How many times as many samples should settle an inconclusive change, since
/// an interval narrows with their square root.
pub fn growth_to_settle(change: Estimate, threshold: f64) -> Option<f64> {
    let (interval, size) = (change.interval?, change.value.abs());
    let room = if size >= threshold { size } else { (threshold - size).max(threshold / 2.0) };
    Some(((interval.high - interval.low) / 2.0 / room).powi(2).clamp(1.5, 1e6))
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
        let (base, new) = (side(100.0), side(100.0 + slowdown));
        let pairs = if paired {
            base.iter().copied().zip(new.iter().copied()).collect()
        } else {
            Vec::new()
        };
        Evidence { base: Sorted::new(base).unwrap(), new: Sorted::new(new).unwrap(), pairs }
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
            let [base, new] = [base, new].map(|value| Sorted::new([value; 9]).unwrap());
            Evidence { base, new, pairs: Vec::new() }.change(0.05).value.round()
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
