//! How far the median of one sample lies above that of another, which may have another spread
//! and another shape. The rank-sum test alone assumes that they have one shape.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::{Estimate, Interval, Sorted, median, shift};

/// At the very ends of a sample, the sign test's interval is needlessly wide.
const LEAST_DEPTH: usize = 2;

pub fn estimate(base: &Sorted, new: &Sorted, risk: f64) -> Estimate {
    if median::depth(base.len().min(new.len()), risk) >= LEAST_DEPTH {
        median::estimate(new, risk).minus(median::estimate(base, risk))
    } else {
        of_few(base, new, risk)
    }
}

/// Too few samples prove nothing without an assumption. This interval covers the rank-sum
/// test's and Welch's, so it holds if the sides have one shape or if both are about normal.
/// Both are given the greater variance and part of the difference, which is a margin for skew.
fn of_few(base: &Sorted, new: &Sorted, risk: f64) -> Estimate {
    let ranks = shift::estimate(base, new, risk);
    let sides = [base, new].map(|side| (side.iter().variance(), side.len() as f64));
    let errors = sides.map(|(variance, count)| variance / count);
    let freedom = (errors[0] + errors[1]).powi(2)
        / (errors[0].powi(2) / (sides[0].1 - 1.0) + errors[1].powi(2) / (sides[1].1 - 1.0));
    let variance = sides[0].0.max(sides[1].0) + (sides[0].0 - sides[1].0).abs() / 3.0;
    let error = (variance * (1.0 / sides[0].1 + 1.0 / sides[1].1)).sqrt();
    // There is no such distribution if neither side has any spread.
    let half =
        StudentsT::new(0.0, 1.0, freedom).map_or(0.0, |t| -error * t.inverse_cdf(risk / 2.0));
    let cover = |Interval { low, high }| Interval {
        low: (ranks.value - half).min(low),
        high: (ranks.value + half).max(high),
    };
    Estimate { interval: ranks.interval.map(cover), ..ranks }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::stats::simulated::Shape;

    /// Of 200 reports of 50 rows, each with a risk of 2%.
    fn false_reports(
        shapes: [Shape; 2],
        samples: usize,
        estimate: fn(&Sorted, &Sorted, f64) -> Estimate,
    ) -> usize {
        let mut dice = fastrand::Rng::with_seed(6);
        let mut errs = || {
            let mut side = |shape: Shape, spread: f64| {
                Sorted::new((0..samples).map(|_| spread * shape.draw(&mut dice))).unwrap()
            };
            let interval = estimate(&side(shapes[0], 0.005), &side(shapes[1], 0.05), 0.02 / 50.0)
                .interval
                .unwrap();
            interval.low > 0.0 || interval.high < 0.0
        };
        (0..200).filter(|_| (0..50).any(|_| errs())).count()
    }

    #[test]
    fn unequal_spreads_and_shapes_keep_the_error_rate() {
        assert!(false_reports([Shape::Normal; 2], 8, shift::estimate) > 25);
        for &shape in Shape::VARIANTS {
            for samples in [8, 12, 30] {
                let wrong = false_reports([Shape::Normal, shape], samples, estimate);
                assert!(wrong <= 5, "{shape:?}, {samples} samples: {wrong} of 200");
            }
        }
    }

    #[test]
    fn eight_boots_a_side_show_a_change_of_five_deviations() {
        let mut dice = fastrand::Rng::with_seed(7);
        let found = (0..200).filter(|_| {
            let mut side =
                |by: f64| Sorted::new((0..8).map(|_| by + Shape::Normal.draw(&mut dice))).unwrap();
            estimate(&side(0.0), &side(5.0), 0.02 / 50.0).interval.unwrap().low > 0.0
        });
        assert!(found.count() >= 180);
    }
}
