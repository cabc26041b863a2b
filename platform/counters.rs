//! Event counters for one thread. They slow what they count, so a trial that
//! uses them reports no time.

use std::fmt;

use strum::{EnumCount, VariantArray};

pub use crate::os::{Counters, prepare_counters as prepare};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, VariantArray)]
pub enum Event {
    CyclesUser,
    CyclesKernel,
    InstructionsUser,
    InstructionsKernel,
    CacheMisses,
    /// Last, so that it is the last to start and sees none of the others do so.
    Syscalls,
}

/// One count for each [`Event`], in its order.
pub type Counts = [Result<f64, Uncounted>; Event::COUNT];

/// Why there is no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uncounted {
    NotLinux,
    Forbidden,
    NoHardware,
    NoTracepoint,
    NeverScheduled,
    Failed(nix::errno::Errno),
}

impl fmt::Display for Uncounted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotLinux => "counters need Linux's perf events",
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

/// Estimates the full count of a counter that had to share the hardware.
pub fn scale(count: u64, enabled_ns: u64, running_ns: u64) -> Result<f64, Uncounted> {
    match running_ns {
        0 => Err(Uncounted::NeverScheduled),
        _ => Ok(count as f64 * (enabled_ns as f64 / running_ns as f64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_counter_is_scaled_up() {
        assert_eq!(scale(100, 40, 10), Ok(400.0));
    }

    #[test]
    fn a_counter_that_never_ran_is_not_zero() {
        assert_eq!(scale(0, 40, 0), Err(Uncounted::NeverScheduled));
    }
}
