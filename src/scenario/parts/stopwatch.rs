//! Times a part of an op. Of ops so short that reading the clock would slow them, it times only some.

use std::time::Duration;

use platform::clock::{self, Timestamp};

use crate::trial::{Log, Trial};

/// The ops from one timing to the next take as long as this many readings of the clock.
const READINGS_PER_TIMING: f64 = 200.0;
/// A prime, so that it keeps step with no batch.
const MAX_STRIDE: f64 = 509.0;

pub struct Stopwatch<'a> {
    log: Log<'a>,
    stride: u32,
    /// The ops up to the next that is timed.
    left: u32,
    span: [Timestamp; 2],
}

impl<'a> Stopwatch<'a> {
    /// `op` is the least that one takes.
    pub fn new(trial: &Trial<'_>, log: Log<'a>, op: Duration) -> Self {
        let ratio = trial.clock().cost.div_duration_f64(op.max(Duration::from_nanos(1)));
        let stride = (READINGS_PER_TIMING * ratio).ceil().clamp(1.0, MAX_STRIDE) as u32;
        Self { log, stride, left: 1, span: Default::default() }
    }

    #[inline]
    pub fn start(&mut self) {
        self.left -= 1;
        if self.left == 0 {
            self.span[0] = clock::now();
        }
    }

    #[inline]
    pub fn stop(&mut self) {
        if self.left == 0 {
            self.span[1] = clock::now();
        }
    }

    /// It may fault in a page, so call it where no other worker has to wait.
    #[inline]
    pub fn record(&mut self, clock_reads: &mut u64) {
        if self.left == 0 {
            self.log.record(self.span[1] - self.span[0]);
            self.left = self.stride;
            *clock_reads += 2;
        }
    }
}
