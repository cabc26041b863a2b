//! macOS.

mod futex;
mod load;
#[cfg(feature = "program")]
mod machine;

use std::os::fd::OwnedFd;

pub use futex::Futex;
pub use libc::{GETPID, SEM_UNDO};
pub use load::cpu_times;
#[cfg(feature = "program")]
pub use machine::fill_record;
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::Pid;

use super::bsd;
use crate::cpu::{CpuId, CpuSet};
use crate::usage::{Switches, Usage};
use crate::{Error, Result};

/// CLOCK_MONOTONIC is rounded to microseconds.
pub const CLOCK: ClockId = ClockId::from_raw(libc::CLOCK_UPTIME_RAW);
/// There is no RUSAGE_THREAD.
pub const THREAD_USAGE: Option<nix::sys::resource::UsageWho> = None;
pub const PROCESS_LIMITS: &str = "ulimit -u or the sysctl kern.maxprocperuid";
pub const FILE_LIMIT: &str = "the sysctl kern.maxfiles";
pub const NAMED_SEMAPHORE_REMEDY: &str = "raising the sysctl kern.posix.sem.max";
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

pub fn pin_process(process: Pid, cpus: &CpuSet) -> Result<()> {
    set_affinity(process.as_raw(), cpus)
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

fn task_info(process: Pid) -> Option<libc::proc_taskinfo> {
    let mut info = std::mem::MaybeUninit::<libc::proc_taskinfo>::zeroed();
    let buffer = info.as_mut_ptr().cast();
    let size = size_of_val(&info) as libc::c_int;
    // SAFETY: the buffer has that size, and any bytes are a valid proc_taskinfo.
    unsafe {
        let filled = libc::proc_pidinfo(process.as_raw(), libc::PROC_PIDTASKINFO, 0, buffer, size);
        (filled == size).then(|| info.assume_init())
    }
}

/// The kernel gives CPU times in ticks of the timebase.
fn from_ticks(ticks: u64) -> Option<std::time::Duration> {
    std::time::Duration::try_from_secs_f64(ticks as f64 / bsd::number(c"hw.tbfrequency")? as f64)
        .ok()
}

pub fn reaped_cpu_time(process: Pid) -> Option<std::time::Duration> {
    let mut info = std::mem::MaybeUninit::<libc::rusage_info_v2>::zeroed();
    // SAFETY: the buffer is of the version that is asked for, and any bytes are valid in it.
    let info = unsafe {
        let status =
            libc::proc_pid_rusage(process.as_raw(), libc::RUSAGE_INFO_V2, info.as_mut_ptr().cast());
        (status == 0).then(|| info.assume_init())
    }?;
    from_ticks(info.ri_child_user_time + info.ri_child_system_time)
}

pub fn children_of(parent: Pid) -> Vec<Pid> {
    let mut ids: Vec<libc::pid_t> = vec![0; 16_384];
    let size = size_of_val(&ids[..]) as libc::c_int;
    // SAFETY: the buffer has that size.
    unsafe { libc::proc_listchildpids(parent.as_raw(), ids.as_mut_ptr().cast(), size) };
    ids.into_iter().take_while(|&id| id > 0).map(Pid::from_raw).collect()
}

/// macOS names no place where a thread sleeps.
pub fn thread_states(_process: Pid) -> Vec<crate::process::ThreadState> {
    Vec::new()
}

pub fn process_usage(process: Pid) -> Option<Usage> {
    let info = task_info(process)?;
    let cpu = from_ticks(info.pti_total_user + info.pti_total_system)?;
    Some(Usage {
        cpu,
        switches: Switches { total: info.pti_csw.try_into().ok()?, voluntary: None },
    })
}

pub fn thread_count() -> Option<usize> {
    task_info(Pid::this())?.pti_threadnum.try_into().ok()
}

/// launchd reaps them.
pub fn adopt_orphans() {}

/// macOS keeps no such count.
pub fn system_switches() -> Option<u64> {
    None
}
