//! Signs that one median does not tell the whole story. Both take logarithms.

use super::{Mean, Sorted};

/// Small, because a report asks once per case.
const DRIFT_RISK: f64 = 1e-4;
const MIN_DRIFT: f64 = 0.05;
const MIN_SAMPLES: usize = 20;
const MIN_PEAK_DISTANCE: f64 = 0.1;

/// Whether the last third of a series differs from the first.
pub fn drifts(series: &[f64]) -> bool {
    let third = series.len() / 3;
    let first = Sorted::new(series[..third].iter().copied());
    let last = Sorted::new(series[series.len() - third..].iter().copied());
    let Some((first, last)) = first.zip(last) else { return false };
    let change = Mean::trimmed(&last).minus(Mean::trimmed(&first)).estimate(DRIFT_RISK);
    change.value.abs() >= MIN_DRIFT && change.excludes_zero()
}

/// Whether the values form two groups, each of a fifth at least, that lie far
/// apart for their widths.
pub fn has_two_peaks(values: &Sorted) -> bool {
    let middle = |group: &[f64]| group[group.len() / 2];
    let width = |group: &[f64]| group[group.len() * 3 / 4] - group[group.len() / 4];
    let count = values.len();
    count >= MIN_SAMPLES
        && (count / 5..=count - count / 5).any(|split| {
            let (lower, upper) = values.split_at(split);
            middle(upper) - middle(lower)
                > MIN_PEAK_DISTANCE.max(3.0 * (width(lower) + width(upper)))
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::simulated::Noise;

    fn found_in_200(noise: Noise, test: impl Fn(&[f64]) -> bool) -> usize {
        let mut random = fastrand::Rng::with_seed(3);
        (0..200).filter(|_| test(&noise.series(&mut random, 60))).count()
    }

    #[test]
    fn only_a_drift_is_called_one() {
        assert!(found_in_200(Noise::Drifting, drifts) >= 195);
        assert!(found_in_200(Noise::Skewed, drifts) + found_in_200(Noise::TwoPeaked, drifts) <= 1);
    }

    #[test]
    fn only_two_peaks_are_called_so() {
        let test = |series: &[f64]| has_two_peaks(&Sorted::new(series.iter().copied()).unwrap());
        assert!(found_in_200(Noise::TwoPeaked, test) >= 195);
        assert!(found_in_200(Noise::Skewed, test) + found_in_200(Noise::Drifting, test) <= 1);
    }
}
