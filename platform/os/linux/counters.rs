//! perf_event_open(2), for the calling thread.

use std::sync::OnceLock;
use std::{fs, io};

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use perf_event::events::Hardware;
use perf_event::{Builder, Counter};
use strum::{EnumCount, VariantArray};

use crate::clock;
use crate::counters::{Counts, Event, Uncounted, scale};

const PERF_TYPE_TRACEPOINT: u32 = 2;
const TRACEFS: &str = "/sys/kernel/tracing";

static SYSCALL_TRACEPOINT: OnceLock<u64> = OnceLock::new();

fn read_tracepoint(tracefs: &str) -> Option<u64> {
    let id = fs::read_to_string(format!("{tracefs}/events/raw_syscalls/sys_enter/id"));
    id.ok()?.trim().parse().ok()
}

/// Mounts tracefs where only this process sees it.
fn mount_privately() -> nix::Result<()> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    mount(Some("tracefs"), TRACEFS, Some("tracefs"), MsFlags::empty(), NONE)
}

/// Finds the tracepoint. Call it while the process has one thread.
pub fn prepare_counters() {
    let id = read_tracepoint(TRACEFS)
        .or_else(|| read_tracepoint("/sys/kernel/debug/tracing"))
        .or_else(|| mount_privately().ok().and_then(|()| read_tracepoint(TRACEFS)));
    if let Some(id) = id {
        SYSCALL_TRACEPOINT.get_or_init(|| id);
    }
}

fn explain(error: io::Error) -> Uncounted {
    match Errno::from_raw(error.raw_os_error().unwrap_or(0)) {
        Errno::EACCES | Errno::EPERM => Uncounted::Forbidden,
        Errno::ENOENT | Errno::ENODEV | Errno::EOPNOTSUPP => Uncounted::NoHardware,
        errno => Uncounted::Failed(errno),
    }
}

fn open(event: Event) -> Result<Counter, Uncounted> {
    let (hardware, user, kernel) = match event {
        Event::CyclesUser => (Some(Hardware::CPU_CYCLES), true, false),
        Event::CyclesKernel => (Some(Hardware::CPU_CYCLES), false, true),
        Event::InstructionsUser => (Some(Hardware::INSTRUCTIONS), true, false),
        Event::InstructionsKernel => (Some(Hardware::INSTRUCTIONS), false, true),
        Event::CacheMisses => (Some(Hardware::CACHE_MISSES), true, true),
        Event::Syscalls => (None, true, true),
    };
    let mut builder = Builder::new();
    match hardware {
        Some(hardware) => builder = builder.kind(hardware),
        None => {
            builder.attrs_mut().type_ = PERF_TYPE_TRACEPOINT;
            builder.attrs_mut().config =
                *SYSCALL_TRACEPOINT.get().ok_or(Uncounted::NoTracepoint)?;
        }
    }
    builder.exclude_user(!user).exclude_kernel(!kernel);
    builder.build().map_err(explain)
}

/// The system calls that measuring makes, which are not the op's.
#[derive(Default)]
struct Overhead {
    stopping: u64,
    /// 0 through the vDSO; 1 with a clock source such as hpet.
    per_clock_read: u64,
}

impl Overhead {
    fn measure(syscalls: &mut Counter) -> io::Result<Self> {
        let mut count = |work: fn()| {
            syscalls.enable()?;
            work();
            syscalls.disable()?;
            let count = syscalls.read()?;
            syscalls.reset().map(|()| count)
        };
        let stopping = count(|| ())?;
        let with_clock = count(|| _ = clock::now())?;
        Ok(Self { stopping, per_clock_read: with_clock.saturating_sub(stopping) })
    }
}

pub struct Counters {
    counters: [Result<Counter, Uncounted>; Event::COUNT],
    overhead: Overhead,
}

impl Counters {
    pub fn open() -> Self {
        let mut counters: [_; Event::COUNT] = std::array::from_fn(|n| open(Event::VARIANTS[n]));
        let syscalls = &mut counters[Event::Syscalls as usize];
        let mut overhead = Overhead::default();
        match syscalls.as_mut().map(Overhead::measure) {
            // A counter that misses the very call that stops it would report 0 for anything.
            Ok(Ok(Overhead { stopping: 0, .. })) => *syscalls = Err(Uncounted::NoTracepoint),
            Ok(Ok(measured)) => overhead = measured,
            Ok(Err(error)) => *syscalls = Err(explain(error)),
            Err(_) => {}
        }
        Self { counters, overhead }
    }

    pub fn start(&mut self) {
        self.counters.iter_mut().for_each(|counter| switch(counter, Counter::enable));
    }

    /// `clock_reads` is how often the caller has read the clock since `start`.
    pub fn stop(&mut self, clock_reads: u64) -> Counts {
        self.counters.iter_mut().rev().for_each(|counter| switch(counter, Counter::disable));
        let mut counts = self.counters.each_mut().map(|counter| {
            let read =
                counter.as_mut().map_err(|why| *why)?.read_count_and_time().map_err(explain)?;
            scale(read.count, read.time_enabled, read.time_running)
        });
        if let Ok(syscalls) = &mut counts[Event::Syscalls as usize] {
            let own = self.overhead.stopping + self.overhead.per_clock_read * clock_reads;
            *syscalls = (*syscalls - own as f64).max(0.0);
        }
        counts
    }
}

fn switch(counter: &mut Result<Counter, Uncounted>, call: fn(&mut Counter) -> io::Result<()>) {
    if let Ok(Err(error)) = counter.as_mut().map(call) {
        *counter = Err(explain(error));
    }
}
