//! The timed loop. It ends itself, by looking at the clock between batches of
//! ops, so that no timer or other thread has to run beside it.

use std::cell::Cell;
use std::time::Duration;

use platform::clock::{self, Timestamp};
use platform::{Result, usage};

use crate::model::outcome::Pauses;

/// A longer time between two readings of the clock is noted as a pause.
const MIN_PAUSE: Duration = Duration::from_millis(5);
/// Batches grow until they take about this long.
const BATCH_TIME: Duration = Duration::from_micros(200);

/// An op that may sleep can turn a thousand times slower from one batch to the
/// next, and a long batch would then overrun the trial.
const LONGEST_BLOCKING_BATCH: u64 = 128;

/// Stalls put off the end of a phase by this much at the most.
const MAX_EXTENSION: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    WarmUp = 1,
    /// A phase without an op. What it costs is taken off the timed one.
    Empty = 2,
    Timed = 3,
}

/// What a worker counted for itself in one phase.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Each op is counted by one worker only.
    pub ops: u64,
    /// Waits that might have slept.
    pub waits: u64,
    pub sends: u64,
    pub reads: u64,
    pub empty_reads: u64,
}

platform::plain!(Work { ops, waits, sends, reads, empty_reads });

thread_local! {
    static EXPIRIES: Cell<u64> = const { Cell::new(0) };
}

/// Counts a timeout that has fired, in the accounts of the calling worker.
pub fn count_expiry() {
    EXPIRIES.set(EXPIRIES.get() + 1);
}

pub(super) fn take_expiries() -> u64 {
    EXPIRIES.take()
}

pub struct Pace {
    pub phase: Phase,
    /// With some clock sources each is a system call, which is not the op's.
    pub clock_reads: u64,
    /// The last reading, which ends the timed span. What follows it is dismissal.
    pub(super) latest: Timestamp,
    /// Whether a worker that comes too late makes no op at all.
    pub(super) may_miss: bool,
    pub(super) pauses: Pauses,
    deadline: Timestamp,
    stalled_before: Duration,
}

impl Pace {
    pub(super) fn new(phase: Phase, deadline: Timestamp) -> Self {
        Self {
            phase,
            clock_reads: 0,
            latest: clock::now(),
            may_miss: phase == Phase::Empty,
            pauses: Pauses::default(),
            deadline,
            stalled_before: usage::stalled_time(),
        }
    }

    #[inline]
    pub fn now(&mut self) -> Timestamp {
        let now = clock::now();
        self.clock_reads += 1;
        if now > self.latest + MIN_PAUSE {
            self.pauses.add(Pauses::one(now.0 - self.latest.0));
        }
        self.latest = now;
        now
    }

    pub(super) fn stalled(&self) -> Duration {
        usage::stalled_time() - self.stalled_before
    }

    #[inline]
    pub fn left(&self, now: Timestamp) -> Duration {
        (self.deadline + self.stalled().min(MAX_EXTENSION)) - now
    }

    #[inline]
    pub fn is_past(&self, now: Timestamp) -> bool {
        self.left(now).is_zero()
    }

    #[inline]
    pub fn overtime(&self, now: Timestamp) -> Duration {
        now - self.deadline
    }

    /// Stays busy for a time.
    #[inline]
    pub fn spin(time: Duration, clock_reads: &mut u64) {
        if !time.is_zero() {
            let end = clock::now() + time;
            *clock_reads += 2;
            while clock::now() < end {
                *clock_reads += 1;
            }
        }
    }

    /// Repeats an op that never sleeps until the phase is over.
    #[inline]
    pub fn repeat(&mut self, op: impl FnMut() -> Result<()>) -> Result<Work> {
        Ok(Work { ops: self.in_batches(u64::MAX, op)?, ..Work::default() })
    }

    /// Repeats an op that may sleep until the phase is over, and counts the ops.
    #[inline]
    pub fn repeat_blocking(&mut self, op: impl FnMut() -> Result<()>) -> Result<u64> {
        self.in_batches(LONGEST_BLOCKING_BATCH, op)
    }

    /// Never inlined, so that warm-up and timing run the very same
    /// instructions, and a profile or a disassembly finds them by name.
    #[inline(never)]
    fn in_batches(&mut self, longest: u64, mut op: impl FnMut() -> Result<()>) -> Result<u64> {
        let mut ops = 0;
        let mut batch = 1;
        let mut began = self.now();
        if self.may_miss && self.is_past(began) {
            return Ok(0);
        }
        loop {
            for _ in 0..batch {
                op()?;
            }
            ops += batch;
            let now = self.now();
            // Batches shrink towards the end, so that all workers stop together.
            let room = match self.left(now) {
                Duration::ZERO => return Ok(ops),
                left => BATCH_TIME.min(left / 4),
            };
            batch = if now - began < room { longest.min(2 * batch) } else { batch.div_ceil(2) };
            began = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_that_comes_late_makes_one_op_unless_it_may_miss() {
        for (phase, ops) in [(Phase::Timed, 1), (Phase::Empty, 0)] {
            assert_eq!(Pace::new(phase, Timestamp(0)).repeat_blocking(|| Ok(())), Ok(ops));
        }
    }

    #[test]
    fn every_op_is_counted_and_the_loop_outlasts_its_deadline() {
        let deadline = clock::now() + Duration::from_millis(3);
        let mut pace = Pace::new(Phase::Timed, deadline);
        let mut made = 0;
        let counted = pace.repeat_blocking(|| {
            made += 1;
            Ok(())
        });
        assert_eq!(counted, Ok(made));
        assert!(pace.latest >= deadline);
        assert!(made <= LONGEST_BLOCKING_BATCH * (pace.clock_reads - 1));
    }

    #[test]
    fn a_sleep_between_two_readings_is_a_pause() {
        let mut pace = Pace::new(Phase::Timed, Timestamp(0));
        std::thread::sleep(2 * MIN_PAUSE);
        pace.now();
        assert_eq!(pace.pauses.count, 1);
        assert!(Duration::from_nanos(pace.pauses.total_ns) >= 2 * MIN_PAUSE);
    }
}
