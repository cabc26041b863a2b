//! The timed part of a steady trial, as one worker sees it.

use platform::Result;
use platform::clock::{self, Timestamp};
use platform::counters::{Counters, Counts};
use platform::usage::Usage;

/// A worker that sleeps through an edge of the window uses nothing meanwhile. So if it reads
/// its accounts as soon as it wakes, it gets what they were at that edge.
pub struct Window {
    span: [Timestamp; 2],
    pub(super) usage: Vec<Usage>,
    pub(super) counters: Option<Counters>,
    pub(super) counts: Option<Counts>,
    /// With some clock sources each is a system call, which is not the op's.
    pub clock_reads: u64,
}

impl Window {
    pub(super) fn new(span: [Timestamp; 2], counters: Option<Counters>) -> Self {
        Self { span, usage: Vec::with_capacity(2), counters, counts: None, clock_reads: 0 }
    }

    /// Call it after each sleep.
    pub fn look(&mut self) -> Result<()> {
        let now = clock::now();
        self.clock_reads += 1;
        if self.usage.is_empty() && now >= self.span[0] {
            self.usage.push(Usage::now()?);
            self.counters.iter_mut().for_each(Counters::start);
            self.clock_reads = 0;
        }
        if self.usage.len() == 1 && now >= self.span[1] {
            self.counts = self.counters.as_mut().map(|counters| counters.stop(self.clock_reads));
            self.usage.push(Usage::now()?);
        }
        Ok(())
    }
}
