//! macOS.

mod futex;
mod load;
mod machine;

use std::os::fd::OwnedFd;
use std::sync::mpsc;

pub use futex::Futex;
pub use libc::SEM_UNDO;
pub use load::cpu_times;
pub use machine::describe;
use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::sys::resource::UsageWho;
use nix::sys::signal::{SigSet, Signal};
use nix::time::ClockId;
use nix::unistd::Pid;

use super::bsd;
use crate::cpu::{CpuId, CpuSet};
use crate::{Called, Error, Result, process, restart};

/// CLOCK_MONOTONIC is rounded to microseconds.
pub const CLOCK: ClockId = ClockId::from_raw(libc::CLOCK_UPTIME_RAW);
pub const USAGE_SCOPE: UsageWho = UsageWho::RUSAGE_SELF;
pub const SEMAPHORE_LIMITS: &str = "the sysctls kern.sysv.semmni, semmns and semmsl";

/// Every thread may run on every CPU.
pub fn affinity() -> Result<CpuSet> {
    let count = bsd::number(c"hw.logicalcpu");
    let count =
        count.ok_or_else(|| Error::Failed("cannot read the sysctl hw.logicalcpu".into()))?;
    Ok((0..count as usize).map(CpuId).collect())
}

pub fn set_affinity(_thread: libc::pid_t, _cpus: &CpuSet) -> Result<()> {
    Err(Error::Unavailable("macOS cannot pin a thread to a CPU".into()))
}

pub fn eventfd() -> Result<OwnedFd> {
    Err(Error::Unavailable("macOS has no eventfd".into()))
}

/// setrlimit accepts more, and silently gives this.
pub fn most_descriptors() -> Option<libc::rlim_t> {
    bsd::number(c"kern.maxfilesperproc")
}

/// There is no such signal.
pub fn signal_on_parent_death(_signal: Signal) -> nix::Result<()> {
    Ok(())
}

/// Leaves a thread asleep until the parent exits.
pub fn die_with(parent: Pid) -> Result<()> {
    let (filter, flags) = (EventFilter::EVFILT_PROC, FilterFlag::NOTE_EXIT);
    let exit = KEvent::new(parent.as_raw() as usize, filter, EvFlags::EV_ADD, flags, 0, 0);
    let queue = Kqueue::new().called("kqueue")?;
    queue.kevent(&[exit], &mut [], None).called("kevent")?;
    let (started, has_started) = mpsc::channel();
    let watch = move || {
        let _ = started.send(());
        let _ = restart(|| queue.kevent(&[], &mut [exit], None));
        process::exit_now(1)
    };
    // The thread inherits a full mask, so that it takes no signal meant for the worker.
    let mask = SigSet::thread_get_mask().called("sigprocmask")?;
    SigSet::all().thread_set_mask().called("sigprocmask")?;
    let watcher = std::thread::Builder::new().spawn(watch);
    mask.thread_set_mask().called("sigprocmask")?;
    watcher.called("pthread_create")?;
    // A starting thread holds a lock of the runtime's, which a fork would copy as held.
    let _ = has_started.recv();
    Ok(())
}

/// launchd reaps them.
pub fn adopt_orphans() {}

/// macOS keeps no such count.
pub fn system_switches() -> Option<u64> {
    None
}
