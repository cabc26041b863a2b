//! The parameter `work`: CPU time that a worker spends on a request.

use std::time::Duration;

use platform::{Result, clock};

use crate::model::param::{Param, WORK};
use crate::trial::Trial;

/// If more time than this lies between two readings of the clock, the worker was preempted.
const LONGEST_STEP: Duration = Duration::from_micros(5);

#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub time: Duration,
    longest_step: Duration,
}

/// For a scenario that was released without it.
pub const ADDED_WORK: Param<Duration> = WORK.added("0");

impl Effort {
    pub fn of(trial: &Trial<'_>) -> Result<Self> {
        let time = trial.get(ADDED_WORK)?;
        let clock = trial.clock();
        Ok(Self {
            time: trial.need_to_time(time)?,
            longest_step: LONGEST_STEP.max(2 * (clock.resolution + clock.cost)),
        })
    }

    /// Time without the CPU does not count, or more workers would seem to get more done.
    #[inline]
    pub fn spend(self, clock_reads: &mut u64) {
        if self.time.is_zero() {
            return;
        }
        let mut left = self.time;
        let mut last = clock::now();
        *clock_reads += 1;
        while !left.is_zero() {
            let now = clock::now();
            left = left.saturating_sub((now - last).min(self.longest_step));
            last = now;
            *clock_reads += 1;
        }
    }
}
