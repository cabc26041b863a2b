//! perf_event_open(2), for one thread.

use std::path::Path;
use std::sync::OnceLock;
use std::{fs, io};

use nix::errno::Errno;

use nix::unistd::Pid;
use perf_event::events::Hardware;
use perf_event::{Builder, Counter};
use strum::{EnumCount, VariantArray};

use super::ring_buffer::{RingBuffer, bytes_at};
use super::tracefs::{PERF_SAMPLE_RAW, PERF_TYPE_TRACEPOINT, Tracepoint};
use crate::clock;
use crate::counters::{Calls, Counts, Event, Instrument, Share, Uncounted, estimate};

const PERF_TYPE_HARDWARE: u32 = 0;
/// It holds the first 1,600 or so calls.
const LOG_BYTES: usize = 128 << 10;

/// With the place of the call's number.
static SYSCALL_TRACEPOINT: OnceLock<Tracepoint<1>> = OnceLock::new();
static CORE_PMUS: OnceLock<Vec<u64>> = OnceLock::new();

/// Where each type of core has a PMU of its own, a plain hardware event counts on one
/// type alone. These are the values to add to an event, so that each PMU gets one.
fn core_pmus(devices: &Path) -> Vec<u64> {
    let devices = fs::read_dir(devices).into_iter().flatten().flatten().map(|entry| entry.path());
    let number = |pmu: std::path::PathBuf| super::text::read(pmu.join("type"))?.parse().ok();
    let types: Vec<u64> =
        devices.filter(|pmu| pmu.join("cpus").exists()).filter_map(number).collect();
    if types.len() > 1 { types.iter().map(|number| number << 32).collect() } else { vec![0] }
}

pub fn call_name(number: u32) -> String {
    syscalls::Sysno::new(number as usize)
        .map_or_else(|| number.to_string(), |call| call.name().into())
}

/// Finds the PMUs and the tracepoint. Call it while the process has one thread.
pub fn prepare_counters() {
    CORE_PMUS.get_or_init(|| core_pmus("/sys/bus/event_source/devices".as_ref()));
    if let Some(tracepoint) = Tracepoint::find("raw_syscalls/sys_enter", ["id"]) {
        SYSCALL_TRACEPOINT.get_or_init(|| tracepoint);
    }
}

fn explain(error: io::Error) -> Uncounted {
    match Errno::from_raw(error.raw_os_error().unwrap_or(0)) {
        Errno::EACCES | Errno::EPERM => Uncounted::Forbidden,
        Errno::ENOENT | Errno::ENODEV | Errno::EOPNOTSUPP => Uncounted::NoHardware,
        errno => Uncounted::Failed(errno),
    }
}

/// The CPU time of each program that the calling thread starts from now on, and of all its descendants.
pub struct TaskClock(Counter);

impl TaskClock {
    pub fn of_programs() -> Option<Self> {
        let mut builder = Builder::new().kind(perf_event::events::Software::TASK_CLOCK);
        builder.inherit(true).attrs_mut().set_enable_on_exec(1);
        builder.build().ok().map(Self)
    }

    pub fn read(&mut self) -> Option<std::time::Duration> {
        self.0.read().ok().map(std::time::Duration::from_nanos)
    }
}

/// Whose events are counted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Whose {
    Own,
    Thread(Pid),
    /// Those of each program that the calling thread starts, and of its descendants.
    Programs,
}

