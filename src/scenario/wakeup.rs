//! How long does a sleeping worker take to run again?
//!
//! One op lasts from just before the wake until the waiter runs. Only waits
//! that really slept count, which the waiter proves by its own switch count.
//! Reading that count takes CPU time, so costs come from a second pass without it.
//!
//! The waker spins between wakes, so that it is never itself asleep. CPU time
//! and switches are therefore the waiter's alone.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use platform::clock::{self, Timestamp};
use platform::shared::{Padded, Shared};
use platform::usage::Switches;
use platform::{Error, Result, Slot, WaitSet};

use super::parts::alarm::Alarm;
use super::parts::round_trip::Finish;
use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    BUCKETS, CHANNEL, DRAIN, LOAD, NEAR_AND_APART, POLICY, Param, ParamUnit, SCOPE, TIMEOUT,
    TRIGGER, WORKERS,
};
use crate::model::primitive::Primitive;
use crate::trial::{
    Latencies, Pace, Phase, Position, Role, Scenario, Subject, Totals, Trial, Work,
};

const DELAY: Param<Duration> = Param::time(
    "delay",
    "microseconds that the waiter is left asleep",
    ParamUnit::Microseconds,
    10_000,
)
.allowing(Duration::from_millis(5));

pub const SCENARIO: Scenario = Scenario {
    name: "wakeup",
    op: "from just before the wake until a sleeping waiter runs (CPU time and switches are the \
         waiter's)",
    headline: Metric::LatencyP50Ns,
    params: &[
        WORKERS.spec,
        NEAR_AND_APART,
        CHANNEL.spec,
        SCOPE.spec,
        DELAY.spec.preset("20"),
        TIMEOUT.spec,
        TRIGGER.spec,
        BUCKETS.spec,
        LOAD.spec,
        POLICY.spec,
        DRAIN.spec,
    ],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::WAIT_SETS,
        run: |trial| with_wait_set!(traceable run, trial),
    },
};

/// The pass for costs takes this part of the trial's duration.
const COST_PASS_DIVISOR: u32 = 4;
const WAITER: Slot = Slot(0);

/// Where the waiter says when it ran and whether it had slept, and so also
/// that it is about to wait again.
struct Mailbox(Shared<Padded<AtomicU64>>);

impl Mailbox {
    fn post(&self, ran: Timestamp, slept: bool) {
        self.0[0].0.store(ran.0 << 2 | u64::from(slept) << 1 | 1, Release);
    }

    fn take(&self) -> Option<(Timestamp, bool)> {
        let message = Some(self.0[0].0.load(Acquire)).filter(|&message| message != 0)?;
        self.0[0].0.store(0, Relaxed);
        Some((Timestamp(message >> 2), message & 2 != 0))
    }
}

struct Rig<W> {
    set: W,
    alarm: Alarm,
    mailbox: Mailbox,
    latencies: Latencies,
    delay: Duration,
    spare_time: Duration,
    shares_cpu: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// It goes on until it has this many, if it can.
    Latencies(u64),
    Costs,
}

impl<W: WaitSet> Rig<W> {
    fn run(&self, trial: &Trial<'_>, pass: Pass) -> Result<Totals> {
        let finish = Finish::for_lanes(1)?;
        trial.run(Position::pairs(1), |worker| match worker.position.role {
            Role::Leader => worker.measure(|pace| self.wake_often(pace, &finish[0], pass)),
            Role::Follower => {
                let mut waiter = self.set.attach(WAITER)?;
                worker.measure(|pace| self.sleep_often(pace, &finish[0], pass, &mut waiter))
            }
        })
    }

    fn sleep_often(
        &self,
        pace: &Pace,
        finish: &Finish,
        pass: Pass,
        waiter: &mut W::Waiter<'_>,
    ) -> Result<Work> {
        let mut before = Switches::now()?;
        self.mailbox.post(Timestamp::default(), false);
        loop {
            self.alarm.wait(&self.set, waiter)?;
            let ran = if pass == Pass::Costs { Timestamp::default() } else { clock::now() };
            if finish.is_declared(pace) {
                return Ok(Work::default());
            }
            let after = if pass == Pass::Costs { before } else { Switches::now()? };
            let switches = after.since(std::mem::replace(&mut before, after));
            self.mailbox.post(ran, switches.voluntary.unwrap_or(switches.total) > 0);
        }
    }

