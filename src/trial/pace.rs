//! The timed loop. It ends itself, by looking at the clock between batches of
//! ops, so that no timer or other thread has to run beside it.

use std::time::Duration;

use platform::Result;
use platform::clock::{self, Timestamp};

use super::Work;

/// Batches grow until they take about this long.
const BATCH_TIME: Duration = Duration::from_micros(200);

/// An op that may sleep can turn a thousand times slower from one batch to the
/// next, and a long batch would then overrun the trial.
const LONGEST_BLOCKING_BATCH: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    WarmUp = 1,
    Timed = 2,
}

pub struct Pace {
    pub phase: Phase,
    /// With some clock sources each is a system call, which is not the op's.
    pub clock_reads: u64,
    deadline: Timestamp,
}

impl Pace {
    pub(super) fn new(phase: Phase, deadline: Timestamp) -> Self {
        Self { phase, clock_reads: 0, deadline }
    }

    #[inline]
    pub fn now(&mut self) -> Timestamp {
        self.clock_reads += 1;
        clock::now()
    }

    pub fn is_past(&self, now: Timestamp) -> bool {
        now >= self.deadline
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
        let (mut ops, mut batch, mut began) = (0, 1, self.now());
        loop {
            for _ in 0..batch {
                op()?;
            }
            ops += batch;
            let now = self.now();
            if self.is_past(now) {
                return Ok(ops);
            }
            batch =
                if now - began < BATCH_TIME { longest.min(2 * batch) } else { batch.div_ceil(2) };
            began = now;
        }
    }
}
