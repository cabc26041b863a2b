//! The centre of a few paired differences: the median of the averages of any two of them (Hodges
//! and Lehmann), and the interval that Wilcoxon's signed-rank test gives it. It assumes that the
//! differences are symmetric, as they are if nothing has changed and the order was random.

use super::{Estimate, Interval, Sorted, median};

/// With more, the sign test has power enough, and the averages would be too many.
const MOST_SAMPLES: usize = 100;

/// As [`median::depth`], among the averages.
pub fn depth(samples: usize, risk: f64) -> usize {
    // The chance of each sum of the ranks that have a positive sign.
    let mut chances = vec![0.0; samples * (samples + 1) / 2 + 1];
    chances[0] = 1.0;
    for rank in 1..=samples {
        for sum in (0..chances.len()).rev() {
            let with_rank = if sum >= rank { chances[sum - rank] } else { 0.0 };
            chances[sum] = (chances[sum] + with_rank) / 2.0;
        }
    }
    let mut tail = 0.0;
    for (sum, chance) in chances.iter().enumerate() {
        tail += chance;
        if 2.0 * tail > risk {
            return sum;
        }
    }
    0
}

pub fn estimate(differences: &Sorted, risk: f64) -> Estimate {
    if differences.len() > MOST_SAMPLES {
        return median::interpolated(differences, risk);
    }
    let mut averages = Vec::new();
    for (index, first) in differences.iter().enumerate() {
        averages.extend(differences[index..].iter().map(|second| first.midpoint(*second)));
    }
    let averages = Sorted::new(averages).expect("there is at least one difference");
    let ends =
        |skip: usize| Interval { low: averages[skip], high: averages[averages.len() - 1 - skip] };
    Estimate {
        value: averages.median(),
        interval: depth(differences.len(), risk).checked_sub(1).map(ends),
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;
    use crate::stats::simulated::Shape;

    /// The usual table gives the greatest sum that is significant, which is one less.
    #[test]
    fn depths_are_those_of_the_tables() {
        assert_eq!([5, 6, 10, 20, 30].map(|samples| depth(samples, 0.05)), [0, 1, 9, 53, 138]);
        assert_eq!([7, 8, 10, 20].map(|samples| depth(samples, 0.01)), [0, 1, 4, 38]);
    }

    #[test]
    fn the_ends_are_averages_at_that_depth() {
        let found = estimate(&Sorted::new([1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0]).unwrap(), 0.05);
        assert_eq!(
            found,
            Estimate { value: 14.0, interval: Some(Interval { low: 2.0, high: 40.0 }) }
        );
    }

    #[test]
    fn the_interval_covers_the_truth_whatever_the_noise() {
        let mut dice = fastrand::Rng::with_seed(1);
        for shape in Shape::VARIANTS {
            let mut misses = 0;
            for _ in 0..1000 {
                let differences =
                    (0..12).map(|_| 3.0 + shape.draw(&mut dice) - shape.draw(&mut dice));
                let ends = estimate(&Sorted::new(differences).unwrap(), 0.05).interval.unwrap();
                misses += usize::from(!(ends.low..=ends.high).contains(&3.0));
            }
            assert!((20..=65).contains(&misses), "{shape:?}: {misses}");
        }
    }
}
