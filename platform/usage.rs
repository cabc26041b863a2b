//! The kernel's own accounts. Reading them needs no privilege, and they are
//! kept anyway, so they do not slow what they count.

use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::cpu::CpuSet;
use crate::{Called, Result, os};

/// Whether switches are counted for each thread. macOS counts them by process.
pub const SWITCHES_ARE_PER_THREAD: bool = !cfg!(target_os = "macos");

/// Context switches so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switches {
    pub total: u64,
    /// Those made in order to sleep. macOS cannot tell: it files `kevent`,
    /// `poll` and `sem_wait` as involuntary.
    pub voluntary: Option<u64>,
}

impl Switches {
    /// Those of the calling thread, or where that is not kept, of its process.
    #[inline]
    pub fn now() -> Result<Self> {
        let usage = getrusage(os::USAGE_SCOPE).called("getrusage")?;
        let voluntary = usage.voluntary_context_switches() as u64;
        Ok(Self {
            total: voluntary + usage.involuntary_context_switches() as u64,
            voluntary: SWITCHES_ARE_PER_THREAD.then_some(voluntary),
        })
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            total: self.total.saturating_sub(earlier.total),
            voluntary: self.voluntary.zip(earlier.voluntary).map(|(now, then)| now - then),
        }
    }
}

/// Context switches on the whole machine so far, as vmstat counts them.
pub fn system_switches() -> Option<u64> {
    os::system_switches()
}

/// How some CPUs have spent their time so far, to the nearest clock tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTimes {
    pub busy: Duration,
    /// What a hypervisor withheld. Only Linux knows.
    pub steal: Option<Duration>,
}

pub fn cpu_times(cpus: &CpuSet) -> Option<CpuTimes> {
    os::cpu_times(cpus)
}

/// The CPU time of this process and of the descendants that it has reaped.
pub fn own_cpu_time() -> Option<Duration> {
    let of = |who| {
        let usage = getrusage(who).ok()?;
        let micros = (usage.user_time() + usage.system_time()).num_microseconds();
        Some(Duration::from_micros(micros as u64))
    };
    Some(of(UsageWho::RUSAGE_SELF)? + of(UsageWho::RUSAGE_CHILDREN)?)
}
