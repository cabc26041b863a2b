//! Linux.

#[cfg(feature = "program")]
mod counters;
mod futex;
#[cfg(feature = "program")]
mod hypervisor;
mod init;
#[cfg(feature = "program")]
mod machine;
#[cfg(feature = "program")]
mod recording;
#[cfg(feature = "program")]
mod ring_buffer;
#[cfg(feature = "program")]
mod settings;
mod stat;
mod task;
mod text;
#[cfg(feature = "program")]
mod tracefs;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

#[cfg(feature = "program")]
pub use counters::{Counters, TaskClock, call_name, prepare_counters};
pub use futex::Futex;
pub use init::become_init;
pub use libc::{GETPID, SEM_UNDO};
#[cfg(feature = "program")]
pub use machine::fill_record;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::resource::UsageWho;
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::Pid;
#[cfg(feature = "program")]
pub use recording::{Recording, name_as_load};
pub use stat::{cpu_times, system_switches};
pub use task::{children_of, process_usage, reaped_cpu_time, thread_states, threads_of};

use super::mask;
use crate::cpu::CpuSet;
use crate::{NameCall, Result, retry_eintr};

pub const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;
pub const THREAD_USAGE: Option<UsageWho> = Some(UsageWho::RUSAGE_THREAD);
pub const PROCESS_LIMITS: &str = "ulimit -u or the cgroup's pids.max";
pub const FILE_LIMIT: &str = "the sysctl fs.file-max";
pub const NAMED_SEMAPHORE_REMEDY: &str = "a writable /dev/shm";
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

/// It reaches the first thread alone.
pub fn pin_process(process: Pid, cpus: &CpuSet) -> Result<()> {
    set_affinity(process.as_raw(), cpus)
}

/// The hard limit is the only one.
pub fn most_descriptors() -> Option<libc::rlim_t> {
    None
}

/// The signal comes when the *thread* that forked us ends.
pub fn signal_on_parent_death(signal: Signal) -> nix::Result<()> {
    prctl::set_pdeathsig(signal)
}

/// Tells when a process has ended.
pub struct ExitWatch(OwnedFd);

impl ExitWatch {
    pub fn new(process: Pid) -> Result<Self> {
        // SAFETY: the call takes no pointer.
        let made = unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) };
        let descriptor = Errno::result(made).in_call("pidfd_open")?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor as libc::c_int) }))
    }

    pub fn wait(&self) {
        let mut ended = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        let _ = retry_eintr(|| poll(&mut ended, PollTimeout::NONE));
    }
}

/// The directory has a link from each thread, besides the usual two.
pub fn thread_count() -> Option<usize> {
    (fs::metadata("/proc/self/task").ok()?.nlink() as usize).checked_sub(2)
}

/// The words that the kernel was given to start this process.
pub fn exec_arguments() -> Vec<OsString> {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word).into()).collect()
}

#[cfg(feature = "program")]
pub fn isolated_cpus() -> CpuSet {
    crate::topology::isolated_in_sysfs("/sys".as_ref())
}

/// Makes this process reap its orphaned descendants, which a container's init may never do.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}
