//! How long do a wakeup and a request take under load?
//!
//! One op is a request, from when it is due until a worker has done its work. With `rate=max` the
//! dispatcher sleeps until a worker is done, and gives it the next request. With a rate, it deals
//! requests out in turn by the clock, whatever the workers do.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use platform::clock::Timestamp;
use platform::shared::{Padded, Shared};
use platform::{Result, Slot, WaitSet, clock};

use super::parts::alarm::Alarm;
use super::parts::desk::Desk;
use super::parts::effort::Effort;
use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, percentile};
use crate::model::param::{
    BUCKETS, CHANNEL, DRAIN, INSTANCE, LOAD, POLICY, Param, SCOPE, SETS, TIMEOUT, TRIGGER,
    UNPINNED, WAITERS, WORK, WORKERS,
};
use crate::model::primitive::Primitive;
use crate::trial::{Latencies, Pace, Phase, Position, Role, Scenario, Subject, Trial, Work};

const RATE: Param<Option<usize>> =
    Param::number_or("max", "rate", "requests per second", [1, 4_000_000])
        .labelled("requests due per second");

pub const SCENARIO: Scenario = Scenario {
    name: "dispatch",
    op: "a request, from when it is due until its work is done (p50 and p99 are the wakeup's part; CPU time and switches are the workers')",
    headline: Metric::RequestP99Ns,
    params: &[
        WORKERS.spec,
        UNPINNED,
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        WAITERS.spec.fitted(|fit| fit.per_cpu(1).to_string()),
        WORK.spec.preset("20us"),
        RATE.spec,
        TIMEOUT.spec,
        TRIGGER.spec,
        BUCKETS.spec,
        LOAD.spec,
        POLICY.spec,
        DRAIN.spec,
        INSTANCE.spec,
    ],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::COMMON,
        run: |trial| with_wait_set!(traceable run, trial),
    },
};

/// Enough for the 99th percentile, unless they would take longer than this.
const MIN_REQUESTS: u32 = 120;
const MAX_STRETCH: Duration = Duration::from_secs(2);
/// With this many requests to a wakeup, the few wakeups are those of the start.
const BUSY_RATIO: usize = 50;
/// A timer comes late, so the dispatcher stays awake for this long before a request is due.
const VIGIL: Duration = Duration::from_micros(300);
/// Beside busy workers it would lose its CPU for a whole time slice, if it yielded or stayed awake
/// for long. One that has just slept is let in at once.
const VIGIL_UNDER_LOAD: Duration = Duration::from_micros(20);

struct Office<W> {
    set: W,
    desks: Shared<Padded<Desk>>,
    /// Between one request and the next, if there is a rate.
    gap: Option<f64>,
    /// When the phase's first request was due.
    opened: Shared<AtomicU64>,
    has_load: bool,
    spare_time: Duration,
    /// How many were due when the time was up, and how many of those were left to workers that could not keep up.
    backlog: Shared<AtomicU64>,
    alarm: Alarm,
    effort: Effort,
    wakeups: Latencies,
    requests: Latencies,
    /// From when each request was due until it was sent.
    lateness: Latencies,
}

impl<W: WaitSet> Office<W> {
    fn dispatcher(&self) -> Slot {
        Slot(self.desks.len())
    }

    fn due(&self, request: u64) -> Option<Timestamp> {
        Some(Timestamp(self.opened[0].load(Relaxed) + (request as f64 * self.gap?) as u64))
    }

    fn hand_to(&self, desk: usize, now: Timestamp) -> Result<()> {
        if self.desks[desk].0.add(now) { self.set.wake(Slot(desk)) } else { Ok(()) }
    }

    fn queued(&self) -> u64 {
        self.desks.iter().map(|desk| desk.0.queued()).sum()
    }

    /// Gives the number of requests that were done.
    fn keep_busy(&self, pace: &mut Pace, waiter: &mut W::Waiter<'_>) -> Result<u64> {
        let least = if pace.phase == Phase::Timed { MIN_REQUESTS.into() } else { 0 };
        let count = self.desks.len();
        let mut sent = self.desks.len() as u64;
        let mut desk = 0;
        let after = |desk: usize| if desk + 1 == count { 0 } else { desk + 1 };
        (0..count).try_for_each(|desk| self.hand_to(desk, pace.now()))?;
        loop {
            self.set.wait(waiter)?;
            let now = pace.now();
            if pace.is_past(now) && (sent >= least || pace.overtime(now) > self.spare_time) {
                return (1..count).try_for_each(|_| self.set.wait(waiter)).map(|()| sent);
            }
            while self.desks[desk].0.queued() > 0 {
                desk = after(desk);
            }
            self.hand_to(desk, now)?;
            sent += 1;
            desk = after(desk);
        }
    }

    /// Comes back by `moment` if it can, and may come back sooner.
    fn pause(&self, now: Timestamp, moment: Timestamp) {
        let vigil = if self.has_load { VIGIL_UNDER_LOAD } else { VIGIL };
        if moment - now > vigil {
            thread::sleep(moment - now - vigil);
        } else if !self.has_load {
            thread::yield_now();
        }
    }

    /// What waits on the desks that have not been empty since `moment`, besides the request in hand.
    /// A short queue that has only just formed is no sign of saturation.
    fn backlog_since(&self, moment: Timestamp) -> u64 {
        let swamped = self.desks.iter().filter(|desk| desk.0.filled() < moment);
        swamped.map(|desk| desk.0.queued().saturating_sub(1)).sum()
    }

