//! Adds up the workers' accounts, and turns them into metrics.

use std::time::Duration;

use platform::clock::Timestamp;
use platform::counters::{Counts, Event};
use platform::cpu::CpuSet;
use platform::usage::{SWITCHES_ARE_PER_THREAD, Switches};
use platform::workers::Workers;
use strum::VariantArray;

use super::{Measurement, Side};
use crate::metric::Metric;

const NO_SLEEP_COUNT: &str = "macOS does not tell a sleep from a preemption";

/// What a worker counted for itself in one phase.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Each op is counted by one worker only.
    pub ops: u64,
    /// Waits that might have slept.
    pub waits: u64,
    pub sends: u64,
    pub reads: u64,
    pub empty_reads: u64,
}

/// One worker's timed phase. Arrays hold a value before it and one after.
#[derive(Clone, Copy)]
pub(super) struct Account {
    pub side: Side,
    pub work: Work,
    pub warm_up_ops: u64,
    pub span: [Timestamp; 2],
    pub cpu_time: Duration,
    pub switches: [Switches; 2],
    /// Each is read by whichever worker came last to that gate.
    pub system_switches: [Option<u64>; 2],
    pub counts: Option<Counts>,
}

pub struct Tally {
    accounts: Vec<Account>,
    /// Every worker has read the same count: that of their one process.
    switches_are_pooled: bool,
    cpus: CpuSet,
}

impl Tally {
    pub(super) fn new(accounts: Vec<Account>, kind: Workers, cpus: CpuSet) -> Self {
        Self {
            accounts,
            switches_are_pooled: kind == Workers::Threads && !SWITCHES_ARE_PER_THREAD,
            cpus,
        }
    }

    pub fn only(&self, side: Side) -> Self {
        let accounts =
            self.accounts.iter().filter(|account| account.side == side).copied().collect();
        Self { accounts, cpus: self.cpus.clone(), ..*self }
    }

    fn sum(&self, of: impl Fn(&Account) -> u64) -> u64 {
        self.accounts.iter().map(of).sum()
    }

    pub fn work(&self) -> Work {
        Work {
            ops: self.sum(|account| account.work.ops),
            waits: self.sum(|account| account.work.waits),
            sends: self.sum(|account| account.work.sends),
            reads: self.sum(|account| account.work.reads),
            empty_reads: self.sum(|account| account.work.empty_reads),
        }
    }

    pub fn ops_by_worker(&self) -> impl Iterator<Item = u64> + '_ {
        self.accounts.iter().map(|account| account.work.ops)
    }

    /// From the start of the first op to the end of the last.
    fn elapsed(&self) -> Duration {
        let spans = || {
            self.accounts.iter().filter(|account| account.work.ops > 0).map(|account| account.span)
        };
        let (began, ended) = (spans().map(|span| span[0]).min(), spans().map(|span| span[1]).max());
        ended.unwrap_or_default() - began.unwrap_or_default()
    }

    fn switches(&self) -> u64 {
        let totals =
            |when: usize| self.accounts.iter().map(move |account| account.switches[when].total);
        match self.switches_are_pooled {
            true => totals(1).max().unwrap_or(0) - totals(0).min().unwrap_or(0),
            false => totals(1).sum::<u64>() - totals(0).sum::<u64>(),
        }
    }

    pub fn sleeps(&self) -> Result<u64, &'static str> {
        let each = self
            .accounts
            .iter()
            .map(|account| account.switches[1].since(account.switches[0]).voluntary);
        each.sum::<Option<u64>>().ok_or(NO_SLEEP_COUNT)
    }

    /// CPU time, switches and counters: everything but the time that an op took.
    pub fn costs(&self) -> Measurement {
        let mut measured = Measurement {
            ops: self.work().ops,
            warm_up_ops: self.sum(|account| account.warm_up_ops),
            elapsed_ns: self.elapsed().as_nanos() as u64,
            cpus: self.cpus.clone(),
            ..Measurement::default()
        };
        let (switches, sleeps) = (self.switches(), self.sleeps());
        measured
            .set_per_op(Metric::CpuNsPerOp, self.sum(|account| account.cpu_time.as_nanos() as u64));
        measured.set_per_op(Metric::SwitchesPerOp, switches);
        measured.set_per_op_or_absent(Metric::VoluntarySwitchesPerOp, sleeps);
        measured.set_per_op_or_absent(
            Metric::InvoluntarySwitchesPerOp,
            sleeps.map(|sleeps| switches - sleeps),
        );
        for &event in Event::VARIANTS {
            let counts = self.accounts.iter().map(|account| Some(account.counts?[event as usize]));
            match counts.sum::<Option<Result<f64, _>>>() {
                Some(Ok(count)) => measured.set(event.into(), count / measured.ops as f64),
                Some(Err(reason)) => measured.set_absent(event.into(), reason),
                None => {}
            }
        }
        measured
    }

    /// With `lanes` ops under way at once, the time of one is not the inverse of their rate.
    fn timed(&self, lanes: usize) -> Measurement {
        let mut measured = self.costs();
        measured.set_per_op(Metric::NsPerOp, measured.elapsed_ns * lanes as u64);
        measured.set(Metric::OpsPerS, measured.ops as f64 / self.elapsed().as_secs_f64());
        measured
    }

    /// For workers that each repeat an op alone.
    pub fn uncontended(&self) -> Measurement {
        self.timed(self.accounts.len())
    }

    /// For workers that wait for each other, in `lanes` ops at once.
    pub fn blocking(&self, lanes: usize) -> Measurement {
        let mut measured = self.timed(lanes);
        match (self.sleeps(), self.work().waits) {
            (Err(reason), _) => measured.set_absent(Metric::SleptFraction, reason),
            (_, 0) => measured.set_absent(Metric::SleptFraction, "no worker had to wait"),
            // A wait that was woken in vain has slept twice.
            (Ok(sleeps), waits) => {
                measured.set(Metric::SleptFraction, sleeps.min(waits) as f64 / waits as f64)
            }
        }
        if self.accounts.len() > 1 {
            let read = |when: usize| {
                self.accounts.iter().find_map(|account| account.system_switches[when])
            };
            let switches =
                read(1).zip(read(0)).and_then(|(after, before)| after.checked_sub(before));
            let reason = "this system does not tell its total of switches";
            measured.set_per_op_or_absent(Metric::SystemSwitchesPerOp, switches.ok_or(reason));
        }
        measured
    }
}

