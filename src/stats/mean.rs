//! A mean, and Student's interval for it.
//!
//! That is exact for normal values. The differences of pairs in random order are symmetric if
//! nothing has changed, and outliers among them only make the interval wider than it need be.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{Estimate, Interval, Sorted};
use crate::model::MIN_SAMPLES;

/// Trimming leaves this many values alone. A few that happen to lie close would pass for proof.
pub const NEVER_TRIMMED: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Mean {
    pub value: f64,
    /// Of the two sides of a difference, that with fewer.
    pub samples: usize,
    variance: f64,
    freedom: f64,
}

impl Mean {
    pub fn of(values: &Sorted) -> Self {
        Self::without_ends(values, 0)
    }

    /// Leaves out a third at each end, by Yuen's method.
    pub fn trimmed(values: &Sorted) -> Self {
        Self::without_ends(values, values.len().saturating_sub(NEVER_TRIMMED) / 3)
    }

    fn without_ends(values: &Sorted, cut: usize) -> Self {
        let kept = &values[cut..values.len() - cut];
        let count = kept.len() as f64;
        // What was cut counts in the scatter as the nearest value that was kept.
        let clamped = values.map(|value| value.clamp(kept[0], kept[kept.len() - 1]));
        let centre = clamped.iter().sum::<f64>() / clamped.len() as f64;
        let squares: f64 = clamped.iter().map(|value| (value - centre).powi(2)).sum();
        Self {
            value: kept.iter().sum::<f64>() / count,
            samples: values.len(),
            variance: squares / (count * (count - 1.0)),
            freedom: count - 1.0,
        }
    }

    /// The difference of two independent means, by Welch's method.
    pub fn minus(self, other: Self) -> Self {
        let variance = self.variance + other.variance;
        let part = |mean: Self| mean.variance.powi(2) / mean.freedom;
        Self {
            value: self.value - other.value,
            samples: self.samples.min(other.samples),
            variance,
            // The quotient is not a number if neither has any scatter.
            freedom: (variance.powi(2) / (part(self) + part(other)))
                .max(self.freedom.min(other.freedom)),
        }
    }

    pub fn estimate(self, risk: f64) -> Estimate {
        let reach = self.reach(risk).filter(|_| self.samples >= MIN_SAMPLES);
        let interval =
            reach.map(|reach| Interval { low: self.value - reach, high: self.value + reach });
        Estimate { value: self.value, interval }
    }

    /// Half the width of its interval, from two samples on.
    pub fn reach(self, risk: f64) -> Option<f64> {
        let student = StudentsT::new(0.0, 1.0, self.freedom).ok().filter(|_| self.samples > 1)?;
        Some(-student.inverse_cdf(risk / 2.0) * self.variance.sqrt())
    }
}

/// What an interval may risk if it is looked at again and again while its samples grow, so that
/// all the looks together keep to `risk`. A test measures that.
pub fn risk_of_one_look(risk: f64, samples: usize) -> f64 {
    let looks = 1 + samples.saturating_sub(MIN_SAMPLES);
    risk / (4.0 * (looks as f64).sqrt())
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::stats::simulated::Noise;

    fn sorted(values: &[f64]) -> Sorted {
        Sorted::new(values.iter().copied()).unwrap()
    }

    /// Those of pairs that are alike.
    fn differences(noise: Noise, random: &mut fastrand::Rng, count: usize) -> Vec<f64> {
        let base = noise.series(random, count);
        noise.series(random, count).iter().zip(base).map(|(new, base)| new - base).collect()
    }

    /// From `ttest_1samp`, `ttest_ind(equal_var=False)` and `ttest_ind(equal_var=False, trim=0.2)`.
    #[test]
    fn intervals_are_scipys() {
        let few = sorted(&[1.0, 2.0, 4.0, 8.0, 16.0]);
        let squares = sorted(&(0..20).map(|n| f64::from(n * n)).collect::<Vec<_>>());
        let cubes = squares.map(|square| square.powf(1.5));
        for (mean, risk, expected) in [
            (Mean::of(&few), 0.05, [-1.37, 13.77]),
            (Mean::of(&few), 1e-6, [-128.71, 141.11]),
            (Mean::of(&squares).minus(Mean::of(&few)), 0.05, [62.58, 172.02]),
            (Mean::trimmed(&cubes).minus(Mean::trimmed(&squares)), 0.05, [-64.09, 2253.76]),
        ] {
            let Interval { low, high } = mean.estimate(risk).interval.unwrap();
            assert_eq!([low, high].map(|end| (100.0 * end).round() / 100.0), expected);
        }
    }

    #[test]
    fn very_many_samples_give_the_normal_interval() {
        let values = Sorted::new((0..1_000_000).map(|n| f64::from(n % 2) * 2.0 - 1.0)).unwrap();
        let interval = Mean::of(&values).estimate(1e-6).interval.unwrap();
        assert!((interval.high - 4.892e-3).abs() < 1e-6, "{interval:?}");
    }

    #[test]
    fn four_samples_prove_nothing_and_five_equal_ones_are_exact() {
        assert_eq!(Mean::of(&sorted(&[1.0; 4])).estimate(0.05).interval, None);
        let exact = Mean::of(&sorted(&[3.0; 5])).minus(Mean::of(&sorted(&[1.0; 5])));
        assert_eq!(exact.estimate(0.05).interval, Some(Interval { low: 2.0, high: 2.0 }));
    }

    #[test]
    fn intervals_keep_their_risk_whatever_the_noise() {
        let mut random = fastrand::Rng::with_seed(1);
        for &noise in Noise::VARIANTS {
            for count in [5, 8, 13, 30, 100] {
                let mut misses = 0;
                for _ in 0..2000 {
                    let mean = Mean::trimmed(&sorted(&differences(noise, &mut random, count)));
                    misses += usize::from(mean.estimate(0.02).excludes_zero());
                }
                assert!(misses <= 55, "{noise:?}, {count} pairs: {misses} of 2000");
            }
        }
    }

    #[test]
    fn looking_again_and_again_keeps_the_risk() {
        let mut random = fastrand::Rng::with_seed(2);
        for &noise in Noise::VARIANTS {
            let [mut plain, mut allowed_for] = [0, 0];
            for _ in 0..400 {
                let all = differences(noise, &mut random, 300);
                let mut means = Vec::new();
                let mut count = MIN_SAMPLES;
                while count <= all.len() {
                    means.push(Mean::trimmed(&sorted(&all[..count])));
                    count += count.div_ceil(8);
                }
                let errs = |risk: fn(usize) -> f64| {
                    means.iter().any(|mean| mean.estimate(risk(mean.samples)).excludes_zero())
                };
                plain += usize::from(errs(|_| 0.05));
                allowed_for += usize::from(errs(|samples| risk_of_one_look(0.05, samples)));
            }
            assert!(plain > 60 && allowed_for <= 20, "{noise:?}: {plain} and {allowed_for}");
        }
    }
}
