//! Keeps the accounts of running processes that are not ours, from outside.
//!
//! Some may begin or end in between, as parallel workers do. The CPU time of one that has ended
//! passes to its parent, where it is read. Its other figures are lost.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, SystemTime};

use nix::unistd::Pid;
use platform::clock::{self, Timestamp};
use platform::counters::{Counters, Instrument};
use platform::cpu::CpuSet;
use platform::marker::{BEGIN, END, mark};
use platform::memory::{self, Memory};
use platform::scheduling::Queueing;
use platform::usage::{self, Switches, Usage};
use platform::{Error, Result, limits, process};

use super::accounts::{Account, MachineAccount, PhaseAccount};
use super::{Role, Totals};
use crate::model::details::Breakdown;
use crate::model::metric::{Kind, Metric, Unit};
use crate::model::outcome::Measurement;

const NOTHING: Usage =
    Usage { cpu: Duration::ZERO, switches: Switches { total: 0, voluntary: Some(0) } };
/// If processes that came or went took more of the CPU time, the counts of the others would mislead.
const MAX_PASSING_SHARE: f64 = 0.01;
const PASSING: &str =
    "processes began or ended during the trial, and only their CPU time can be read";

/// A process that works for the ops.
#[derive(Clone)]
pub struct Member {
    pub process: Pid,
    pub role: Role,
    /// What a report calls it.
    pub kind: String,
    /// Whether it reaps other members.
    pub is_parent: bool,
}

/// One thread. The first of a process also has the usage of them all.
struct Thread {
    member: Member,
    thread: Pid,
    counters: Option<Counters>,
    account: PhaseAccount,
    has_ended: bool,
    memory: [Option<Memory>; 2],
}

pub struct Observer {
    threads: Vec<Thread>,
    instrument: Option<Instrument>,
    cpus: CpuSet,
    machine: [MachineAccount; 2],
    /// The CPU time of all that the parents have reaped.
    reaped: [Duration; 2],
    /// That of the processes which were not there at both readings.
    passing: Duration,
    /// Halfway through each reading.
    span: [Timestamp; 2],
    /// The same by the clock that other programs log.
    pub wall_span: [SystemTime; 2],
}

impl Observer {
    pub fn begin(members: &[Member], instrument: Option<Instrument>, cpus: CpuSet) -> Result<Self> {
        limits::need_descriptors(0)?;
        let mut threads = Vec::new();
        for member in members {
            let mut others = process::threads_of(member.process);
            others.retain(|&thread| thread != member.process);
            for thread in [member.process].into_iter().chain(others) {
                let counters =
                    instrument.map(|instrument| Counters::open(instrument, Some(thread)));
                let mut account = PhaseAccount::default();
                account.queueing[0] = Queueing::of(thread);
                threads.push(Thread {
                    member: member.clone(),
                    thread,
                    counters,
                    account,
                    has_ended: false,
                    memory: [Memory::of(thread), None],
                });
            }
        }
        let mut observer = Self {
            threads,
            instrument,
            cpus,
            machine: Default::default(),
            reaped: Default::default(),
            passing: Duration::ZERO,
            span: Default::default(),
            wall_span: [SystemTime::UNIX_EPOCH; 2],
        };
        observer.read(0)?;
        observer.threads.retain(|one| !one.has_ended);
        Ok(observer)
    }

    /// The members were stopped for this long.
    pub fn leave_out(&mut self, paused: Duration) {
        self.span[0] = self.span[0] + paused;
    }

    /// `members` are those of the moment.
    pub fn end(&mut self, members: &[Member]) -> Result<()> {
        self.read(1)?;
        let known: HashSet<Pid> = self.threads.iter().map(|one| one.thread).collect();
        let mut since_birth = self.reaped[1].saturating_sub(self.reaped[0]);
        for newcomer in members.iter().filter(|member| !known.contains(&member.process)) {
            since_birth += Usage::of(newcomer.process).unwrap_or(NOTHING).cpu;
        }
        let ended = self.threads.extract_if(.., |one| one.has_ended);
        self.passing = since_birth.saturating_sub(ended.map(|one| one.account.usage[0].cpu).sum());
        for Thread { thread, account, memory, .. } in &mut self.threads {
            memory[1] = Memory::of(*thread);
            account.queueing[1] = Queueing::of(*thread);
        }
        Ok(())
    }