/// One counter for each PMU that has the event.
fn open(event: Event, whose: Whose) -> Result<Vec<Counter>, Uncounted> {
    let (hardware, user, kernel) = match event {
        Event::CyclesUser => (Some(Hardware::CPU_CYCLES), true, false),
        Event::CyclesKernel => (Some(Hardware::CPU_CYCLES), false, true),
        Event::InstructionsUser => (Some(Hardware::INSTRUCTIONS), true, false),
        Event::InstructionsKernel => (Some(Hardware::INSTRUCTIONS), false, true),
        Event::CacheMisses => (Some(Hardware::CACHE_MISSES), true, true),
        Event::Syscalls => (None, true, true),
    };
    let build = |kind: u32, config: u64| {
        let mut builder = Builder::new();
        if let Whose::Thread(thread) = whose {
            builder = builder.observe_pid(thread.as_raw());
        }
        builder.inherit(whose == Whose::Programs);
        builder.attrs_mut().set_enable_on_exec((whose == Whose::Programs).into());
        builder.attrs_mut().type_ = kind;
        builder.attrs_mut().config = config;
        builder.exclude_user(!user).exclude_kernel(!kernel);
        if kind == PERF_TYPE_TRACEPOINT && whose != Whose::Programs {
            builder.attrs_mut().sample_type = PERF_SAMPLE_RAW;
            builder.attrs_mut().__bindgen_anon_1.sample_period = 1;
        }
        builder.build().map_err(explain)
    };
    match hardware {
        Some(hardware) => {
            let pmus = CORE_PMUS.get().map_or(&[0][..], Vec::as_slice);
            pmus.iter().map(|pmu| build(PERF_TYPE_HARDWARE, pmu | hardware as u64)).collect()
        }
        None => {
            let tracepoint = SYSCALL_TRACEPOINT.get().ok_or(Uncounted::NoTracepoint)?;
            Ok(vec![build(PERF_TYPE_TRACEPOINT, tracepoint.id)?])
        }
    }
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

/// One event's counters, each with its reading at the start.
struct Counting(Vec<(Counter, Share)>);

fn read(counter: &mut Counter) -> io::Result<Share> {
    let read = counter.read_count_and_time()?;
    Ok(Share { count: read.count, enabled_ns: read.time_enabled, running_ns: read.time_running })
}

pub struct Counters {
    events: [Result<Counting, Uncounted>; Event::COUNT],
    overhead: Overhead,
    log: Option<RingBuffer>,
    calls: Option<Calls>,
}

impl Counters {
    /// Opens the instrument's events, for the calling thread or for another.
    pub fn open(instrument: Instrument, thread: Option<Pid>) -> Self {
        Self::of(instrument, thread.map_or(Whose::Own, Whose::Thread))
    }

    /// For the programs that the calling thread starts from now on. They need no `start`, and have no log of calls.
    pub fn of_programs(instrument: Instrument) -> Self {
        Self::of(instrument, Whose::Programs)
    }

    fn of(instrument: Instrument, whose: Whose) -> Self {
        let mut overhead = Overhead::default();
        let events: [_; Event::COUNT] = std::array::from_fn(|index| {
            let event = Event::VARIANTS[index];
            if event.instrument() != instrument {
                return Err(Uncounted::OtherInstrument);
            }
            let mut counters = open(event, whose)?;
            if event == Event::Syscalls && whose == Whose::Own {
                overhead = Overhead::measure(&mut counters[0]).map_err(explain)?;
                // A counter that misses the very call that stops it would report 0 for anything.
                if overhead.stopping == 0 {
                    return Err(Uncounted::NoTracepoint);
                }
            }
            Ok(Counting(counters.into_iter().map(|counter| (counter, Share::default())).collect()))
        });
        let syscalls = events[Event::Syscalls as usize].as_ref().ok();
        let log = syscalls.and_then(|counting| RingBuffer::of(&counting.0[0].0, LOG_BYTES));
        Self { events, overhead, log, calls: None }
    }

    /// The system calls up to the last `stop`: their count, in the proportions of the log.
    pub fn calls(&self) -> Option<Calls> {
        self.calls
    }

    fn share_out(&mut self, total: f64) -> Option<Calls> {
        // A sample is the length of the tracepoint's data, and then that.
        let offset = size_of::<u32>() + SYSCALL_TRACEPOINT.get()?.offsets[0];
        let mut numbers = Vec::new();
        self.log
            .as_mut()?
            .drain(|sample| numbers.push(usize::from_ne_bytes(bytes_at(sample, offset)) as u32));
        if self.overhead.stopping > 0 {
            numbers.retain(|&number| {
                ![libc::SYS_ioctl, libc::SYS_clock_gettime].contains(&number.into())
            });
        }
        let weight = total / numbers.len() as f64;
        let mut calls = Calls::default();
        calls.are_scaled = weight > 1.01;
        for number in numbers {
            calls.add(number, weight);
        }
        Some(calls)
    }

    fn for_each(&mut self, act: fn(&mut (Counter, Share)) -> io::Result<()>) {
        for event in &mut self.events {
            if let Ok(Err(error)) = event.as_mut().map(|event| event.0.iter_mut().try_for_each(act))
            {
                *event = Err(explain(error));
            }
        }
    }

    pub fn start(&mut self) {
        self.for_each(|(counter, start)| read(counter).map(|now| *start = now));
        self.for_each(|(counter, _)| counter.enable());
    }

    /// `clock_reads` is how often the caller has read the clock since `start`.
    pub fn stop(&mut self, clock_reads: u64) -> Counts {
        self.for_each(|(counter, _)| counter.disable());
        let mut counts = self.events.each_mut().map(|event| {
            let counters = event.as_mut().map_err(|why| *why)?.0.iter_mut();
            let shares = counters.map(|(counter, start)| Ok(read(counter)?.since(*start)));
            estimate(&shares.collect::<io::Result<Vec<_>>>().map_err(explain)?)
        });
        if let Ok(syscalls) = &mut counts[Event::Syscalls as usize] {
            let own = self.overhead.stopping + self.overhead.per_clock_read * clock_reads;
            *syscalls = (*syscalls - own as f64).max(0.0);
            self.calls = self.share_out(*syscalls);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_of_core_gets_an_event_of_its_own() {
        let devices = tempfile::tempdir().unwrap();
        let add = |name: &str, number: &str, cpus: Option<&str>| {
            let pmu = devices.path().join(name);
            fs::create_dir(&pmu).and(fs::write(pmu.join("type"), number)).unwrap();
            if let Some(cpus) = cpus {
                fs::write(pmu.join("cpus"), cpus).unwrap();
            }
            core_pmus(devices.path()).into_iter().collect::<std::collections::BTreeSet<_>>()
        };
        add("software", "1\n", None);
        assert_eq!(add("cpu_core", "4\n", Some("0-7\n")), [0].into());
        assert_eq!(add("cpu_atom", "10\n", Some("8-15\n")), [4 << 32, 10 << 32].into());
    }
}
