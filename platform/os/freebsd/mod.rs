//! FreeBSD.

mod futex;
#[cfg(feature = "program")]
mod machine;
pub mod sem;

use std::ffi::{c_int, c_long};
use std::ptr::null_mut;
use std::time::Duration;

pub use futex::Futex;
use libc::{CPU_LEVEL_WHICH, CPU_WHICH_TID};
#[cfg(feature = "program")]
pub use machine::fill_record;
use nix::errno::Errno;
use nix::sys::resource::UsageWho;
use nix::sys::signal::Signal;
use nix::time::ClockId;
use nix::unistd::Pid;

use super::{bsd, mask};
use crate::Result;
use crate::cpu::CpuSet;
use crate::process::{Activity, ThreadState};
use crate::usage::{CpuTimes, Switches, Usage};

pub const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;
pub const THREAD_USAGE: Option<UsageWho> = Some(UsageWho::RUSAGE_THREAD);
pub const PROCESS_LIMITS: &str =
    "ulimit -u, or the sysctls kern.maxprocperuid and kern.threads.max_threads_per_proc";
pub const FILE_LIMIT: &str = "the sysctl kern.maxfiles";
pub const NAMED_SEMAPHORE_REMEDY: &str = "a writable /tmp";
pub const SEMAPHORE_LIMITS: &str = "kern.ipc.semmni, semmns and semmsl in /boot/loader.conf";

/// From `<sys/sem.h>`; libc lacks them.
pub const GETPID: c_int = 4;
pub const SEM_UNDO: c_int = 0o10000;

const THIS_THREAD: libc::id_t = -1;

pub fn affinity() -> Result<CpuSet> {
    // SAFETY: the size is that of the mask.
    mask::read(|mask| unsafe {
        let size = size_of_val(mask);
        let mask = mask.as_mut_ptr().cast();
        libc::cpuset_getaffinity(CPU_LEVEL_WHICH, CPU_WHICH_TID, THIS_THREAD, size, mask)
    })
}

/// Thread 0 is the caller.
pub fn set_affinity(thread: libc::pid_t, cpus: &CpuSet) -> Result<()> {
    confine(CPU_WHICH_TID, if thread == 0 { THIS_THREAD } else { thread.into() }, cpus)
}

pub fn pin_process(process: Pid, cpus: &CpuSet) -> Result<()> {
    confine(libc::CPU_WHICH_PID, process.as_raw().into(), cpus)
}

fn confine(which: libc::cpuwhich_t, id: libc::id_t, cpus: &CpuSet) -> Result<()> {
    // SAFETY: the size is that of the mask.
    mask::write(cpus, |mask| unsafe {
        libc::cpuset_setaffinity(
            CPU_LEVEL_WHICH,
            which,
            id,
            size_of_val(mask),
            mask.as_ptr().cast(),
        )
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

fn process_info(process: Pid) -> Option<libc::kinfo_proc> {
    let name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, process.as_raw()];
    let mut info = std::mem::MaybeUninit::<libc::kinfo_proc>::zeroed();
    let buffer = info.as_mut_ptr().cast();
    let mut size = size_of_val(&info);
    // SAFETY: the buffer has that size, and any bytes are a valid kinfo_proc.
    unsafe {
        let status = libc::sysctl(name.as_ptr(), 4, buffer, &mut size, null_mut(), 0);
        (status == 0).then(|| info.assume_init())
    }
}

/// The first thread comes first. The kernel lists the youngest first, and as many as there is room for.
pub fn thread_states(process: Pid) -> Vec<ThreadState> {
    let which = libc::KERN_PROC_PID | libc::KERN_PROC_INC_THREAD;
    let name = [libc::CTL_KERN, libc::KERN_PROC, which, process.as_raw()];
    let room = process_info(process).map_or(0, |info| info.ki_numthreads as usize);
    let mut threads = Vec::<libc::kinfo_proc>::with_capacity(room);
    let mut size = room * size_of::<libc::kinfo_proc>();
    // SAFETY: the buffer has that size, and the kernel tells how much of it it has filled.
    unsafe {
        let buffer = threads.as_mut_ptr().cast();
        if libc::sysctl(name.as_ptr(), 4, buffer, &mut size, null_mut(), 0) == 0 {
            threads.set_len(size / size_of::<libc::kinfo_proc>());
        }
    }
    let mut states = Vec::new();
    for thread in threads.iter().rev() {
        let letters = thread.ki_wmesg.iter().take_while(|&&letter| letter != 0);
        let channel: String = letters.map(|&letter| char::from(letter as u8)).collect();
        let activity = match thread.ki_stat {
            libc::SSLEEP if channel == "nanslp" => Activity::Napping,
            libc::SSLEEP => Activity::Asleep,
            libc::SSTOP => Activity::Stopped,
            _ => Activity::Awake,
        };
        states.push(ThreadState {
            activity,
            call: None,
            wait_channel: Some(channel).filter(|name| !name.is_empty()),
            sleeps: thread.ki_rusage.ru_nvcsw as u64,
        });
    }
    states
}

pub fn process_usage(process: Pid) -> Option<Usage> {
    let info = process_info(process)?;
    let sleeps = info.ki_rusage.ru_nvcsw as u64;
    let preemptions = info.ki_rusage.ru_nivcsw as u64;
    let switches = Switches { total: sleeps + preemptions, voluntary: Some(sleeps) };
    Some(Usage { cpu: Duration::from_micros(info.ki_runtime), switches })
}

pub fn reaped_cpu_time(process: Pid) -> Option<Duration> {
    let time = process_info(process)?.ki_childtime;
    Some(Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32))
}

pub fn children_of(parent: Pid) -> Vec<Pid> {
    let table = bsd::bytes(c"kern.proc.proc").unwrap_or_default();
    let mut children = Vec::new();
    for entry in table.chunks_exact(size_of::<libc::kinfo_proc>()) {
        // SAFETY: the entry has that size, and any bytes are a valid kinfo_proc.
        let info = unsafe { entry.as_ptr().cast::<libc::kinfo_proc>().read_unaligned() };
        if info.ki_ppid == parent.as_raw() {
            children.push(Pid::from_raw(info.ki_pid));
        }
    }
    children
}

pub fn thread_count() -> Option<usize> {
    process_info(Pid::this())?.ki_numthreads.try_into().ok()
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
