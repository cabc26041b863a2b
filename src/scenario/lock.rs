//! How does a contended lock scale when its waiters sleep on the primitive?
//!
//! One op acquires the lock, holds it and releases it. With `think`, it also
//! works for a while without the lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::mutex::{Lock, Mutex, Spin};
use platform::shared::Shared;
use platform::{Error, Result, Slot, WaitSet};
use strum::{EnumString, VariantNames};

use super::parts::lwlock::{LwLock, Mode};
use super::parts::stopwatch::Stopwatch;
use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    BUCKETS, CHANNEL, CLIENTS, LOAD, PLACEMENT, POLICY, Param, ParamUnit, SCOPE, SETS, STRIDE,
    WORKERS,
};
use crate::model::primitive::Primitive;
use crate::trial::{Latencies, Pace, Position, Scenario, Subject, Trial, Work, Worker};

const HOLD: Param<Duration> =
    Param::time("hold", "nanoseconds that the lock is held", ParamUnit::Nanoseconds, 10_000_000)
        .allowing(Duration::from_micros(10));
const THINK: Param<Duration> = Param::time(
    "think",
    "nanoseconds of work between acquisitions",
    ParamUnit::Nanoseconds,
    10_000_000,
)
.allowing(Duration::from_micros(10));
const SPIN: Param<Duration> = Param::time(
    "spin",
    "nanoseconds for which a waiter spins before it sleeps",
    ParamUnit::Nanoseconds,
    10_000_000,
)
.allowing(Duration::from_micros(10))
.added("0");
const SHARED: Param<usize> =
    Param::number("shared", "percent of acquisitions that are shared", 100)
        .in_unit(ParamUnit::Percent);

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Kind {
    Lwlock,
    Pthread,
    Pi,
    Spin,
}

const KIND: Param<Kind> = Param::choice(
    "kind",
    "PostgreSQL's LWLock, or the C library's mutex, inheriting mutex or spinlock",
)
.only(|primitive| primitive == Primitive::Futex)
.added("lwlock");

/// A trial has room for this many ops at the least, so that one more or less is within 1%.
const MIN_OPS: u32 = 100;
/// Trials without an op are made again until they have taken this long.
const MAX_LOST: Duration = Duration::from_secs(3);

pub const SCENARIO: Scenario = Scenario {
    name: "lock",
    op: "acquire, hold, release (p50 and p99 are the time to acquire)",
    headline: Metric::OpsPerS,
    params: &[
        WORKERS.spec.preset("processes"),
        PLACEMENT.spec.fitted(|fit| {
            if fit.is_untouched && fit.can_pin() { "spread" } else { "unpinned" }.into()
        }),
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        STRIDE.spec.preset("128"),
        // The lock changes hands through the primitive only if each worker has a CPU, and thinks for
        // as long as another takes to wake. Otherwise the holder takes it again while the rest sleep on.
        HOLD.spec.fitted(|fit| if fit.is_untouched { "50000" } else { "20000" }.into()),
        THINK.spec.fitted(|fit| if fit.is_untouched { "30000" } else { "0" }.into()),
        SHARED.spec,
        CLIENTS
            .spec
            .fitted(|fit| if fit.is_untouched { fit.sweep_to_cpus(2) } else { fit.sweep(2) }),
        BUCKETS.spec,
        LOAD.spec,
        POLICY.spec,
        KIND.spec,
        SPIN.spec,
    ],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::MULTIPLEXERS_AND_SEMAPHORES,
        run: |trial| match trial.get(KIND)? {
            Kind::Lwlock => with_wait_set!(lwlock, trial),
            Kind::Pthread => of_the_library(trial, Mutex::new(trial.layout()?.scope, false)?),
            Kind::Pi => of_the_library(trial, Mutex::new(trial.layout()?.scope, true)?),
            Kind::Spin => of_the_library(trial, Spin::new(trial.layout()?.scope)?),
        },
    },
};

/// Runs `hold`, and checks that the lock kept others out meanwhile. The
/// version is odd while an exclusive holder is inside.
#[inline]
fn guard(version: &AtomicU64, mode: Mode, hold: impl FnOnce()) -> Result<()> {
    let before = version.load(Relaxed);
    let step = u64::from(mode == Mode::Exclusive);
    if mode == Mode::Exclusive {
        version.store(before + 1, Relaxed);
    }
    hold();
    if before % 2 == 1 || version.load(Relaxed) != before + step {
        return Err(Error::Failed("the lock let in two conflicting holders".into()));
    }
    if mode == Mode::Exclusive {
        version.store(before + 2, Relaxed);
    }
    Ok(())
}

fn hold_and_think(trial: &Trial<'_>) -> Result<[Duration; 2]> {
    Ok([trial.need_to_time(trial.get(HOLD)?)?, trial.need_to_time(trial.get(THINK)?)?])
}

