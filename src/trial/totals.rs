//! Adds up the workers' accounts, and turns them into metrics.

use platform::clock::Timestamp;
use platform::counters::{Event, Uncounted};
use platform::cpu::CpuSet;
use platform::workers::Workers;
use platform::{memory, usage};
use strum::VariantArray;

use super::accounts::{Account, MachineAccount, PhaseAccount};
use super::{Position, Role, Work};
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, Pauses, TimedPart};

const NO_SLEEP_COUNT: &str = "macOS does not tell a sleep from a preemption";

const SWITCHES_OF_ALL: &str = "this system counts the switches of a whole process, and not of the waiting side; try: --set workers=processes";
const SWITCHES_UNREAD: &str = "the count of switches could not be read";

pub struct Totals {
    accounts: Vec<(Role, Account)>,
    /// Every worker has read the same count: that of their one process.
    switches_are_pooled: bool,
    /// The rest is of all workers, even where the accounts are of some.
    ops: u64,
    exact_ops: Option<f64>,
    span: [Timestamp; 2],
    workers: usize,
    threads: Vec<u32>,
    cpus: CpuSet,
    /// Per op, if the workers are ours.
    memory_growth: Option<Result<f64, &'static str>>,
    load_progress: Option<f64>,
}

impl Totals {
    pub(super) fn new(
        positions: &[Position],
        accounts: Vec<Account>,
        kind: Workers,
        cpus: CpuSet,
        load_progress: Option<f64>,
    ) -> Self {
        // From the start of the first op to the end of the last.
        let busy =
            || accounts.iter().map(|account| account.timed).filter(|timed| timed.work.ops > 0);
        let began = busy().map(|timed| timed.span[0]).min().unwrap_or_default();
        let ended = busy().map(|timed| timed.span[1]).max().unwrap_or_default();
        let ops: u64 = busy().map(|timed| timed.work.ops).sum();
        // A steady trial has no pause after its warm-up in which memory could be read.
        let steady = accounts.iter().filter(|account| account.empty.is_none());
        let all_ops = ops + steady.map(|account| account.warm_up_ops).sum::<u64>();
        let growth: Option<u64> = accounts.iter().map(|account| account.memory_growth).sum();
        Self {
            memory_growth: Some(
                growth.map(|bytes| bytes as f64 / all_ops as f64).ok_or(memory::UNTOLD),
            ),
            load_progress,
            switches_are_pooled: kind == Workers::Threads && !usage::switches_are_per_thread(),
            ops,
            exact_ops: None,
            span: [began, ended],
            workers: accounts.len(),
            threads: accounts.iter().filter_map(|account| account.thread).collect(),
            accounts: positions.iter().map(|position| position.role).zip(accounts).collect(),
            cpus,
        }
    }

    pub(super) fn of_others(
        accounts: Vec<(Role, Account)>,
        ops: f64,
        span: [Timestamp; 2],
        workers: usize,
        cpus: CpuSet,
    ) -> Self {
        let whole = (ops.round() as u64).max(1);
        Self {
            threads: accounts.iter().filter_map(|(_, account)| account.thread).collect(),
            accounts,
            switches_are_pooled: false,
            ops: whole,
            exact_ops: Some(ops),
            span,
            workers,
            cpus,
            memory_growth: None,
            load_progress: None,
        }
    }

    pub fn only(&self, role: Role) -> Self {
        let accounts = self.accounts.iter().filter(|(own, _)| *own == role).copied().collect();
        Self { accounts, threads: self.threads.clone(), cpus: self.cpus.clone(), ..*self }
    }

    /// The accounts of the timed phase, and those of the empty one.
    pub(super) fn phases(&self) -> [Vec<(Role, &PhaseAccount)>; 2] {
        let timed = self.accounts.iter().map(|(role, account)| (*role, &account.timed));
        let empty = self
            .accounts
            .iter()
            .filter_map(|(role, account)| Some((*role, account.empty.as_ref()?)));
        [timed.collect(), empty.collect()]
    }

    /// What the ops alone have added to a total.
    fn net(&self, total: impl Fn(&[(Role, &PhaseAccount)]) -> Option<u64>) -> Option<u64> {
        let [timed, empty] = self.phases();
        Some(total(&timed)?.saturating_sub(if empty.is_empty() { 0 } else { total(&empty)? }))
    }

