//! A monotonic clock whose readings can be passed between processes.

use std::ops::{Add, Sub};
use std::time::Duration;

use nix::time::{ClockId, clock_getres, clock_gettime};

use crate::{NameCall, Result, os};

/// A moment, in nanoseconds since an arbitrary one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Sub for Timestamp {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(later.as_nanos() as u64))
    }
}

#[inline]
pub fn now() -> Timestamp {
    let time = clock_gettime(os::CLOCK).expect("every supported system has this clock");
    Timestamp(time.tv_sec() as u64 * 1_000_000_000 + time.tv_nsec() as u64)
}

/// The CPU time that the calling thread has used, in user and kernel mode.
pub fn thread_cpu_time() -> Result<Duration> {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).in_call("clock_gettime").map(Duration::from)
}

/// Keeps Linux from putting off the calling thread's timers, by whatever slack it has inherited.
pub fn sharpen_timers() -> Result<()> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_timerslack(1).in_call("prctl")?;
    Ok(())
}

/// What the clock itself puts into a measured latency.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "program", derive(serde::Serialize, serde::Deserialize))]
pub struct Quality {
    /// The time that one reading takes.
    pub cost: Duration,
    /// The step that the system declares, unless another is seen.
    pub resolution: Duration,
}

pub fn quality() -> Result<Quality> {
    const READINGS: u32 = 200;
    let burst = |_| {
        let start = now();
        (0..READINGS).fold(start, |_, _| now()) - start
    };
    // The fastest burst is the one that nothing interrupted.
    let cost = (0..5).map(burst).min().unwrap_or_default() / READINGS;
    let declared: Duration = clock_getres(os::CLOCK).in_call("clock_getres")?.into();
    // A kernel without high-resolution timers declares its tick, however fine its clock is.
    let resolution = match seen_step() {
        Duration::ZERO => declared.min(cost),
        seen => declared.max(seen),
    };
    Ok(Quality { cost, resolution })
}

/// Zero if the clock moves between any two readings.
fn seen_step() -> Duration {
    if (0..50).all(|_| now() != now()) {
        return Duration::ZERO;
    }
    let step = |_| {
        let start = now();
        std::iter::repeat_with(now).find(|&later| later != start).unwrap_or(start) - start
    };
    (0..3).map(step).min().unwrap_or_default()
}
