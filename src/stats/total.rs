//! The ratio of two totals, each of time over ops, from pairs of trials.
//!
//! If the sides are alike, the two trials of a pair might as well have been swapped. So each pair's
//! difference could have either sign, however rare and large it is. The interval holds the ratios
//! that this sign-flip test accepts. Flips are not drawn: their tail is at most 3.18 times the
//! normal one, for any differences at all (Bentkus and Dzindzalieta).

use super::{Estimate, Interval, normal};

const TAIL_BOUND: f64 = 3.18;

#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    pub time: f64,
    pub ops: f64,
}

/// Total time over total ops.
pub fn cost(efforts: impl IntoIterator<Item = Effort>) -> f64 {
    let mut total = Effort::default();
    for effort in efforts {
        total.time += effort.time;
        total.ops += effort.ops;
    }
    total.time / total.ops
}

/// The logarithm of the second's cost over the first's, unless one of them is zero or unknown.
pub fn estimate(pairs: &[[Effort; 2]], risk: f64) -> Option<Estimate> {
    let [base_cost, new_cost] = [0, 1].map(|side| cost(pairs.iter().map(|pair| pair[side])));
    let ratio = new_cost / base_cost;
    if !ratio.is_normal() {
        return None;
    }
    // At a ratio of `ratio + x`, a pair's difference is `rest - x * weight`. The rests add up to zero.
    let mut weights = 0.0;
    let mut weight_squares = 0.0;
    let mut rest_squares = 0.0;
    let mut products = 0.0;
    for [base, new] in pairs {
        let rest = (new.time - new_cost * new.ops) - (base.time - base_cost * base.ops);
        let weight = base_cost * new.ops;
        weights += weight;
        weight_squares += weight * weight;
        rest_squares += rest * rest;
        products += rest * weight;
    }
    // The test accepts x while the square of the sum is within `limit` times the sum of squares.
    let limit = normal::deviations(risk / TAIL_BOUND).powi(2);
    let curvature = weights * weights - limit * weight_squares;
    let middle = ratio - limit * products / curvature;
    let half = ((limit * products).powi(2) + curvature * limit * rest_squares).sqrt() / curvature;
    let low = (middle - half).max(f64::MIN_POSITIVE);
    let interval = Interval { low: low.ln(), high: (middle + half).ln() };
    Some(Estimate { value: ratio.ln(), interval: (curvature > 0.0).then_some(interval) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Trials of 10 ms, with stalls of 100 ms that each side meets with its own chance.
    fn trials(dice: &mut fastrand::Rng, chances: [f64; 2]) -> Vec<[Effort; 2]> {
        let mut trial = |chance: f64| Effort {
            time: if dice.f64() < chance { 110.0 } else { 10.0 },
            ops: 1000.0 + 50.0 * dice.f64(),
        };
        (0..1000).map(|_| chances.map(&mut trial)).collect()
    }

    fn times_outside(chances: [f64; 2], ratio: f64) -> usize {
        let mut dice = fastrand::Rng::with_seed(1);
        let is_outside = |_: &usize| {
            let ends = estimate(&trials(&mut dice, chances), 0.05).unwrap().interval.unwrap();
            !(ends.low..=ends.high).contains(&ratio.ln())
        };
        (0..200).filter(is_outside).count()
    }

    #[test]
    fn stalls_that_hit_both_sides_alike_are_no_change() {
        for chance in [0.0, 0.001, 0.005, 0.02, 0.2] {
            assert!(times_outside([chance; 2], 1.0) <= 10, "{chance}");
        }
    }

    #[test]
    fn stalls_on_one_side_are_found_and_their_cost_is_covered() {
        assert!(times_outside([0.0, 0.02], 1.0) >= 195);
        assert!(times_outside([0.02, 0.0], 1.0) >= 195);
        assert!(times_outside([0.0, 0.02], 1.2) <= 10);
    }

    #[test]
    fn at_each_end_the_sum_is_just_at_its_limit() {
        let pairs = trials(&mut fastrand::Rng::with_seed(2), [0.01, 0.05]);
        let base_cost = cost(pairs.iter().map(|pair| pair[0]));
        let ends = estimate(&pairs, 0.01).unwrap().interval.unwrap();
        for ratio in [ends.low.exp(), ends.high.exp()] {
            let difference = |[base, new]: &[Effort; 2]| {
                (new.time - ratio * base_cost * new.ops) - (base.time - base_cost * base.ops)
            };
            let sum: f64 = pairs.iter().map(difference).sum();
            let squares: f64 = pairs.iter().map(|pair| difference(pair).powi(2)).sum();
            assert!(
                (sum.abs() / squares.sqrt() - 2.9532).abs() < 0.001,
                "{}",
                sum / squares.sqrt()
            );
        }
    }

    /// Signs alone would all agree once in 16 times.
    #[test]
    fn five_pairs_prove_nothing() {
        let pair = [Effort { time: 1.0, ops: 1.0 }, Effort { time: 2.0, ops: 1.0 }];
        assert_eq!(
            estimate(&[pair; 5], 0.05),
            Some(Estimate { value: 2_f64.ln(), interval: None })
        );
        assert_eq!(estimate(&[], 0.05), None);
    }
}
