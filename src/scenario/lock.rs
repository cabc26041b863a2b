//! How does a contended lock scale when its waiters sleep on the primitive?
//!
//! One op acquires the lock, holds it and releases it. With `think`, it also
//! works for a while without the lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::shared::Shared;
use platform::{Error, Result, Slot, WaitSet, clock};

use super::Scenario;
use super::lwlock::{LwLock, Mode};
use super::param::{self, CHANNEL, CLIENTS, Param, SCOPE, SETS, STRIDE, UNPINNED, WORKERS};
use crate::metric::Metric;
use crate::primitive::dispatch;
use crate::trial::{Measurement, Seat, Trial, Work};

const HOLD: Param<usize> = Param::number("hold", "nanoseconds that the lock is held", 10_000_000)
    .allowing(Duration::from_micros(10));
const THINK: Param<usize> =
    Param::number("think", "nanoseconds of work between acquisitions", 10_000_000)
        .allowing(Duration::from_micros(10));
const SHARED: Param<usize> =
    Param::number("shared", "percent of acquisitions that are shared", 100);

pub const SCENARIO: Scenario = Scenario {
    name: "lock",
    op: "acquire, hold, release",
    headline: Metric::OpsPerS,
    takes: |_| true,
    params: &[
        WORKERS.spec.preset("processes"),
        UNPINNED,
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        STRIDE.spec.preset("128"),
        // After a much shorter hold, the holder takes the lock again and again while the others sleep on.
        HOLD.spec.preset("20000"),
        THINK.spec,
        SHARED.spec,
        CLIENTS.spec.fitted(|site, _| param::sweep(site, 2)),
    ],
    run: |trial| dispatch!(trial.primitive, W => run::<W>(trial)),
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

/// Stays busy for a time, and tells how often it read the clock.
#[inline]
fn spin(time: Duration) -> u64 {
    if time.is_zero() {
        return 0;
    }
    let (end, mut reads) = (clock::now() + time, 2);
    while clock::now() < end {
        reads += 1;
    }
    reads
}

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let (clients, shared) = (trial.get(CLIENTS)?, trial.get(SHARED)?);
    let hold = Duration::from_nanos(trial.get(HOLD)? as u64);
    let think = Duration::from_nanos(trial.get(THINK)? as u64);
    let lock = LwLock::new(W::create(clients, trial.layout()?)?, clients)?;
    let version = Shared::<AtomicU64>::new(1)?;
    let tally = trial.run(Seat::crowd(clients.div_ceil(2), clients / 2), |worker| {
        let mut handle = lock.attach(Slot(worker.index))?;
        let mut dice = fastrand::Rng::with_seed(trial.seed() ^ worker.index as u64);
        worker.measure(|pace| {
            handle.waits = 0;
            let mut clock_reads = 0;
            let ops = pace.repeat_blocking(|| {
                let mode = if dice.usize(..100) < shared { Mode::Shared } else { Mode::Exclusive };
                handle.acquire(mode)?;
                guard(&version[0], mode, || clock_reads += spin(hold))?;
                handle.release(mode).map(|()| clock_reads += spin(think))
            })?;
            pace.clock_reads += clock_reads;
            Ok(Work { ops, waits: handle.waits, ..Work::default() })
        })
    })?;
    let mut measured = tally.blocking(clients);
    measured.set_fairness(tally.ops_by_worker());
    Ok(measured)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_holders_are_caught_unless_both_are_shared() {
        let overlap = |outer, inner| {
            let (version, mut inside) = (AtomicU64::new(0), Ok(()));
            guard(&version, outer, || inside = guard(&version, inner, || ())).and(inside)
        };
        assert!(overlap(Mode::Shared, Mode::Shared).is_ok());
        assert!(overlap(Mode::Shared, Mode::Exclusive).is_err());
        assert!(overlap(Mode::Exclusive, Mode::Shared).is_err());
        assert!(overlap(Mode::Exclusive, Mode::Exclusive).is_err());
    }
}
