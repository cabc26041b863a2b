//! Linux.

mod counters;
mod futex;
mod init;
mod machine;
mod stat;

pub use counters::{Counters, prepare_counters};
pub use futex::Futex;
pub use init::become_init;
pub use libc::SEM_UNDO;
pub use machine::describe;
use nix::sys::prctl;
use nix::sys::resource::UsageWho;
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::Pid;
pub use stat::{cpu_times, system_switches};

use super::mask;
use crate::cpu::CpuSet;
use crate::{Called, Result};

pub const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;
pub const USAGE_SCOPE: UsageWho = UsageWho::RUSAGE_THREAD;
pub const SEMAPHORE_LIMITS: &str = "the sysctl kernel.sem";

pub fn affinity() -> Result<CpuSet> {
    // SAFETY: the size is that of the mask.
    mask::read(|mask| unsafe {
        libc::sched_getaffinity(0, size_of_val(mask), mask.as_mut_ptr().cast())
    })
}

/// Thread 0 is the caller.
pub fn set_affinity(thread: libc::pid_t, cpus: &CpuSet) -> Result<()> {
    // SAFETY: the size is that of the mask.
    mask::write(cpus, |mask| unsafe {
        libc::sched_setaffinity(thread, size_of_val(mask), mask.as_ptr().cast())
    })
}

/// The hard limit is the only one.
pub fn most_descriptors() -> Option<libc::rlim_t> {
    None
}

/// The signal comes when the *thread* that forked us ends.
pub fn signal_on_parent_death(signal: Signal) -> nix::Result<()> {
    prctl::set_pdeathsig(signal)
}

pub fn die_with(_parent: Pid) -> Result<()> {
    signal_on_parent_death(Signal::SIGKILL).called("prctl")
}

/// Makes this process reap its orphaned descendants, which a container's init may never do.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}
