//! Keeps the accounts of processes that are not ours, from outside.

use std::time::SystemTime;

use nix::unistd::Pid;
use platform::clock::{self, Timestamp};
use platform::counters::{Counters, Instrument};
use platform::cpu::CpuSet;
use platform::scheduling::Queueing;
use platform::usage::{Switches, Usage};
use platform::{Error, Result, limits, process};

use super::accounts::{Account, MachineAccount, PhaseAccount};
use super::{Role, Totals};

/// One thread. The first of a process also has the usage of them all.
struct Subject {
    role: Role,
    thread: Pid,
    process: Option<Pid>,
    counters: Option<Counters>,
    account: PhaseAccount,
}

pub struct Observer {
    subjects: Vec<Subject>,
    instrument: Option<Instrument>,
    cpus: CpuSet,
    /// Halfway through each reading.
    span: [Timestamp; 2],
    /// The same by the clock that other programs log.
    pub wall_span: [SystemTime; 2],
}

impl Observer {
    pub fn begin(
        processes: &[(Role, Pid)],
        instrument: Option<Instrument>,
        cpus: CpuSet,
    ) -> Result<Self> {
        limits::need_descriptors(0)?;
        let mut subjects = Vec::new();
        for &(role, process) in processes {
            let others =
                process::threads_of(process).into_iter().filter(|&thread| thread != process);
            subjects.extend(std::iter::once(process).chain(others).map(|thread| Subject {
                role,
                thread,
                process: (thread == process).then_some(process),
                counters: instrument.map(|instrument| Counters::open(instrument, Some(thread))),
                account: PhaseAccount::default(),
            }));
        }
        let span = Default::default();
        let wall_span = [SystemTime::UNIX_EPOCH; 2];
        let mut observer = Self { subjects, instrument, cpus, span, wall_span };
        observer.read_queueing(0);
        observer.read(0, |counters, _| counters.start())?;
        Ok(observer)
    }

    pub fn end(mut self) -> Result<Self> {
        self.read(1, |counters, account| {
            (account.counts, account.calls) = (Some(counters.stop(0)), counters.calls())
        })?;
        self.read_queueing(1);
        Ok(self)
    }

    fn read_queueing(&mut self, edge: usize) {
        for Subject { thread, account, .. } in &mut self.subjects {
            account.queueing[edge] = Queueing::of(*thread);
        }
    }

    fn read(&mut self, edge: usize, count: fn(&mut Counters, &mut PhaseAccount)) -> Result<()> {
        let began = clock::now();
        let wall = SystemTime::now();
        for Subject { process, counters, account, .. } in &mut self.subjects {
            for counters in counters.iter_mut() {
                count(counters, account);
            }
            let nothing =
                Usage { switches: Switches { total: 0, voluntary: Some(0) }, ..Usage::default() };
            let usage = process.map_or(Some(nothing), Usage::of);
            account.usage[edge] = usage.ok_or_else(|| {
                Error::Failed("a process has ended, or its accounts cannot be read".into())
            })?;
        }
        let half = (clock::now() - began) / 2;
        self.span[edge] = began + half;
        self.wall_span[edge] = wall + half;
        self.subjects[0].account.machine[edge] =
            MachineAccount::now(self.subjects.len(), self.instrument, &self.cpus);
        Ok(())
    }

    /// `ops` is how many ended within the span.
    pub fn totals(self, ops: u64, workers: usize) -> Totals {
        let account = |subject: &Subject| {
            let thread = (self.instrument == Some(Instrument::Profiler))
                .then_some(subject.thread.as_raw() as u32);
            (
                subject.role,
                Account {
                    thread,
                    warm_up_ops: 0,
                    lifetime: None,
                    empty: None,
                    timed: subject.account,
                },
            )
        };
        Totals::of_others(
            self.subjects.iter().map(account).collect(),
            ops,
            self.span,
            workers,
            self.cpus,
        )
    }
}