    fn read(&mut self, edge: usize) -> Result<()> {
        let unreadable =
            || Error::Failed("a process has ended, or its accounts cannot be read".into());
        let began = clock::now();
        let wall = SystemTime::now();
        for Thread { member, thread, counters, account, has_ended, .. } in &mut self.threads {
            match counters {
                Some(counters) if edge == 0 => counters.start(),
                Some(counters) => {
                    account.counts = Some(counters.stop(0));
                    account.calls = counters.calls();
                }
                None => {}
            }
            let is_first = *thread == member.process;
            match if is_first { Usage::of(member.process) } else { Some(NOTHING) } {
                Some(usage) => account.usage[edge] = usage,
                None if member.role == Role::Leader => return Err(unreadable()),
                None => *has_ended = true,
            }
            if is_first && member.is_parent {
                self.reaped[edge] +=
                    usage::reaped_cpu_time(member.process).ok_or_else(unreadable)?;
            }
        }
        if edge == 0 {
            mark::<BEGIN>()
        } else {
            mark::<END>()
        }
        let half = (clock::now() - began) / 2;
        self.span[edge] = began + half;
        self.wall_span[edge] = wall + half;
        self.machine[edge] = MachineAccount::now(self.threads.len(), self.instrument, &self.cpus);
        Ok(())
    }

    /// That of the followers: how much it has grown in all, and the peak of the largest.
    fn memory(&self) -> Option<[u64; 2]> {
        let mut found = None;
        for Thread { member, thread, memory, .. } in &self.threads {
            if let ([Some(before), Some(after)], Role::Follower) = (memory, member.role)
                && *thread == member.process
            {
                let [growth, peak] = found.get_or_insert([0, 0]);
                *growth += after.private.saturating_sub(before.private);
                *peak = after.peak_private.max(*peak);
            }
        }
        found
    }

    /// `ops` were made within the span, by `lanes` of the `workers` at once.
    pub fn measurement(self, ops: f64, lanes: usize, workers: usize) -> Measurement {
        let memory = self.memory().ok_or(memory::UNTOLD);
        let mut accounts = Vec::new();
        let mut by_kind = BTreeMap::<String, Duration>::new();
        for Thread { member, thread, account, .. } in self.threads {
            *by_kind.entry(member.kind).or_default() +=
                account.usage[1].cpu.saturating_sub(account.usage[0].cpu);
            let thread = (self.instrument == Some(Instrument::Profiler)).then_some(thread);
            let account = PhaseAccount { machine: self.machine, ..account };
            accounts.push((member.role, Account::of_other(thread, account)));
        }
        let totals = Totals::of_others(accounts, ops, self.span, workers, self.cpus);
        let mut measured = totals.concurrent(lanes);
        if let Some(calls) = totals.only(Role::Leader).costs().metrics.get(Metric::SyscallsPerOp) {
            measured.set(Metric::ClientSyscallsPerOp, calls);
        }
        measured
            .set_per_op_or_absent(Metric::RssGrowthBytesPerOp, memory.map(|[growth, _]| growth));
        match memory {
            Ok([_, peak]) => measured.set(Metric::PeakRssBytes, peak as f64),
            Err(reason) => measured.set_absent(Metric::PeakRssBytes, reason),
        }
        by_kind.insert("short-lived processes".into(), self.passing);
        by_kind.retain(|_, time| !time.is_zero());
        let all: Duration = by_kind.values().sum();
        if !all.is_zero() {
            measured.set_per_op(Metric::CpuNsPerOp, all.as_nanos() as u64);
        }
        if self.passing > all.mul_f64(MAX_PASSING_SHARE) {
            measured.withhold(is_a_sum, PASSING);
            measured.details.calls.clear();
        }
        if self.instrument.is_none() {
            let rows = by_kind.into_iter().map(|(kind, time)| (kind, time.as_nanos() as f64 / ops));
            measured
                .details
                .breakdowns
                .push(Breakdown::new("CPU time per op", Unit::Nanoseconds, rows).ranked());
        }
        measured
    }
}

/// The counts that are sums over the processes.
fn is_a_sum(metric: Metric) -> bool {
    metric.is_counter()
        || (metric.kind() == Kind::Cost && metric != Metric::CpuNsPerOp)
        || matches!(metric, Metric::MigrationsPerOp | Metric::RunnableNsPerOp)
}

/// To stop a process and continue it makes switches, so those come from a span without turns.
pub fn take_counts_from(unstopped: &Measurement, measured: &mut Measurement) {
    let is_a_count = |metric| is_a_sum(metric) || metric == Metric::SystemSwitchesPerOp;
    measured.metrics.retain(|metric| !is_a_count(metric));
    for &metric in Metric::BUILT_IN.iter().filter(|&&metric| is_a_count(metric)) {
        measured.adopt(metric, unstopped);
    }
}