    fn elapsed_ns(&self) -> u64 {
        (self.span[1] - self.span[0]).as_nanos() as u64
    }

    pub(super) fn machine_growth(&self, of: impl Fn(MachineAccount) -> Option<u64>) -> Option<u64> {
        self.net(|accounts| {
            let read =
                |when: usize| accounts.iter().find_map(|(_, account)| of(account.machine[when]));
            read(1)?.checked_sub(read(0)?)
        })
    }

    pub(super) fn net_sum(&self, of: impl Fn(&PhaseAccount) -> Option<u64>) -> Option<u64> {
        self.net(|accounts| accounts.iter().map(|(_, account)| of(account)).sum())
    }

    pub fn work(&self) -> Work {
        let sum = |of: fn(Work) -> u64| self.net_sum(|account| Some(of(account.work))).unwrap_or(0);
        Work {
            ops: sum(|work| work.ops),
            waits: sum(|work| work.waits),
            sends: sum(|work| work.sends),
            reads: sum(|work| work.reads),
            empty_reads: sum(|work| work.empty_reads),
        }
    }

    pub fn work_by_worker(&self) -> impl Iterator<Item = Work> + '_ {
        self.accounts.iter().map(|(_, account)| {
            let [timed, empty] =
                [account.timed, account.empty.unwrap_or_default()].map(|one| one.work);
            Work { waits: timed.waits.saturating_sub(empty.waits), ..timed }
        })
    }

    /// The timeouts that fired.
    pub fn expiries(&self) -> u64 {
        self.net_sum(|account| Some(account.expiries)).unwrap_or_default()
    }

    /// Those of the worker that made ops and lost most.
    fn pauses(&self) -> Option<Pauses> {
        let busy = self
            .accounts
            .iter()
            .map(|(_, account)| account.timed)
            .filter(|timed| timed.work.ops > 0);
        busy.map(|timed| timed.pauses)
            .filter(|pauses| pauses.count > 0)
            .max_by_key(|pauses| pauses.total_ns)
    }

    /// What the trial took, and where it lost time. Any worker may have seen that.
    pub fn add_times(&self, measured: &mut Measurement) {
        let lifetime = self.accounts.iter().filter_map(|(_, account)| account.lifetime).min();
        measured.ops = self.ops;
        measured.exact_ops = self.exact_ops;
        measured.elapsed_ns = self.elapsed_ns();
        measured.untimed_ns =
            lifetime.map(|time| (time.as_nanos() as u64).saturating_sub(self.elapsed_ns()));
        measured.pauses = self.pauses();
    }

    fn switches(&self) -> Result<u64, &'static str> {
        if !self.switches_are_pooled {
            let own = |account: &PhaseAccount| {
                Some(account.usage[1].switches.since(account.usage[0].switches).total)
            };
            return self.net_sum(own).ok_or(SWITCHES_UNREAD);
        }
        if self.accounts.len() < self.workers {
            return Err(SWITCHES_OF_ALL);
        }
        // Followers read it long before the first op.
        self.net(|accounts| {
            let before = |role| {
                accounts
                    .iter()
                    .filter(|(own, _)| *own == role)
                    .map(|(_, account)| account.usage[0].switches.total)
                    .min()
            };
            let after =
                accounts.iter().map(|(_, account)| account.usage[1].switches.total).max()?;
            after.checked_sub(before(Role::Leader).or(before(Role::Follower))?)
        })
        .ok_or(SWITCHES_UNREAD)
    }

    pub fn sleeps(&self) -> Result<u64, &'static str> {
        self.net_sum(|account| account.usage[1].switches.since(account.usage[0].switches).voluntary)
            .ok_or(NO_SLEEP_COUNT)
    }

    fn count(&self, event: Event) -> Option<Result<f64, Uncounted>> {
        let [timed, empty] = self.phases().map(|accounts| {
            let counts = accounts.iter().map(|(_, account)| Some(account.counts?[event as usize]));
            counts.sum::<Option<Result<f64, _>>>()
        });
        // The empty phase may be over before a counter has had its turn.
        let empty = empty?.unwrap_or(0.0);
        Some(timed?.map(|timed| (timed - empty).max(0.0)))
    }

    /// CPU time, switches and counters: everything but the time that an op took.
    pub fn costs(&self) -> Measurement {
        let mut measured = Measurement {
            warm_up_ops: self.accounts.iter().map(|(_, account)| account.warm_up_ops).sum(),
            timed_part: self
                .accounts
                .iter()
                .map(|(_, account)| account.thread)
                .collect::<Option<_>>()
                .map(|threads| TimedPart {
                    span_ns: self.span.map(|time| time.0),
                    threads,
                    all_threads: self.threads.clone(),
                }),
            cpus: self.cpus.clone(),
            workers: Some(self.workers),
            ..Measurement::default()
        };
        self.add_times(&mut measured);
        let cpu = self.net_sum(|account| {
            Some(account.usage[1].cpu.saturating_sub(account.usage[0].cpu).as_nanos() as u64)
        });
        let too_little = "the trial was too short for the CPU clock; try: a longer --trial-time";
        measured
            .set_per_op_or_absent(Metric::CpuNsPerOp, cpu.filter(|&cpu| cpu > 0).ok_or(too_little));
        let switches = self.switches();
        let sleeps = self.sleeps();
        let preemptions = sleeps.and_then(|sleeps| Ok(switches?.saturating_sub(sleeps)));
        measured.set_per_op_or_absent(Metric::SwitchesPerOp, switches);
        measured.set_per_op_or_absent(Metric::VoluntarySwitchesPerOp, sleeps);
        measured.set_per_op_or_absent(Metric::InvoluntarySwitchesPerOp, preemptions);
        for &event in Event::VARIANTS {
            match self.count(event) {
                Some(Ok(count)) => measured.set(event.into(), count / measured.op_count()),
                Some(Err(reason)) => measured.set_absent(event.into(), reason),
                None => {}
            }
        }
        match self.memory_growth {
            Some(Ok(bytes)) => measured.set(Metric::RssGrowthBytesPerOp, bytes),
            Some(Err(reason)) => measured.set_absent(Metric::RssGrowthBytesPerOp, reason),
            None => {}
        }
        if let Some(share) = self.load_progress {
            measured.set(Metric::LoadProgressFraction, share);
        }
        self.add_causes(&mut measured);
        measured
    }

    /// With `lanes` ops under way at once, the time of one is not the inverse of their rate.
    fn timed(&self, lanes: usize) -> Measurement {
        let mut measured = self.costs();
        measured.set_per_op(Metric::NsPerOp, self.elapsed_ns() * lanes as u64);
        measured.set(Metric::OpsPerS, 1e9 * measured.op_count() / self.elapsed_ns() as f64);
        measured
    }

    /// For workers that each repeat an op alone.
    pub fn uncontended(&self) -> Measurement {
        self.timed(self.workers)
    }

    /// For workers that wait for each other, in `lanes` ops at once.
    pub fn blocking(&self, lanes: usize) -> Measurement {
        let mut measured = self.concurrent(lanes);
        match (self.sleeps(), self.work().waits) {
            (Err(reason), _) => measured.set_absent(Metric::SleptFraction, reason),
            (_, 0) => measured.set_absent(Metric::SleptFraction, "no worker had to wait"),
            // A wait that was woken in vain has slept twice.
            (Ok(sleeps), waits) => {
                measured.set(Metric::SleptFraction, sleeps.min(waits) as f64 / waits as f64)
            }
        }
        measured
    }

    /// The same for workers whose waits are not known.
    pub fn concurrent(&self, lanes: usize) -> Measurement {
        let mut measured = self.timed(lanes);
        self.add_machine_figures(&mut measured);
        measured
    }

    /// Any worker may have read these, so a measurement of some workers gets them from all.
    pub fn add_machine_figures(&self, measured: &mut Measurement) {
        self.add_times(measured);
        self.add_cpu_activity(measured);
        if self.workers > 1 {
            let switches = self.machine_growth(|machine| machine.switches);
            let reason = "this system does not tell its total of switches";
            measured.set_per_op_or_absent(Metric::SystemSwitchesPerOp, switches.ok_or(reason));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    use std::time::Duration;

    use platform::usage::{Switches, Usage};

    fn phase(
        ops: u64,
        span: [u64; 2],
        cpu_ns: u64,
        [sleeps, preemptions]: [u64; 2],
    ) -> PhaseAccount {
        let switches = Switches { total: sleeps + preemptions, voluntary: Some(sleeps) };
        let before =
            Usage { switches: Switches { total: 0, voluntary: Some(0) }, ..Usage::default() };
        PhaseAccount {
            work: Work { ops, waits: 100, ..Work::default() },
            span: span.map(Timestamp),
            usage: [before, Usage { cpu: Duration::from_nanos(cpu_ns), switches }],
            ..PhaseAccount::default()
        }
    }

    /// A leader that makes 100 ops in 50,000 ns, and a follower that waits for longer.
    fn pair(kind: Workers) -> Totals {
        let empty = Some(PhaseAccount { work: Work::default(), ..phase(0, [0, 10], 500, [1, 0]) });
        let account = |timed| Account {
            thread: None,
            warm_up_ops: 7,
            lifetime: Some(Duration::from_nanos(60_000)),
            empty,
            timed,
            memory_growth: Some(0),
        };
        let accounts = vec![
            account(phase(100, [1_000, 51_000], 30_500, [41, 60])),
            account(phase(0, [0, 99_000], 10_500, [61, 40])),
        ];
        Totals::new(&Position::pairs(1), accounts, kind, CpuSet::default(), None)
    }

    #[test]
    fn the_empty_phase_is_taken_off_and_only_ops_are_timed() {
        let measured = pair(Workers::Processes).blocking(1);
        let expected = [
            (Metric::NsPerOp, 500.0),
            (Metric::OpsPerS, 2e6),
            (Metric::CpuNsPerOp, 400.0),
            (Metric::SwitchesPerOp, 2.0),
            (Metric::VoluntarySwitchesPerOp, 1.0),
            (Metric::InvoluntarySwitchesPerOp, 1.0),
            (Metric::SleptFraction, 0.5),
        ];
        for (metric, value) in expected {
            assert_eq!(measured.metrics.get(metric), Some(value), "{metric}");
        }
        assert_eq!(
            (measured.ops, measured.warm_up_ops, measured.untimed_ns),
            (100, 14, Some(10_000))
        );
    }

    #[test]
    fn ops_in_several_lanes_each_take_longer_than_their_rate_says() {
        let metrics = pair(Workers::Processes).concurrent(4).metrics;
        assert_eq!(
            [Metric::NsPerOp, Metric::OpsPerS].map(|one| metrics.get(one)),
            [Some(2000.0), Some(2e6)]
        );
    }

    #[test]
    fn one_role_pays_for_all_the_ops() {
        let metrics = pair(Workers::Processes).only(Role::Follower).costs().metrics;
        assert_eq!(metrics.get(Metric::CpuNsPerOp), Some(100.0));
        assert_eq!(metrics.get(Metric::VoluntarySwitchesPerOp), Some(0.6));
    }

    #[test]
    fn a_waker_whose_costs_are_left_out_is_still_one_of_our_threads() {
        let mut accounts = Vec::new();
        for ((_, account), thread) in pair(Workers::Processes).accounts.into_iter().zip([7, 8]) {
            accounts.push(Account { thread: Some(thread), ..account });
        }
        let totals =
            Totals::new(&Position::pairs(1), accounts, Workers::Processes, CpuSet::default(), None);
        let timed = totals.only(Role::Follower).costs().timed_part.unwrap();
        assert_eq!((timed.threads, timed.all_threads), (vec![8], vec![7, 8]));
    }

    #[test]
    fn a_count_that_all_threads_share_is_taken_once_and_is_no_single_roles() {
        let totals = Totals { switches_are_pooled: true, ..pair(Workers::Threads) };
        assert_eq!(totals.switches(), Ok(100));
        assert_eq!(totals.only(Role::Follower).switches(), Err(SWITCHES_OF_ALL));
    }

    #[test]
    fn what_was_not_read_is_absent_and_never_zero() {
        let measured = pair(Workers::Processes).blocking(1);
        for metric in [Metric::SystemSwitchesPerOp, Metric::MigrationsPerOp] {
            assert_eq!(measured.metrics.get(metric), None);
            assert!(measured.absent.contains_key(metric.name()));
        }
    }
}
