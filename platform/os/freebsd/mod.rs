//! FreeBSD.

mod futex;
mod machine;

use std::ffi::{c_int, c_long};
use std::ptr::null_mut;
use std::time::Duration;

pub use futex::Futex;
use libc::{CPU_LEVEL_WHICH, CPU_WHICH_TID};
pub use machine::describe;
use nix::errno::Errno;
use nix::sys::resource::UsageWho;
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::Pid;

use super::{bsd, mask};
use crate::cpu::CpuSet;
use crate::usage::CpuTimes;
use crate::{Called, Result};

pub const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;
pub const USAGE_SCOPE: UsageWho = UsageWho::RUSAGE_THREAD;
pub const SEMAPHORE_LIMITS: &str = "kern.ipc.semmni, semmns and semmsl in /boot/loader.conf";

/// From `<sys/sem.h>`; libc lacks it.
pub const SEM_UNDO: c_int = 0o10000;

const THIS_THREAD: libc::id_t = -1;

pub fn affinity() -> Result<CpuSet> {
    // SAFETY: the size is that of the mask.
    mask::read(|mask| unsafe {
        let (size, mask) = (size_of_val(mask), mask.as_mut_ptr().cast());
        libc::cpuset_getaffinity(CPU_LEVEL_WHICH, CPU_WHICH_TID, THIS_THREAD, size, mask)
    })
}

/// Thread 0 is the caller.
pub fn set_affinity(thread: libc::pid_t, cpus: &CpuSet) -> Result<()> {
    let id = if thread == 0 { THIS_THREAD } else { thread.into() };
    // SAFETY: the size is that of the mask.
    mask::write(cpus, |mask| unsafe {
        let (size, mask) = (size_of_val(mask), mask.as_ptr().cast());
        libc::cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_TID, id, size, mask)
    })
}

pub fn most_descriptors() -> Option<libc::rlim_t> {
    bsd::number(c"kern.maxfilesperproc")?.try_into().ok()
}

pub fn signal_on_parent_death(signal: Signal) -> nix::Result<()> {
    let mut number = signal as c_int;
    // SAFETY: the command reads one int. Id 0 is the caller.
    Errno::result(unsafe {
        libc::procctl(libc::P_PID, 0, libc::PROC_PDEATHSIG_CTL, (&raw mut number).cast())
    })
    .map(drop)
}

pub fn die_with(_parent: Pid) -> Result<()> {
    signal_on_parent_death(Signal::SIGKILL).called("procctl")
}

/// Makes this process reap its orphaned descendants.
pub fn adopt_orphans() {
    let this = Pid::this().as_raw().into();
    // SAFETY: the command takes no data.
    unsafe { libc::procctl(libc::P_PID, this, libc::PROC_REAP_ACQUIRE, null_mut()) };
}

pub fn system_switches() -> Option<u64> {
    bsd::number(c"vm.stats.sys.v_swtch")
}

pub fn cpu_times(cpus: &CpuSet) -> Option<CpuTimes> {
    // `struct clockinfo` is five ints, and the fourth is the rate of these ticks.
    let clock = bsd::bytes(c"kern.clockrate")?;
    let ticks_per_second = u32::from_ne_bytes(*clock.as_chunks().0.get(3)?);
    let times = bsd::bytes(c"kern.cp_times")?;
    let (times, _) = times.as_chunks();
    let mut ticks = 0;
    for cpu in cpus.iter() {
        for state in [libc::CP_USER, libc::CP_NICE, libc::CP_SYS] {
            let index = cpu.0 * libc::CPUSTATES as usize + state as usize;
            ticks += c_long::from_ne_bytes(*times.get(index)?) as u64;
        }
    }
    Some(CpuTimes { busy: Duration::from_secs(ticks).checked_div(ticks_per_second)?, steal: None })
}
