//! Every latency of a trial, kept exactly, in memory that outlives its workers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::shared::Shared;
use platform::{Error, Result};

use super::{Pace, Phase, Position, Trial};

/// No op that involves a second worker is this fast.
const FASTEST_OP: Duration = Duration::from_nanos(250);
/// Room for the ops that a worker makes after its time is up.
const SPARE: usize = 8192;

/// One segment per writer: a count, and then the latencies in nanoseconds.
pub struct Latencies {
    words: Shared<AtomicU64>,
    segment: usize,
}

/// One writer's part.
pub struct Log<'a> {
    segment: &'a [AtomicU64],
    count: usize,
}

impl Latencies {
    /// `writers` of the workers at these positions will keep a log.
    pub fn new(trial: &Trial<'_>, writers: usize, positions: &[Position]) -> Result<Self> {
        // Writers that outnumber the CPUs share them, if not evenly.
        let share = (4.0 * trial.cpus_for(positions).len() as f64 / writers as f64).min(1.0);
        let ops = trial.duration_for(positions).div_duration_f64(FASTEST_OP) * share;
        let segment = (ops as usize + SPARE).next_multiple_of(512);
        Ok(Self { words: Shared::zeroed(writers * segment)?, segment })
    }

    /// Only the timed phase's log keeps anything.
    pub fn log(&self, writer: usize, pace: &Pace) -> Log<'_> {
        let length = if pace.phase == Phase::Timed { self.segment } else { 0 };
        Log { segment: &self.words[writer * self.segment..][..length], count: 0 }
    }

    pub fn sorted(&self) -> Result<Vec<f64>> {
        let mut all = Vec::new();
        for segment in self.words.chunks(self.segment) {
            let written = segment.get(1..=segment[0].load(Relaxed) as usize);
            let written =
                written.ok_or_else(|| Error::Failed("the latency log overflowed".into()))?;
            all.extend(written.iter().map(|latency| latency.load(Relaxed) as f64));
        }
        all.sort_unstable_by(f64::total_cmp);
        Ok(all)
    }
}

impl Log<'_> {
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        self.count += 1;
        if let Some(word) = self.segment.get(self.count) {
            word.store(latency.as_nanos() as u64, Relaxed);
        }
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        if let Some(count) = self.segment.first() {
            count.store(self.count as u64, Relaxed);
        }
    }
}