    /// Also tells whether the waiter could run only once we had yielded.
    fn await_waiter(&self) -> (Timestamp, bool, bool) {
        let mut has_yielded = false;
        loop {
            match self.mailbox.take() {
                Some((ran, slept)) => return (ran, slept, has_yielded),
                None if self.shares_cpu => std::thread::yield_now(),
                None => std::hint::spin_loop(),
            }
            has_yielded = self.shares_cpu;
        }
    }

    /// Its `waits` are those that slept.
    fn wake_often(&self, pace: &mut Pace, finish: &Finish, pass: Pass) -> Result<Work> {
        let least = match (pace.phase, pass) {
            (Phase::Empty, _) => 0,
            (Phase::Timed, Pass::Latencies(least)) => least,
            _ => 10,
        };
        let mut log = (pass != Pass::Costs).then(|| self.latencies.log(0, pace));
        let mut work = Work::default();
        let mut logged = 0;
        self.await_waiter();
        loop {
            let now = pace.now();
            if pace.is_past(now)
                && (logged >= least
                    || work.ops >= 4 * least
                    || pace.overtime(now) > self.spare_time)
            {
                finish.declare(pace);
                return self.set.wake(WAITER).map(|()| work);
            }
            Pace::spin(self.delay, &mut pace.clock_reads);
            let woken = pace.now();
            self.set.wake(WAITER)?;
            let (ran, slept, has_yielded) = self.await_waiter();
            work.ops += 1;
            work.waits += u64::from(slept);
            match &mut log {
                Some(_) if !slept || has_yielded => continue,
                Some(log) => log.record(ran - woken),
                None => {}
            }
            logged += 1;
        }
    }
}

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let positions = Position::pairs(1);
    let clock = trial.clock();
    let rig = Rig {
        set: W::create(1, trial.layout()?)?,
        alarm: Alarm::of(trial)?,
        mailbox: Mailbox(Shared::new(1)?),
        latencies: Latencies::new(trial, 1, &positions)?,
        delay: trial.need_to_time(trial.get(DELAY)?)?,
        spare_time: trial.spare_time(),
        shares_cpu: trial.cpus_for(&positions).len() == 1,
    };
    let costs = rig.run(&trial.lasting(trial.duration / COST_PASS_DIVISOR), Pass::Costs)?;
    let mut measured = costs.only(Role::Follower).costs();
    costs.add_cpu_activity(&mut measured);
    let mut measured = rig.alarm.add_expiries(&costs, measured);
    if trial.instrument.is_some() {
        return Ok(measured);
    }
    // Enough for the 99.9th percentile, or for the 99th in a short trial or where each may wait for a time slice.
    let least =
        if trial.duration < Duration::from_millis(5) || trial.get(LOAD)? > 0 { 100 } else { 1000 };
    let totals = rig.run(trial, Pass::Latencies(least))?;
    let latencies = rig.latencies.collect();
    let sleeps = totals.work().waits;
    if sleeps == 0 {
        return Err(Error::Unavailable(
            "no wait could be shown to have slept; try: a longer delay".into(),
        ));
    }
    totals.add_times(&mut measured);
    // They explain the latencies, and so must be of the same wakeups.
    let waiters = totals.only(Role::Follower).costs();
    for metric in [Metric::MigrationsPerOp, Metric::RunnableNsPerOp, Metric::RssGrowthBytesPerOp] {
        measured.adopt(metric, &waiters);
    }
    if latencies.count == 0 {
        let reason = "the woken waiter did not preempt its waker, and a yield is no part of a \
                      wakeup; try: another placement, or pingpong";
        measured.set_absent(Metric::NsPerOp, reason);
        measured.set_absent(Metric::LatencyP50Ns, reason);
    } else {
        latencies.set_as_time(&mut measured, clock.resolution);
        measured.set_distribution(&latencies.sorted, clock.resolution);
    }
    measured.set_per_op(Metric::SleptFraction, sleeps);
    if rig.shares_cpu {
        measured.set_per_op(Metric::PreemptedFraction, latencies.count as u64);
    }
    measured.set(Metric::ClockCostNs, clock.cost.as_nanos() as f64);
    measured.set(Metric::ClockResolutionNs, clock.resolution.as_nanos() as f64);
    Ok(measured)
}
