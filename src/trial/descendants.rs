//! Keeps the accounts of programs that run to their end, with all their descendants. One run is one op.

use std::time::Duration;

use nix::unistd::Pid;
use platform::Result;
use platform::clock::{self, Timestamp};
use platform::counters::{Counters, Instrument};
use platform::cpu::CpuSet;
use platform::usage::Usage;

use super::accounts::{Account, MachineAccount, PhaseAccount};
use super::{Role, Totals};
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, TimedPart};

pub struct Descendants {
    instrument: Option<Instrument>,
    cpus: CpuSet,
    began: Timestamp,
    /// Of the runs alone.
    elapsed: Duration,
    runs: Vec<(Pid, PhaseAccount)>,
}

impl Descendants {
    pub fn new(instrument: Option<Instrument>, cpus: CpuSet) -> Self {
        Self { instrument, cpus, began: clock::now(), elapsed: Duration::ZERO, runs: Vec::new() }
    }

    /// Whether the trial has had enough runs. Counts need only one.
    pub fn have_run_for(&self, duration: Duration) -> bool {
        let is_counted =
            self.instrument.is_some_and(|instrument| instrument != Instrument::Profiler);
        !self.runs.is_empty() && (is_counted || clock::now() - self.began >= duration)
    }

    /// `run` must reap all that it starts. It gives the first process, and the time that this took.
    pub fn account_for(&mut self, run: impl FnOnce() -> Result<(Pid, Duration)>) -> Result<()> {
        let mut account = PhaseAccount::default();
        let mut counters = self.instrument.map(Counters::of_programs);
        account.machine[0] = MachineAccount::now(1, self.instrument, &self.cpus);
        account.usage[0] = Usage::of_children()?;
        let (process, taken) = run()?;
        account.usage[1] = Usage::of_children()?;
        account.machine[1] = MachineAccount::now(1, self.instrument, &self.cpus);
        account.counts = counters.as_mut().map(|counters| counters.stop(0));
        self.elapsed += taken;
        self.runs.push((process, account));
        Ok(())
    }

    pub fn measurement(self) -> Measurement {
        let accounts =
            self.runs.iter().map(|&(_, account)| (Role::Leader, Account::of_other(None, account)));
        let span = [self.began, self.began + self.elapsed];
        let mut measured =
            Totals::of_others(accounts.collect(), self.runs.len() as f64, span, 1, self.cpus)
                .uncontended();
        // Nobody can be asked these once they have ended.
        measured.workers = None;
        for metric in [Metric::MigrationsPerOp, Metric::RunnableNsPerOp] {
            measured.absent.remove(metric.name());
        }
        if let Some(reason) = measured.absent.get_mut("calls by name") {
            *reason = "the calls of a command are only counted; try: strace -f -c".into();
        }
        if self.instrument == Some(Instrument::Profiler) {
            let threads: Vec<u32> =
                self.runs.iter().map(|(process, _)| process.as_raw() as u32).collect();
            measured.timed_part = Some(TimedPart {
                span_ns: [self.began.0, clock::now().0],
                all_threads: threads.clone(),
                threads,
            });
        }
        measured
    }
}
