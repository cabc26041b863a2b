//! Intervals that may be looked at after every sample, and stopped at any moment.
//!
//! Robbins's normal mixture bounds a sum of independent signs at all times at once. Here that
//! bound is turned into the smaller risk that a fixed-size interval must be given.

use super::normal;

/// The bound is tightest at about ten times this many samples.
const SCALE: f64 = 12.0;

pub fn risk_at(samples: usize, risk: f64) -> f64 {
    let growth = 1.0 + samples as f64 / SCALE;
    let squared = growth / (growth - 1.0) * (growth / (risk * risk)).ln();
    (2.0 * normal::below(-squared.sqrt())).max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::median;

    /// The exact chance that the sign test ever errs, when it is asked after every sample.
    fn chance_of_any_error(risk_at: impl Fn(usize) -> f64) -> f64 {
        let mut alive = vec![1.0];
        for samples in 1..=2000 {
            let depth = median::depth(samples, risk_at(samples));
            let from = |above: usize| alive.get(above).copied().unwrap_or(0.0) / 2.0;
            let next = |above: usize| {
                if above.min(samples - above) < depth {
                    0.0
                } else {
                    from(above) + above.checked_sub(1).map_or(0.0, from)
                }
            };
            alive = (0..=samples).map(next).collect();
        }
        1.0 - alive.iter().sum::<f64>()
    }

    #[test]
    fn looking_after_every_sample_keeps_the_risk() {
        assert!(chance_of_any_error(|_| 0.02) > 0.2);
        for risk in [0.02, 1e-4] {
            let chance = chance_of_any_error(|samples| risk_at(samples, risk));
            assert!((risk / 4.0..=risk).contains(&chance), "{chance}");
        }
    }
}
