//! The median, and the interval that the sign test gives it. It holds for any distribution.

use std::f64::consts::LN_2;

use super::{Estimate, Interval, Sorted};

/// The greatest k for which the k-th least and the k-th greatest of `samples`
/// values enclose the median, or 0 if not even the extremes do.
fn depth(samples: usize, risk: f64) -> usize {
    // A binomial tail, by logarithms because 2^-n underflows.
    let mut log_term = -(samples as f64) * LN_2;
    let mut tail = 0.0;
    for below in 0..samples / 2 {
        tail += log_term.exp();
        if 2.0 * tail > risk {
            return below;
        }
        log_term += ((samples - below) as f64 / (below + 1) as f64).ln();
    }
    samples / 2
}

pub fn estimate(values: &Sorted, risk: f64) -> Estimate {
    let ends = |skip: usize| Interval { low: values[skip], high: values[values.len() - 1 - skip] };
    Estimate {
        value: values.median(),
        interval: depth(values.len(), risk).checked_sub(1).map(ends),
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::stats::simulated::Noise;

    /// From `scipy.stats.binom.ppf(risk / 2, n, 0.5)`.
    #[test]
    fn depths_are_scipys() {
        let cases = [(5, 0.05), (6, 0.05), (20, 0.05), (100, 0.001), (5000, 1e-4), (100_000, 0.05)];
        assert_eq!(cases.map(|(samples, risk)| depth(samples, risk)), [0, 1, 6, 34, 2362, 49690]);
    }

    #[test]
    fn intervals_cover_the_median_of_any_shape() {
        let mut random = fastrand::Rng::with_seed(1);
        for &noise in Noise::VARIANTS {
            let truth = Sorted::new(noise.series(&mut random, 100_000)).unwrap().median();
            let covers = |_: &u32| {
                let sample = Sorted::new(noise.series(&mut random, 25)).unwrap();
                let interval = estimate(&sample, 0.05).interval.unwrap();
                (interval.low..=interval.high).contains(&truth)
            };
            assert!((0..2000).filter(covers).count() >= 1880, "{noise:?}");
        }
    }
}
