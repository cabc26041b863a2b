//! Event counters for one thread. They slow what they count, so a trial that
//! uses them reports no time.

use std::fmt;

use strum::{EnumCount, VariantArray};

pub use crate::os::{Counters, TaskClock, call_name, prepare_counters as prepare};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
pub enum Event {
    CyclesUser,
    CyclesKernel,
    InstructionsUser,
    InstructionsKernel,
    CacheMisses,
    Syscalls,
}

/// No two run together. The tracepoint alone adds hundreds of instructions to each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instrument {
    Hardware,
    Tracepoint,
    /// The CPUs' own accounts of interrupts and idling.
    CpuActivity,
    /// A profiler outside the trial.
    Profiler,
    /// The scheduler's tracepoints.
    Scheduler,
}

impl Instrument {
    /// Whether it watches whole CPUs, and so must be told which threads are the workers.
    pub fn needs_thread_ids(self) -> bool {
        matches!(self, Self::Profiler | Self::Scheduler)
    }
}

/// One thread's system calls by number. Those of any further kinds are left out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    numbers: [u32; 32],
    counts: [f64; 32],
    /// Whether only some were logged, and stand for all.
    pub are_scaled: bool,
}

crate::plain!(Calls { numbers, counts, are_scaled });

impl Calls {
    pub fn add(&mut self, number: u32, count: f64) {
        let mut places = self.numbers.iter_mut().zip(&mut self.counts);
        if let Some((own, sum)) = places.find(|(own, sum)| **own == number || **sum == 0.0) {
            *own = number;
            *sum += count;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, f64)> + '_ {
        self.numbers.into_iter().zip(self.counts).filter(|&(_, count)| count > 0.0)
    }
}

impl Event {
    pub fn instrument(self) -> Instrument {
        if self == Self::Syscalls { Instrument::Tracepoint } else { Instrument::Hardware }
    }
}

/// One count for each [`Event`], in its order.
pub type Counts = [Result<f64, Uncounted>; Event::COUNT];

/// Why there is no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncounted {
    NotLinux,
    OtherInstrument,
    Forbidden,
    NoHardware,
    NoTracepoint,
    NeverScheduled,
    Failed(nix::errno::Errno),
}

// SAFETY: it is a tag and at most a number.
unsafe impl crate::plain::Plain for Uncounted {}

impl fmt::Display for Uncounted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotLinux => "counters need Linux's perf events",
            Self::OtherInstrument => "another instrument counts it",
            Self::Forbidden => {
                "perf events are forbidden; try: root, or a lower kernel.perf_event_paranoid"
            }
            Self::NoHardware => "this CPU or hypervisor offers no such hardware counter",
            Self::NoTracepoint => {
                "the raw_syscalls tracepoint cannot be read; it needs root and a kernel with \
                 CONFIG_FTRACE_SYSCALLS; try: strace -f -c"
            }
            Self::NeverScheduled => {
                "the counter never got its turn on the CPU; try: stopping other users of perf"
            }
            Self::Failed(errno) => return write!(out, "perf_event_open: {}", errno.desc()),
        })
    }
}

/// What one PMU counted of an event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub count: u64,
    /// How long the thread ran, on any core.
    pub enabled_ns: u64,
    /// For how much of that this counter was at work.
    pub running_ns: u64,
}

impl Share {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            count: self.count - earlier.count,
            enabled_ns: self.enabled_ns - earlier.enabled_ns,
            running_ns: self.running_ns - earlier.running_ns,
        }
    }
}

/// Adds up the PMUs, and scales only for the time in which none of them was counting.
pub fn estimate(shares: &[Share]) -> Result<f64, Uncounted> {
    let sum = |of: fn(&Share) -> u64| shares.iter().map(of).sum::<u64>() as f64;
    let enabled = shares.iter().map(|share| share.enabled_ns).max().unwrap_or(0) as f64;
    match sum(|share| share.running_ns) {
        // Another thread may sleep from start to stop.
        0.0 if enabled == 0.0 => Ok(0.0),
        0.0 => Err(Uncounted::NeverScheduled),
        running => Ok(sum(|share| share.count) * (enabled / running).max(1.0)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(count: u64, running_ns: u64) -> Share {
        Share { count, enabled_ns: 40, running_ns }
    }

    #[test]
    fn a_shared_counter_is_scaled_up() {
        assert_eq!(estimate(&[share(100, 10)]), Ok(400.0));
    }

    #[test]
    fn big_and_small_cores_are_added_and_not_scaled() {
        assert_eq!(estimate(&[share(100, 10), share(60, 30)]), Ok(160.0));
        assert_eq!(estimate(&[share(0, 0), share(60, 40)]), Ok(60.0));
    }

    #[test]
    fn a_counter_that_never_ran_is_not_zero() {
        assert_eq!(estimate(&[share(0, 0)]), Err(Uncounted::NeverScheduled));
    }
}
