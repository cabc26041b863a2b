//! For how long a case was looked at. What is rarer than that, or begins later, was not seen.

use std::time::Duration;

use super::causes::Side;
use super::source::Length;
use crate::stats::Sorted;

/// That of the side which has had less.
#[derive(Clone, Copy)]
pub struct Watch {
    pub time: Duration,
    /// The usual length of the longest kind of trial.
    pub longest_trial: Duration,
    pub long_trials: usize,
}

impl Watch {
    pub fn of(sides: [Side<'_, '_>; 2]) -> Self {
        let [base, new] = sides.map(Self::of_one);
        Self {
            time: base.time.min(new.time),
            longest_trial: base.longest_trial.min(new.longest_trial),
            long_trials: base.long_trials.min(new.long_trials),
        }
    }

    fn of_one(side: Side<'_, '_>) -> Self {
        let times = |length| {
            let own = side.timed().filter(|sample| Length::of(sample) == length);
            Sorted::new(own.map(|sample| sample.elapsed_ns as f64))
        };
        let long = times(Length::Long);
        let long_trials = long.as_ref().map_or(0, |times| times.len());
        let longest = long.or_else(|| times(Length::Short)).map_or(0.0, |times| times.median());
        let time: f64 = side.timed().map(|sample| sample.elapsed_ns as f64).sum();
        Self {
            time: Duration::from_nanos(time as u64),
            longest_trial: Duration::from_nanos(longest as u64),
            long_trials,
        }
    }
}
