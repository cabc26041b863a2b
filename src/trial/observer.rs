//! Keeps the accounts of processes that are not ours, from outside.

use std::time::SystemTime;

use nix::unistd::Pid;
use platform::counters::{Counters, Instrument};
use platform::cpu::CpuSet;
use platform::usage::{self, Usage};
use platform::{Error, Result, limits, process};

use super::totals::{Account, PhaseAccount};
use super::{Role, Totals};

/// One reading of every process.
struct Reading {
    usage: Vec<Usage>,
    system_switches: Option<u64>,
    /// Halfway through it.
    at: SystemTime,
}

pub struct Observer {
    processes: Vec<(Role, Pid)>,
    /// For each process, those of its threads.
    counters: Vec<Vec<Counters>>,
    first: Reading,
}

/// What was used between two moments.
pub struct Observation {
    pub span: [SystemTime; 2],
    accounts: Vec<(Role, Account)>,
}

fn read(processes: &[(Role, Pid)], mut also: impl FnMut(usize)) -> Result<Reading> {
    let began = SystemTime::now();
    let one = |(index, &(_, process))| {
        also(index);
        Usage::of(process).ok_or_else(|| {
            Error::Failed("a process has ended, or its accounts cannot be read".into())
        })
    };
    let usage = processes.iter().enumerate().map(one).collect::<Result<_>>()?;
    let at = began + began.elapsed().unwrap_or_default() / 2;
    Ok(Reading { usage, system_switches: usage::system_switches(), at })
}

impl Observer {
    pub fn begin(processes: Vec<(Role, Pid)>, instrument: Option<Instrument>) -> Result<Self> {
        limits::need_descriptors(0)?;
        let open = |&(_, process): &(Role, Pid)| {
            let threads = instrument.map(|_| process::threads_of(process)).unwrap_or_default();
            threads
                .into_iter()
                .filter_map(|thread| Some(Counters::open(instrument?, Some(thread))))
                .collect()
        };
        let mut counters: Vec<Vec<Counters>> = processes.iter().map(open).collect();
        let first = read(&processes, |index| counters[index].iter_mut().for_each(Counters::start))?;
        Ok(Self { processes, counters, first })
    }

    pub fn end(mut self) -> Result<Observation> {
        let mut counts = Vec::new();
        let last =
            read(&self.processes, |index| {
                let each = self.counters[index].iter_mut().map(|counters| counters.stop(0));
                counts.push(each.reduce(|sum, more| {
                    std::array::from_fn(|event| Ok(sum[event]? + more[event]?))
                }));
            })?;
        let account = |(index, &(role, _))| {
            let timed = PhaseAccount {
                usage: [self.first.usage[index], last.usage[index]],
                system_switches: [self.first.system_switches, last.system_switches],
                counts: counts[index],
                ..PhaseAccount::default()
            };
            (role, Account { warm_up_ops: 0, empty: None, timed })
        };
        Ok(Observation {
            span: [self.first.at, last.at],
            accounts: self.processes.iter().enumerate().map(account).collect(),
        })
    }
}

impl Observation {
    /// `ops` is how many ended within the span.
    pub fn totals(self, ops: u64, workers: usize, cpus: CpuSet) -> Totals {
        let elapsed = self.span[1].duration_since(self.span[0]).unwrap_or_default();
        Totals::of_others(self.accounts, ops, elapsed, workers, cpus)
    }
}
