//! How long does a sleeping worker take to run again?
//!
//! One op lasts from just before the wake until the waiter runs. Only waits
//! that really slept count, which the waiter proves by its own switch count.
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

use super::Scenario;
use super::param::{CHANNEL, NEAR_AND_APART, PLACEMENT, Param, SCOPE, WORKERS};
use super::rally::Finish;
use crate::metric::Metric;
use crate::plan::Placement;
use crate::primitive::dispatch;
use crate::trial::{Latencies, Measurement, Pace, Phase, Seat, Side, Trial, Work};

const DELAY: Param<usize> =
    Param::number("delay", "microseconds that the waiter is left asleep", 10_000)
        .allowing(Duration::from_millis(5));

pub const SCENARIO: Scenario = Scenario {
    name: "wakeup",
    op: "from just before the wake until a sleeping waiter runs (CPU time and switches are the \
         waiter's)",
    headline: Metric::LatencyP50Ns,
    takes: |_| true,
    params: &[WORKERS.spec, NEAR_AND_APART, CHANNEL.spec, SCOPE.spec, DELAY.spec.preset("20")],
    run: |trial| dispatch!(trial.primitive, W => run::<W>(trial)),
};

/// Enough for a 99.9th percentile.
const LEAST_SLEEPS: u64 = 1000;
const WAITER: Slot = Slot(0);

/// Where the waiter says when it ran and whether it had slept, and so also
/// that it is about to wait again.
#[derive(Default)]
struct Mailbox(Padded<AtomicU64>);

impl Mailbox {
    fn post(&self, ran: Timestamp, slept: bool) {
        self.0.0.store(ran.0 << 1 | u64::from(slept), Release);
    }

    fn collect(&self, pause: fn()) -> (Timestamp, bool) {
        loop {
            match self.0.0.load(Acquire) {
                0 => pause(),
                message => {
                    self.0.0.store(0, Relaxed);
                    return (Timestamp(message >> 1), message & 1 == 1);
                }
            }
        }
    }
}

struct Rig<W> {
    set: W,
    mailbox: Shared<Mailbox>,
    finish: Shared<Finish>,
    latencies: Latencies,
    delay: Duration,
    /// Spins, unless the waiter needs the waker's CPU.
    pause: fn(),
}

impl<W: WaitSet> Rig<W> {
    fn sleep_often(&self, pace: &Pace, waiter: &mut W::Waiter<'_>) -> Result<Work> {
        let mut work = Work::default();
        let mut before = Switches::now()?;
        self.mailbox[0].post(clock::now(), false);
        loop {
            self.set.wait(waiter)?;
            let ran = clock::now();
            if self.finish[0].is_declared(pace) {
                return Ok(work);
            }
            let after = Switches::now()?;
            let switches = after.since(std::mem::replace(&mut before, after));
            work.ops += 1;
            self.mailbox[0].post(ran, switches.voluntary.unwrap_or(switches.total) > 0);
        }
    }

    fn wake_often(&self, pace: &Pace) -> Result<Work> {
        let least = if pace.phase == Phase::Timed { LEAST_SLEEPS } else { 10 };
        let mut log = self.latencies.log(0, pace);
        let (mut wakes, mut sleeps) = (0, 0);
        // Extra time to fall asleep in, for as long as `delay` proves too short.
        let mut grace = Duration::ZERO;
        self.mailbox[0].collect(self.pause);
        while !pace.is_past(clock::now()) || (sleeps < least && wakes < 3 * least) {
            let due = clock::now() + (self.delay + grace);
            while clock::now() < due {
                (self.pause)();
            }
            let woken = clock::now();
            self.set.wake(WAITER)?;
            let (ran, slept) = self.mailbox[0].collect(self.pause);
            wakes += 1;
            if slept {
                sleeps += 1;
                log.record(ran - woken);
                grace -= grace / 512;
            } else {
                grace = (2 * grace).clamp(Duration::from_micros(1), Duration::from_micros(500));
            }
        }
        self.finish[0].declare(pace);
        self.set.wake(WAITER)?;
        Ok(Work::default())
    }
}

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    if trial.is_counting() {
        return Ok(Measurement::uncountable("wakeup makes calls of its own to prove each sleep"));
    }
    let one_cpu = trial.get(PLACEMENT)? == Placement::SameCpu || trial.cpu_count() == 1;
    let rig = Rig {
        set: W::create(1, trial.layout()?)?,
        mailbox: Shared::new(1)?,
        finish: Finish::for_lanes(1)?,
        latencies: Latencies::new(trial, 1, 2)?,
        delay: Duration::from_micros(trial.get(DELAY)? as u64),
        pause: if one_cpu { std::thread::yield_now } else { std::hint::spin_loop },
    };
    let tally = trial.run(Seat::pairs(1), |worker| match worker.seat.side {
        Side::Leader => worker.measure(|pace| rig.wake_often(pace)),
        Side::Follower => {
            let mut waiter = rig.set.attach(WAITER)?;
            worker.measure(|pace| rig.sleep_often(pace, &mut waiter))
        }
    })?;
    let latencies = rig.latencies.sorted()?;
    if latencies.is_empty() {
        return Err(Error::Unavailable("no wait could be shown to have slept".into()));
    }
    let mut measured = tally.only(Side::Follower).costs();
    let clock = clock::quality()?;
    measured.set(Metric::NsPerOp, latencies.iter().sum::<f64>() / latencies.len() as f64);
    measured.set(Metric::SleptFraction, latencies.len() as f64 / measured.ops as f64);
    measured.set(Metric::ClockCostNs, clock.cost.as_nanos() as f64);
    measured.set(Metric::ClockResolutionNs, clock.resolution.as_nanos() as f64);
    measured.set_percentiles(&latencies, latencies.len() as u64);
    Ok(measured)
}
