//! Estimates from one run, which allow for how much it wanders. They take its values in the order
//! of time, and are rules of thumb: nothing within a run proves how another would have gone.

use statrs::statistics::Statistics;

use super::{Estimate, Sorted, normal};

const PARTS: usize = 4;
/// The risk at which the rules were calibrated.
const USUAL_RISK: f64 = 0.02;
/// A quantile of a few values is itself uncertain. This many double the interval.
const FEW: f64 = 8.0;

fn parts(series: &[f64]) -> impl Iterator<Item = Sorted> + '_ {
    let edge = |part: usize| part * series.len() / PARTS;
    (0..PARTS)
        .filter_map(move |part| Sorted::new(series[edge(part)..edge(part + 1)].iter().copied()))
}

fn around(value: f64, error: f64, samples: usize, risk: f64) -> Estimate {
    let scale =
        normal::deviations(risk) / normal::deviations(USUAL_RISK) * (1.0 + FEW / samples as f64);
    let half = scale * error;
    Estimate {
        value,
        interval: (samples > PARTS)
            .then_some(super::Interval { low: value - half, high: value + half }),
    }
}

/// The value that the least tenth lies below.
pub fn low_tenth(values: &Sorted) -> f64 {
    values[values.len() / 10]
}

/// A disturbance only ever adds time, so the least values of two runs agree far better than their
/// medians. They are as uncertain as the best two quarters of the run differ, and by `least_error`.
pub fn undisturbed(series: &[f64], least_error: f64, risk: f64) -> Option<Estimate> {
    let lows = Sorted::new(parts(series).map(|part| low_tenth(&part)))?;
    let gap = lows.get(1).map_or(0.0, |second| second - lows[0]);
    Some(around(
        low_tenth(&Sorted::new(series.iter().copied())?),
        gap.hypot(least_error),
        series.len(),
        risk,
    ))
}

/// For what may be disturbed either way: the median, as uncertain as that of one quarter.
pub fn typical(series: &[f64], risk: f64) -> Option<Estimate> {
    let spread = parts(series).map(|part| part.median()).std_dev();
    let median = Sorted::new(series.iter().copied())?.median();
    Some(around(median, normal::deviations(USUAL_RISK) * spread, series.len(), risk))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::simulated::Shape;

    /// A run has luck of its own, and a neighbour that comes and goes and costs 35%.
    fn run(dice: &mut fastrand::Rng, slowdown: f64) -> Estimate {
        let luck = 0.01 * Shape::Normal.draw(dice);
        let mut is_disturbed = dice.bool();
        let value = |_| {
            is_disturbed ^= dice.f64() < 0.02;
            slowdown + luck + 0.01 * Shape::Skewed.draw(dice) + if is_disturbed { 0.3 } else { 0.0 }
        };
        undisturbed(&(0..300).map(value).collect::<Vec<_>>(), 0.035, USUAL_RISK).unwrap()
    }

    #[test]
    fn a_neighbour_is_no_change_and_hides_none_of_20_percent() {
        let mut dice = fastrand::Rng::with_seed(8);
        let mut changes = |slowdown: f64| {
            let intervals = (0..200)
                .filter_map(|_| run(&mut dice, slowdown).minus(run(&mut dice, 0.0)).interval);
            intervals.filter(|interval| interval.low > 0.0 || interval.high < 0.0).count()
        };
        assert!(changes(0.0) <= 10 && changes(1.2_f64.ln()) >= 180);
    }
}