/// Whether an acquisition has waited cannot be seen from outside.
fn of_the_library<L: Lock>(trial: &Trial<'_>, lock: L) -> Result<Measurement> {
    if trial.get(SHARED)? > 0 || !trial.get(SPIN)?.is_zero() {
        return Err(Error::Unavailable(
            "only kind=lwlock can be shared, or be told to spin; try: --set shared=0 --set spin=0"
                .into(),
        ));
    }
    let [hold, think] = hold_and_think(trial)?;
    let version = Shared::<AtomicU64>::new(1)?;
    let mut measured = contend(trial, &|worker, latencies| {
        let index = worker.index;
        worker.measure_steady(|pace, window| {
            let mut stopwatch = Stopwatch::new(trial, latencies.log(index, pace), hold + think);
            let ops = pace.repeat_blocking(|| {
                stopwatch.start();
                lock.hold(|| {
                    stopwatch.stop();
                    guard(&version[0], Mode::Exclusive, || {
                        Pace::spin(hold, &mut window.clock_reads)
                    })
                })??;
                stopwatch.record(&mut window.clock_reads);
                Pace::spin(think, &mut window.clock_reads);
                Ok(())
            })?;
            Ok(Work { ops, waits: ops, ..Work::default() })
        })
    })?;
    if L::YIELDS {
        let sleeps = [Metric::SleptFraction, Metric::VoluntarySwitchesPerOp];
        measured.metrics.retain(|metric| !sleeps.contains(&metric));
        for metric in sleeps {
            measured
                .set_absent(metric, "this spinlock yields, which the system counts like a sleep");
        }
    }
    Ok(measured)
}

fn lwlock<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let clients = trial.get(CLIENTS)?;
    let shared = trial.get(SHARED)?;
    let [hold, think] = hold_and_think(trial)?;
    let spin = trial.need_to_time(trial.get(SPIN)?)?;
    let lock = LwLock::new(W::create(clients, trial.layout()?)?, clients)?;
    let version = Shared::<AtomicU64>::new(1)?;
    contend(trial, &|worker, latencies| {
        let index = worker.index;
        let mut handle = lock.attach(Slot(worker.index))?;
        let mut random = fastrand::Rng::with_seed(trial.seed() ^ worker.index as u64);
        worker.measure_steady(|pace, window| {
            let mut waits = 0;
            let mut stopwatch = Stopwatch::new(trial, latencies.log(index, pace), hold + think);
            let ops = pace.repeat_blocking(|| {
                let mode =
                    if random.usize(..100) < shared { Mode::Shared } else { Mode::Exclusive };
                stopwatch.start();
                if spin.is_zero() || !handle.spin_for(mode, spin, &mut window.clock_reads) {
                    waits += u64::from(handle.acquire(mode, || window.look())?);
                }
                stopwatch.stop();
                guard(&version[0], mode, || Pace::spin(hold, &mut window.clock_reads))?;
                handle.release(mode)?;
                stopwatch.record(&mut window.clock_reads);
                Pace::spin(think, &mut window.clock_reads);
                Ok(())
            })?;
            Ok(Work { ops, waits, ..Work::default() })
        })
    })
}

fn contend(
    trial: &Trial<'_>,
    take_turns: &(dyn Fn(&mut Worker<'_>, &Latencies) -> Result<()> + Sync),
) -> Result<Measurement> {
    let clients = trial.get(CLIENTS)?;
    let [hold, think] = hold_and_think(trial)?;
    let trial = &trial.lasting(trial.duration.max(MIN_OPS * (hold + think)));
    let positions = Position::crowd(clients.div_ceil(2), clients / 2);
    let latencies = Latencies::new(trial, clients, &positions)?;
    // A stall may outlast the whole window. It then counts against the next try, as one in a warm-up does.
    let mut lost_ns = 0;
    let (totals, mut measured) = loop {
        let totals = trial.run(positions.clone(), |worker| take_turns(worker, &latencies))?;
        let measured = totals.blocking(clients);
        if measured.ops > 0 {
            break (totals, measured);
        }
        lost_ns += measured.untimed_ns.unwrap_or_default();
        if Duration::from_nanos(lost_ns) > MAX_LOST {
            return Err(Error::Disturbed("no worker got a CPU for the whole trial".into()));
        }
    };
    measured.untimed_ns = measured.untimed_ns.map(|own| own + lost_ns);
    // Any acquisition might have slept, and not only those that found the lock taken.
    if let Ok(sleeps) = totals.sleeps() {
        measured.set_per_op(Metric::SleptFraction, sleeps.min(totals.work().waits));
    }
    measured.set_distribution(&latencies.collect().sorted, trial.clock().resolution);
    measured.set_fairness(totals.work_by_worker().map(|work| work.ops));
    Ok(measured)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_holders_are_caught_unless_both_are_shared() {
        let overlap = |outer, inner| {
            let version = AtomicU64::new(0);
            let mut inside = Ok(());
            guard(&version, outer, || inside = guard(&version, inner, || ())).and(inside)
        };
        assert!(overlap(Mode::Shared, Mode::Shared).is_ok());
        assert!(overlap(Mode::Shared, Mode::Exclusive).is_err());
        assert!(overlap(Mode::Exclusive, Mode::Shared).is_err());
        assert!(overlap(Mode::Exclusive, Mode::Exclusive).is_err());
    }
}
