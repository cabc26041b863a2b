//! The latencies of a trial, in memory that outlives its workers.
//!
//! Each is kept exactly, until a writer has no more room. From then on it keeps an even sample of
//! them. Their number, their sum and the longest are always exact.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::Result;
use platform::shared::Shared;

use super::{Pace, Phase, Position, Trial};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;

/// No op that involves a second worker is this fast.
const FASTEST_OP: Duration = Duration::from_nanos(250);
/// Room for the ops that a worker makes after its time is up.
const SPARE: usize = 8192;
/// For all writers together.
const MAX_KEPT: usize = 1 << 22;
/// The words that a segment starts with: the count, the sum and the longest.
const HEAD: usize = 3;

/// One segment per writer, in nanoseconds.
pub struct Latencies {
    words: Shared<AtomicU64>,
    segment: usize,
}

/// One writer's part.
pub struct Log<'a> {
    /// Empty outside the timed phase.
    segment: &'a [AtomicU64],
    count: usize,
    sum: u64,
    longest: u64,
    random: fastrand::Rng,
}

/// What all the writers have logged.
pub struct Logged {
    pub count: usize,
    pub mean: f64,
    /// All of them or an even sample, and in either case the longest.
    pub sorted: Vec<f64>,
}

impl Latencies {
    /// `writers` of the workers at these positions will keep a log.
    pub fn new(trial: &Trial<'_>, writers: usize, positions: &[Position]) -> Result<Self> {
        // Writers that outnumber the CPUs share them, if not evenly.
        let share = (4.0 * trial.cpus_for(positions).len() as f64 / writers as f64).min(1.0);
        let ops = trial.duration_for(positions).div_duration_f64(FASTEST_OP) * share;
        Self::with_room(writers, (ops as usize).min(MAX_KEPT / writers) + SPARE)
    }

    fn with_room(writers: usize, each: usize) -> Result<Self> {
        let segment = (HEAD + each).next_multiple_of(512);
        Ok(Self { words: Shared::zeroed(writers * segment)?, segment })
    }

    /// Only the timed phase's log keeps anything.
    pub fn log(&self, writer: usize, pace: &Pace) -> Log<'_> {
        let length = if pace.phase == Phase::Timed { self.segment } else { 0 };
        let segment = &self.words[writer * self.segment..][..length];
        Log { segment, count: 0, sum: 0, longest: 0, random: fastrand::Rng::with_seed(1) }
    }

    /// How many each writer has logged.
    pub fn counts(&self) -> impl Iterator<Item = u64> + '_ {
        self.words.chunks(self.segment).map(|segment| segment[0].load(Relaxed))
    }

    pub fn collect(&self) -> Logged {
        let head = |word: usize| {
            self.words.chunks(self.segment).map(move |segment| segment[word].load(Relaxed))
        };
        let room = self.segment - HEAD;
        // All writers are thinned as much as the busiest, so that none weighs too much.
        let share = (room as f64 / head(0).max().unwrap_or(0) as f64).min(1.0);
        let mut sorted = Vec::new();
        for (segment, count) in self.words.chunks(self.segment).zip(head(0)) {
            let kept = &segment[HEAD..][..room.min(count as usize)];
            let mut own: Vec<f64> =
                kept.iter().map(|latency| latency.load(Relaxed) as f64).collect();
            if share < 1.0 {
                fastrand::Rng::with_seed(1).shuffle(&mut own);
                own.truncate((count as f64 * share).round() as usize);
            }
            sorted.append(&mut own);
        }
        sorted.sort_unstable_by(f64::total_cmp);
        if let Some(last) = sorted.last_mut() {
            *last = head(2).max().unwrap_or(0) as f64;
        }
        let count = head(0).sum::<u64>() as usize;
        Logged { count, mean: head(1).sum::<u64>() as f64 / count as f64, sorted }
    }
}

impl Logged {
    /// Makes their mean the time of an op.
    pub fn set_as_time(&self, measured: &mut Measurement, clock_step: Duration) {
        measured.set_latency(Metric::NsPerOp, self.mean, clock_step);
    }
}

impl Log<'_> {
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        let latency = latency.as_nanos() as u64;
        let mut place = HEAD + self.count;
        self.count += 1;
        self.sum += latency;
        self.longest = self.longest.max(latency);
        if place >= self.segment.len() {
            place = HEAD + self.random.usize(..self.count);
        }
        if let Some(word) = self.segment.get(place) {
            word.store(latency, Relaxed);
        }
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        for (word, value) in self.segment.iter().zip([self.count as u64, self.sum, self.longest]) {
            word.store(value, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use platform::clock::Timestamp;

    use super::*;

    fn write(
        latencies: &Latencies,
        writer: usize,
        phase: Phase,
        values: impl IntoIterator<Item = u64>,
    ) {
        let mut log = latencies.log(writer, &Pace::new(phase, Timestamp(0)));
        for value in values {
            log.record(Duration::from_nanos(value));
        }
    }

    #[test]
    fn only_the_timed_phase_is_kept_and_that_exactly() {
        let latencies = Latencies::with_room(2, 10).unwrap();
        write(&latencies, 0, Phase::Timed, [30, 10]);
        write(&latencies, 1, Phase::Timed, [20]);
        write(&latencies, 1, Phase::WarmUp, [99]);
        let logged = latencies.collect();
        assert_eq!((logged.count, logged.mean, logged.sorted), (3, 20.0, vec![10.0, 20.0, 30.0]));
    }

    #[test]
    fn a_full_log_keeps_an_even_sample_and_the_exact_mean_and_maximum() {
        let latencies = Latencies::with_room(2, 4000).unwrap();
        write(&latencies, 0, Phase::Timed, 1..=2000);
        write(&latencies, 1, Phase::Timed, 2001..=100_000);
        let Logged { count, mean, sorted } = latencies.collect();
        assert_eq!((count, mean, sorted.last()), (100_000, 50_000.5, Some(&100_000.0)));
        for share in [0.01, 0.1, 0.5, 0.9] {
            let found = sorted[(share * sorted.len() as f64) as usize] / 100_000.0;
            assert!((found - share).abs() < 0.02, "{share}: {found}");
        }
    }
}
