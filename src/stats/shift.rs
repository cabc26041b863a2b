//! How far one sample lies above another: the median of all their differences
//! (Hodges and Lehmann), and the interval that the rank-sum test gives it.
//! It assumes that the two have one shape and one spread.

use super::{Estimate, Interval, Sorted, normal};

/// Up to this many differences, the count of orderings fits an i128.
const MOST_EXACT: usize = 2500;

/// As [`super::median::depth`], among the `m * n` differences.
pub fn depth(m: usize, n: usize, risk: f64) -> usize {
    if m * n > MOST_EXACT {
        let pairs = (m * n) as f64;
        let z = normal::deviations(risk);
        return (pairs / 2.0 + 0.5 - z * (pairs * (m + n + 1) as f64 / 12.0).sqrt()) as usize;
    }
    // The orderings with u inversions are the coefficient of q^u in a Gaussian binomial.
    let mut orderings = vec![0_i128; m * n + 1];
    orderings[0] = 1;
    for step in 1..=m.min(n) {
        let wide = m.max(n) + step;
        for u in (wide..=m * n).rev() {
            orderings[u] -= orderings[u - wide];
        }
        for u in step..=m * n {
            orderings[u] += orderings[u - step];
        }
    }
    let allowed = orderings.iter().sum::<i128>() as f64 * risk / 2.0;
    let mut tail = 0;
    let fits = |count: &&i128| {
        tail += **count;
        tail as f64 <= allowed
    };
    orderings.iter().take_while(fits).count()
}

/// The fewest samples on each side that give an interval.
pub fn least_samples(risk: f64) -> usize {
    (2..50).find(|&samples| depth(samples, samples, risk) > 0).unwrap_or(50)
}

/// The difference with `rank` others below it, found without listing them all.
fn difference(base: &[f64], new: &[f64], rank: usize) -> f64 {
    let mut low = new[0] - base[base.len() - 1];
    let mut high = new[new.len() - 1] - base[0];
    while low < high {
        let guess = Some(low.midpoint(high)).filter(|&guess| guess < high).unwrap_or(low);
        let mut at_most = 0;
        let mut under = low;
        let mut over = high;
        let mut edge = 0;
        for value in new {
            while edge < base.len() && value - base[edge] > guess {
                edge += 1;
            }
            at_most += base.len() - edge;
            under = base.get(edge).map_or(under, |base| under.max(value - base));
            over = base[..edge].last().map_or(over, |base| over.min(value - base));
        }
        (low, high) = if at_most > rank { (low, under) } else { (over, high) };
    }
    low
}

pub fn estimate(base: &Sorted, new: &Sorted, risk: f64) -> Estimate {
    let pairs = base.len() * new.len();
    let at = |rank| difference(base, new, rank);
    let ends = |skip: usize| Interval { low: at(skip), high: at(pairs - 1 - skip) };
    Estimate {
        value: at((pairs - 1) / 2).midpoint(at(pairs / 2)),
        interval: depth(base.len(), new.len(), risk).checked_sub(1).map(ends),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;
    use crate::stats::simulated::Noise;

    /// From the exact p-values of `scipy.stats.mannwhitneyu`.
    #[test]
    fn depths_are_scipys() {
        let cases = [(3, 3, 0.05), (4, 4, 0.05), (10, 7, 0.05), (20, 20, 0.001), (50, 50, 1e-4)];
        assert_eq!(cases.map(|(m, n, risk)| depth(m, n, risk)), [0, 1, 15, 82, 696]);
        // Beyond the exact range it errs on the wide side.
        assert!((1179 - 10..=1179).contains(&depth(60, 60, 0.001)));
    }

    #[test]
    fn intervals_cover_the_shift_of_any_shape() {
        let mut dice = fastrand::Rng::with_seed(2);
        for &noise in Noise::VARIANTS {
            let covers = |_: &u32| {
                let mut sample =
                    |by: f64| Sorted::new(noise.series(&mut dice, 12).iter().map(|x| x + by));
                let interval =
                    estimate(&sample(0.0).unwrap(), &sample(0.3).unwrap(), 0.05).interval.unwrap();
                (interval.low..=interval.high).contains(&0.3)
            };
            assert!((0..1000).filter(covers).count() >= 940, "{noise:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_search_agrees_with_a_full_list(sides in prop::array::uniform2(prop::collection::vec(-9..9, 1..9))) {
            let [base, new] = sides.map(|side| Sorted::new(side.iter().map(|&x| f64::from(x) / 7.0)).unwrap());
            let all = Sorted::new(new.iter().flat_map(|new| base.iter().map(move |base| new - base))).unwrap();
            for (rank, &expected) in all.iter().enumerate() {
                prop_assert_eq!(difference(&base, &new, rank), expected);
            }
        }
    }
}