impl From<Event> for Metric {
    fn from(event: Event) -> Self {
        match event {
            Event::CyclesUser => Self::CyclesUserPerOp,
            Event::CyclesKernel => Self::CyclesKernelPerOp,
            Event::InstructionsUser => Self::InstructionsUserPerOp,
            Event::InstructionsKernel => Self::InstructionsKernelPerOp,
            Event::CacheMisses => Self::CacheMissesPerOp,
            Event::Syscalls => Self::SyscallsPerOp,
        }
    }
}

#[cfg(test)]
mod tests {
    use platform::counters::Uncounted;

    use super::*;

    fn account(ops: u64, span: [u64; 2], totals: [u64; 2], voluntary: Option<u64>) -> Account {
        Account {
            side: Side::Leader,
            work: Work { ops, waits: 100, ..Work::default() },
            warm_up_ops: 0,
            span: span.map(Timestamp),
            cpu_time: Duration::from_nanos(500),
            switches: [
                Switches { total: totals[0], voluntary: voluntary.map(|_| 0) },
                Switches { total: totals[1], voluntary },
            ],
            system_switches: [None; 2],
            counts: None,
        }
    }

    fn tally(accounts: &[Account], switches_are_pooled: bool) -> Tally {
        Tally { accounts: accounts.into(), switches_are_pooled, cpus: CpuSet::default() }
    }

    #[test]
    fn concurrent_lanes_add_to_the_rate_and_not_to_the_speed() {
        let lane = account(100, [0, 1000], [0, 100], Some(25));
        let metrics = tally(&[lane, lane], false).blocking(2).metrics;
        assert_eq!(metrics.get(Metric::NsPerOp), Some(10.0));
        assert_eq!(metrics.get(Metric::OpsPerS), Some(2e8));
        assert_eq!(metrics.get(Metric::InvoluntarySwitchesPerOp), Some(0.75));
        assert_eq!(metrics.get(Metric::SleptFraction), Some(0.25));
    }

    #[test]
    fn a_count_for_the_whole_process_is_taken_once_and_never_split() {
        let threads = [account(100, [0, 9], [10, 209], None), account(0, [0, 9], [11, 210], None)];
        let measured = tally(&threads, true).blocking(1);
        assert_eq!(measured.metrics.get(Metric::SwitchesPerOp), Some(2.0));
        assert_eq!(measured.metrics.get(Metric::SleptFraction), None);
        assert_eq!(measured.absent["voluntary_switches_per_op"], NO_SLEEP_COUNT);
    }

    #[test]
    fn a_counter_that_one_worker_missed_is_absent() {
        let mut accounts = [account(100, [0, 9], [0, 0], Some(0)); 2];
        let mut counts: Counts = [Ok(300.0); _];
        accounts[0].counts = Some(counts);
        counts[Event::CacheMisses as usize] = Err(Uncounted::NeverScheduled);
        accounts[1].counts = Some(counts);
        let measured = tally(&accounts, false).costs();
        assert_eq!(measured.metrics.get(Metric::SyscallsPerOp), Some(3.0));
        assert_eq!(measured.metrics.get(Metric::CacheMissesPerOp), None);
        assert!(measured.absent["cache_misses_per_op"].contains("never got its turn"));
    }
}
