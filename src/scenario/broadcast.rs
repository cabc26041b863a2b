//! What does it cost to wake many sleepers, one by one or all at once?
//!
//! One op wakes them all, and lasts until the last to run has woken the waker.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;

use platform::shared::Shared;
use platform::waitset::{Futex, Requeue};
use platform::{Error, Result, Slot, WaitSet};
use strum::{EnumString, VariantNames};

use super::parts::alarm::Alarm;
use super::parts::round_trip::Finish;
use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    BUCKETS, CHANNEL, LOAD, POLICY, Param, SCOPE, SETS, TIMEOUT, UNPINNED, WAITERS, WORKERS,
};
use crate::model::primitive::Primitive;
use crate::trial::{Position, Role, Scenario, Subject, Trial, Work};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Wake {
    Each,
    All,
    Requeue,
}

const WAKE: Param<Wake> =
    Param::choice("wake", "a call for each sleeper, one for all, or a futex's requeue");

pub const SCENARIO: Scenario = Scenario {
    name: "broadcast",
    op: "one wake of all the sleepers, until the last has run",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec,
        UNPINNED,
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        WAKE.spec.preset("each,all"),
        WAITERS.spec.fitted(|fit| fit.per_cpu(4).to_string()),
        TIMEOUT.spec,
        BUCKETS.spec,
        LOAD.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::COMMON,
        run: |trial| {
            if trial.get(WAKE)? == Wake::Requeue {
                requeue(trial)
            } else {
                with_wait_set!(run, trial)
            }
        },
    },
};

const WAKER: Slot = Slot(0);

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let waiters = trial.get(WAITERS)?;
    let wake = trial.get(WAKE)?;
    let alarm = Alarm::of(trial)?;
    // io_uring's way is a batch of wakes. The others wake all who sleep on one slot. They use two
    // slots in turn, so that a quick sleeper cannot take a slow one's wake.
    let shares_slots = wake == Wake::All && trial.primitive()? != Primitive::IoUringFutex;
    let slots: Vec<Slot> = (1..=if shares_slots { 2 } else { waiters }).map(Slot).collect();
    trial.need_descriptors(4 * waiters, 2)?;
    let set = W::create(slots.len() + 1, trial.layout()?)?;
    let have_run = Shared::<AtomicUsize>::new(1)?;
    let finish = Finish::for_lanes(1)?;

    let totals = trial.run(Position::crowd(1, waiters), |worker| {
        let mut turn = 0;
        if worker.position.role == Role::Leader {
            let mut own = set.attach(WAKER)?;
            let mut wake_all = |own: &mut W::Waiter<'_>| {
                turn ^= 1;
                match wake {
                    Wake::All if shares_slots => set.wake_many(slots[turn], waiters as u16),
                    Wake::All => set.wake_each(own, &slots),
                    Wake::Each | Wake::Requeue => slots.iter().try_for_each(|&slot| set.wake(slot)),
                }
            };
            return worker.measure(|pace| {
                let ops =
                    pace.repeat_blocking(|| wake_all(&mut own).and_then(|()| set.wait(&mut own)))?;
                finish[0].declare(pace);
                wake_all(&mut own).map(|()| Work { ops, waits: ops, ..Work::default() })
            });
        }
        let own = if shares_slots { &slots } else { &slots[worker.index - 1..][..1] };
        let mut own = own.iter().map(|&slot| set.attach(slot)).collect::<Result<Vec<_>>>()?;
        worker.measure(|pace| {
            let mut work = Work::default();
            loop {
                turn ^= usize::from(shares_slots);
                alarm.wait(&set, &mut own[turn])?;
                work.waits += 1;
                if finish[0].is_declared(pace) {
                    return Ok(work);
                }
                if (have_run[0].fetch_add(1, AcqRel) + 1).is_multiple_of(waiters) {
                    set.wake(WAKER)?;
                }
            }
        })
    })?;
    Ok(alarm.add_expiries(&totals, totals.blocking(1)))
}

/// One sleeper is woken, and each wakes the next.
fn requeue(trial: &Trial<'_>) -> Result<Measurement> {
    if trial.primitive()? != Primitive::Futex || Alarm::of(trial)?.timeout.is_some() {
        return Err(Error::Unavailable(
            "only the primitive futex requeues, and without a timeout".into(),
        ));
    }
    let waiters = trial.get(WAITERS)?;
    let sleepers = Requeue::new(trial.layout()?.scope)?;
    let set = Futex::create(1, trial.layout()?)?;
    let have_run = Shared::<AtomicUsize>::new(1)?;
    let finish = Finish::for_lanes(1)?;
    let totals = trial.run(Position::crowd(1, waiters), |worker| {
        if worker.position.role == Role::Leader {
            let mut own = set.attach(WAKER)?;
            return worker.measure(|pace| {
                let ops = pace
                    .repeat_blocking(|| sleepers.broadcast().and_then(|()| set.wait(&mut own)))?;
                finish[0].declare(pace);
                sleepers.broadcast().map(|()| Work { ops, waits: ops, ..Work::default() })
            });
        }
        let mut seen = 0;
        worker.measure(|pace| {
            let mut work = Work::default();
            loop {
                sleepers.wait(&mut seen)?;
                work.waits += 1;
                if finish[0].is_declared(pace) {
                    return Ok(work);
                }
                if (have_run[0].fetch_add(1, AcqRel) + 1).is_multiple_of(waiters) {
                    set.wake(WAKER)?;
                }
            }
        })
    })?;
    Ok(totals.blocking(1))
}