    /// The same. What is late gets as long again, and the rest is dropped.
    fn keep_time(&self, pace: &mut Pace, gap: f64) -> Result<u64> {
        let mut lateness = self.lateness.log(0, pace);
        let opened = pace.now();
        self.opened[0].store(opened.0, Relaxed);
        let length = pace.left(opened);
        let end = opened + length;
        let limit = end + length + 2 * self.effort.time;
        let due = ((length.as_nanos() as f64 / gap).ceil() as u64).max(1);
        let mut backlog = None;
        let mut sent = 0;
        let mut now = opened;
        while backlog.is_none() || (sent < due && now < limit) {
            let next = self.due(sent).filter(|_| sent < due).unwrap_or(end);
            if now < next {
                self.pause(now, next);
            } else if sent < due {
                self.hand_to((sent % self.desks.len() as u64) as usize, now)?;
                lateness.record(now - next);
                sent += 1;
            }
            now = pace.now();
            if now >= end && backlog.is_none() {
                let waiting = self.backlog_since(opened + length / 2);
                backlog = Some(if waiting > 0 { waiting + due - sent } else { 0 });
            }
        }
        self.backlog[0].store(due, Relaxed);
        self.backlog[1].store(backlog.unwrap_or_default(), Relaxed);
        while self.queued() > 0 && (pace.now() < limit || self.queued() == sent) {
            thread::yield_now();
        }
        Ok(sent - self.queued())
    }

    fn dispatch(&self, pace: &mut Pace, waiter: &mut W::Waiter<'_>) -> Result<Work> {
        let ops = match self.gap {
            _ if pace.phase == Phase::Empty => 0,
            Some(gap) => self.keep_time(pace, gap)?,
            None => self.keep_busy(pace, waiter)?,
        };
        pace.now();
        let asleep = (0..self.desks.len()).filter(|&desk| self.desks[desk].0.dismiss());
        asleep.map(Slot).try_for_each(|slot| self.set.wake(slot))?;
        Ok(Work { ops, ..Work::default() })
    }

    fn serve(&self, own: usize, pace: &mut Pace, waiter: &mut W::Waiter<'_>) -> Result<Work> {
        let mut wakeups = self.wakeups.log(own, pace);
        let mut requests = self.requests.log(own, pace);
        // With a shared instance, a worker goes to whichever desk's wake it has taken.
        let mut place = own;
        let mut work = Work::default();
        let mut is_empty = true;
        loop {
            if is_empty {
                self.alarm.wait(&self.set, waiter)?;
                work.waits += 1;
                place = self.set.last_taken(waiter).map_or(own, |slot| slot.0);
            }
            let desk = &self.desks[place].0;
            if desk.take_dismissal() {
                return Ok(work);
            }
            if is_empty {
                wakeups.record(pace.now() - desk.filled());
            }
            self.effort.spend(&mut pace.clock_reads);
            let due = self.gap.and_then(|_| {
                self.due(place as u64 + desk.number_next() * self.desks.len() as u64)
            });
            requests.record(pace.now() - due.unwrap_or(desk.filled()));
            is_empty = desk.finish_one();
            if self.gap.is_none() {
                self.set.wake(self.dispatcher())?;
            }
        }
    }
}

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let waiters = trial.get(WAITERS)?;
    let gap = trial.get(RATE)?.map(|rate| 1e9 / rate as f64);
    let least = Duration::from_nanos(gap.unwrap_or(0.0) as u64) * MIN_REQUESTS;
    let trial = &trial.lasting(trial.duration.max(least.min(MAX_STRETCH)));
    let positions = Position::crowd(1, waiters);
    let office = Office {
        set: W::create(waiters + 1, trial.layout()?)?,
        desks: Shared::new(waiters)?,
        gap,
        opened: Shared::new(1)?,
        spare_time: trial.spare_time(),
        has_load: trial.get(LOAD)? > 0,
        backlog: Shared::new(2)?,
        lateness: Latencies::new(trial, 1, &positions)?,
        alarm: Alarm::of(trial)?,
        effort: Effort::of(trial)?,
        wakeups: Latencies::new(trial, waiters, &positions)?,
        requests: Latencies::new(trial, waiters, &positions)?,
    };
    let totals = trial.run(positions, |worker| {
        let own = worker.index.checked_sub(1);
        if own.is_none() {
            clock::sharpen_timers()?;
        }
        let mut waiter = office.set.attach(own.map_or(office.dispatcher(), Slot))?;
        worker.measure(|pace| match own {
            Some(own) => office.serve(own, pace, &mut waiter),
            None => office.dispatch(pace, &mut waiter),
        })
    })?;

    let mut measured = totals.only(Role::Follower).blocking(1);
    totals.add_machine_figures(&mut measured);
    let step = trial.clock().resolution;
    let requests = office.requests.collect();
    requests.set_as_time(&mut measured, step);
    measured.set_percentiles(
        &[(Metric::RequestP50Ns, 2), (Metric::RequestP99Ns, 100)],
        &requests.sorted,
        step,
    );
    measured.set_fairness(office.requests.counts());
    let wakeups = office.wakeups.collect();
    if wakeups.count * BUSY_RATIO > requests.count {
        measured.set_distribution(&wakeups.sorted, step);
    } else {
        measured.set_absent(
            Metric::LatencyP50Ns,
            "the workers were too busy to be woken; try: a lower rate",
        );
    }
    if gap.is_some() {
        let [due, waiting] = [0, 1].map(|index| office.backlog[index].load(Relaxed) as f64);
        measured.set(Metric::BacklogFraction, waiting / due);
        let lateness = office.lateness.collect().sorted;
        measured.set(Metric::SenderLateP50Ns, percentile(&lateness, 2));
        measured.set(Metric::SenderLateP99Ns, percentile(&lateness, 100));
    }
    Ok(office.alarm.add_expiries(&totals, measured))
}
