//! The kernel's own accounts. Reading them needs no privilege, and they are
//! kept anyway, so they do not slow what they count.

use std::cell::Cell;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::cpu::CpuSet;
use crate::{NameCall, Result, clock, os};

/// Whether switches are counted for each thread. macOS counts them by process.
pub fn switches_are_per_thread() -> bool {
    !os::is_like_macos()
}

/// Context switches so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Switches {
    pub total: u64,
    /// Those made in order to sleep. macOS cannot tell: it files `kevent`,
    /// `poll` and `sem_wait` as involuntary.
    pub voluntary: Option<u64>,
}

crate::plain!(Switches { total, voluntary });

impl Switches {
    /// Those of the calling thread, or where that is not kept, of its process.
    #[inline]
    pub fn now() -> Result<Self> {
        let thread = os::THREAD_USAGE.filter(|_| switches_are_per_thread());
        let usage = getrusage(thread.unwrap_or(UsageWho::RUSAGE_SELF)).in_call("getrusage")?;
        let voluntary = usage.voluntary_context_switches() as u64;
        Ok(Self {
            total: voluntary + usage.involuntary_context_switches() as u64,
            voluntary: thread.map(|_| voluntary),
        })
    }

    pub fn since(self, earlier: Self) -> Self {
        let voluntary = self.voluntary.zip(earlier.voluntary);
        Self {
            total: self.total.saturating_sub(earlier.total),
            voluntary: voluntary.map(|(now, then)| now.saturating_sub(then)),
        }
    }
}

/// What a thread has spent on waiting for the kernel to free something, which is no part of an op.
#[derive(Clone, Copy, Default)]
struct Stalls {
    time: Duration,
    cpu: Duration,
    sleeps: u64,
}

thread_local! {
    static STALLS: Cell<Stalls> = Cell::default();
}

/// Sleeps, and books that as a stall, with the vain attempt that began at `since`.
#[cfg(target_os = "linux")]
pub(crate) fn stall(since: clock::Timestamp, sleep: Duration) -> Result<()> {
    let attempt = clock::now() - since;
    let cpu_before = clock::thread_cpu_time()?;
    std::thread::sleep(sleep);
    let cpu = attempt + (clock::thread_cpu_time()? - cpu_before);
    let stalls = STALLS.get();
    let time = stalls.time + (clock::now() - since);
    STALLS.set(Stalls { time, cpu: stalls.cpu + cpu, sleeps: stalls.sleeps + 1 });
    Ok(())
}

/// How long the calling thread has stalled so far.
#[inline]
pub fn stalled_time() -> Duration {
    STALLS.get().time
}

/// What the calling thread has used so far, without its stalls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cpu: Duration,
    pub switches: Switches,
}

crate::plain!(Usage { cpu, switches });

impl Usage {
    /// That of all the threads of another process.
    pub fn of(process: nix::unistd::Pid) -> Option<Self> {
        os::process_usage(process)
    }

    /// That of all the descendants which this process has reaped.
    pub fn of_children() -> Result<Self> {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).in_call("getrusage")?;
        let sleeps = usage.voluntary_context_switches() as u64;
        let micros = (usage.user_time() + usage.system_time()).num_microseconds();
        let switches = Switches {
            total: sleeps + usage.involuntary_context_switches() as u64,
            voluntary: switches_are_per_thread().then_some(sleeps),
        };
        Ok(Self { cpu: Duration::from_micros(micros as u64), switches })
    }

    pub fn now() -> Result<Self> {
        let Stalls { cpu, sleeps, .. } = STALLS.get();
        Ok(Self {
            switches: Switches::now()?.since(Switches { total: sleeps, voluntary: Some(sleeps) }),
            cpu: clock::thread_cpu_time()?.saturating_sub(cpu),
        })
    }
}

/// That of another process. It is quicker to read than its [`Usage`].
pub fn cpu_time_of(process: nix::unistd::Pid) -> Option<Duration> {
    #[cfg(target_os = "linux")]
    return Some(nix::time::clock_getcpuclockid(process).ok()?.now().ok()?.into());
    #[cfg(not(target_os = "linux"))]
    return Some(Usage::of(process)?.cpu);
}

/// The CPU time of the descendants that another process has reaped. Linux gives it in clock ticks.
pub fn reaped_cpu_time(process: nix::unistd::Pid) -> Option<Duration> {
    os::reaped_cpu_time(process)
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
