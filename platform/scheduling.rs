//! What the scheduler has done, from Linux's `/proc` and `/sys`. Elsewhere nothing is known.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use nix::unistd::Pid;

use crate::cpu::{CpuId, CpuSet};

/// The kernel's own limit.
const MOST_IDLE_STATES: usize = 10;
const CPUS: &str = "/sys/devices/system/cpu";

/// The id under which `perf` knows the calling thread.
pub fn this_thread() -> Option<u32> {
    fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()
}

/// One thread's totals so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Queueing {
    pub migrations: Option<u64>,
    /// Ready to run, and waiting for a CPU.
    pub runnable_ns: Option<u64>,
}

crate::plain!(Queueing { migrations, runnable_ns });

impl Queueing {
    pub fn now() -> Self {
        Self::read("/proc/thread-self")
    }

    pub fn of(thread: Pid) -> Self {
        Self::read(&format!("/proc/{thread}/task/{thread}"))
    }

    fn read(task: &str) -> Self {
        // These files tell no size, and a buffer that has to grow costs each trial many calls.
        let read = |file| {
            let mut text = String::with_capacity(4096);
            let _ = File::open(format!("{task}/{file}"))
                .and_then(|file| file.take(u64::MAX).read_to_string(&mut text));
            text
        };
        Self::parse(&read("sched"), &read("schedstat"))
    }

    fn parse(sched: &str, schedstat: &str) -> Self {
        let migrations = sched.lines().find_map(|line| {
            line.strip_prefix("se.nr_migrations")?.rsplit(' ').next()?.parse().ok()
        });
        let numbers: Vec<u64> = schedstat.split_whitespace().flat_map(str::parse).collect();
        // A kernel that keeps no such account says that the thread has never run.
        let runnable_ns =
            if let [_, runnable, (1..)] = numbers[..] { Some(runnable) } else { None };
        Self { migrations, runnable_ns }
    }
}

/// The totals of some CPUs so far. On a large machine they take milliseconds to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuActivity {
    pub rescheduling_interrupts: Option<u64>,
    pub call_interrupts: Option<u64>,
    /// In the order of [`idle_state_name`].
    pub idle_ns: [Option<u64>; MOST_IDLE_STATES],
}

crate::plain!(CpuActivity { rescheduling_interrupts, call_interrupts, idle_ns });

impl CpuActivity {
    pub fn now(cpus: &CpuSet) -> Self {
        Self::read(&fs::read_to_string("/proc/interrupts").unwrap_or_default(), CPUS.as_ref(), cpus)
    }

    fn read(interrupts: &str, sysfs: &Path, cpus: &CpuSet) -> Self {
        let microseconds = |cpu, state| idle_state(sysfs, cpu, state, "time")?.parse::<u64>().ok();
        Self {
            rescheduling_interrupts: count_interrupts(interrupts, "Rescheduling interrupts", cpus),
            call_interrupts: count_interrupts(interrupts, "Function call interrupts", cpus),
            idle_ns: std::array::from_fn(|state| {
                cpus.iter().map(|cpu| Some(1000 * microseconds(cpu, state)?)).sum()
            }),
        }
    }
}

pub fn idle_state_name(cpu: CpuId, state: usize) -> Option<String> {
    idle_state(CPUS.as_ref(), cpu, state, "name")
}

fn idle_state(sysfs: &Path, cpu: CpuId, state: usize, file: &str) -> Option<String> {
    let path = sysfs.join(format!("cpu{}/cpuidle/state{state}/{file}", cpu.0));
    Some(fs::read_to_string(path).ok()?.trim().into())
}

/// The table has a column for each CPU that is online, and its rows end in a description.
fn count_interrupts(table: &str, description: &str, cpus: &CpuSet) -> Option<u64> {
    let columns = table.lines().next()?.split_whitespace();
    let row = table.lines().find(|row| row.trim_end().ends_with(description))?;
    let is_wanted = |column: &str| {
        column.trim_start_matches("CPU").parse().is_ok_and(|id| cpus.contains(CpuId(id)))
    };
    let cells = columns.zip(row.split_whitespace().skip(1)).filter(|(column, _)| is_wanted(column));
    let counts: Vec<u64> = cells.flat_map(|(_, count)| count.parse()).collect();
    (counts.len() == cpus.len()).then(|| counts.iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_that_are_not_kept_are_absent_and_not_zero() {
        let kept =
            Queueing::parse("a (1, #threads: 1)\nse.nr_migrations   :   7\n", "633909 177421 2\n");
        assert_eq!([kept.migrations, kept.runnable_ns], [Some(7), Some(177_421)]);
        let untold = Queueing::parse("", "0 0 0\n");
        assert_eq!([untold.migrations, untold.runnable_ns], [None; 2]);
    }

    #[test]
    fn only_the_chosen_cpus_count_on_x86_and_on_arm64() {
        let table = "   CPU0 CPU2 CPU3\n RES: 1 20 300  Rescheduling interrupts\nIPI1: 4 50 600  Function call interrupts\n";
        let sysfs = tempfile::tempdir().unwrap();
        for (cpu, time) in [(0, "9"), (2, "2\n"), (3, "3\n")] {
            let state = sysfs.path().join(format!("cpu{cpu}/cpuidle/state0"));
            fs::create_dir_all(&state).and(fs::write(state.join("time"), time)).unwrap();
        }
        let found = CpuActivity::read(table, sysfs.path(), &"2-3".parse().unwrap());
        assert_eq!([found.rescheduling_interrupts, found.call_interrupts], [Some(320), Some(650)]);
        assert_eq!(found.idle_ns[..2], [Some(5000), None]);
        assert_eq!(
            CpuActivity::read(table, sysfs.path(), &"0-1".parse().unwrap()).call_interrupts,
            None
        );
    }
}
