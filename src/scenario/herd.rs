//! How many waiters does one event wake, and what does EPOLLEXCLUSIVE save?
//!
//! One op offers an event to all the waiters, and lasts until the one that
//! took it has said so.
//!
//! A waiter that wakes in vain goes back to sleep inside the kernel, unseen by
//! its own code. So wakeups are counted as the waiters' voluntary switches.

use std::os::fd::AsFd;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use platform::shared::Shared;
use platform::waitset::{EpollExclusive, Pooled, WakeFd};
use platform::{Error, Multiplexer, Result, Slot, Trigger, WaitSet};
use strum::{EnumString, VariantNames};

use super::parts::round_trip::{self, Finish};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    CHANNEL, DRAIN, INSTANCE, LOAD, POLICY, Param, SCOPE, Spec, TRIGGER, UNPINNED, WAITERS, WORKERS,
};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Role, Scenario, Subject, Totals, Trial, Work};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Exclusive {
    Off,
    On,
}

const EXCLUSIVE: Param<Exclusive> =
    Param::choice("exclusive", "EPOLLEXCLUSIVE").only(|primitive| primitive == Primitive::Epoll);

pub const SCENARIO: Scenario = Scenario {
    name: "herd",
    op: "one event offered to many waiters, until one has taken it",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec,
        UNPINNED,
        CHANNEL.spec,
        SCOPE.spec,
        EXCLUSIVE.spec.preset("off,on"),
        WAITERS.spec.fitted(|fit| format!("2,{}", fit.per_cpu(4))),
        LOAD.spec,
        POLICY.spec,
        INSTANCE.spec,
        Spec { concerns: Primitive::has_instance, ..TRIGGER.spec },
        DRAIN.spec,
    ],
    subject: Subject::Primitives { takes: |_| true, usual: Primitive::MULTIPLEXERS, run: choose },
};

fn choose(trial: &Trial<'_>) -> Result<Measurement> {
    let is_exclusive = trial.get_if_present(EXCLUSIVE)? == Some(Exclusive::On);
    if trial.is_pooled()? || trial.layout()?.trigger != Trigger::Level {
        if is_exclusive {
            return Err(Error::Unavailable("EPOLLEXCLUSIVE is measured with a level trigger and an instance each; try: --set exclusive=off".into()));
        }
        return on_one_slot::<Pooled>(trial);
    }
    if is_exclusive {
        return run::<EpollExclusive>(trial);
    }
    dispatch!(trial.primitive()?, M => run::<M>(trial), S => on_one_slot::<S>(trial))
}

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let waiters = trial.get(WAITERS)?;
    let channel = trial.get(CHANNEL)?;
    trial.need_descriptors(waiters, 1)?;
    let event = WakeFd::new(channel)?;
    let taken = WakeFd::new(channel)?;
    let finish = Finish::for_lanes(1)?;
    let left = Shared::<AtomicUsize>::new(1)?;
    let is_exclusive = trial.get_if_present(EXCLUSIVE)? == Some(Exclusive::On);
    // The dismissal is one event, which stays until the last waiter has seen it. One for each would
    // wake the whole herd each time. An exclusive event wakes only one, who passes it on.
    let leave = || -> Result<()> {
        if is_exclusive {
            event.notify()?;
        }
        let is_last = (left[0].fetch_add(1, SeqCst) + 1).is_multiple_of(waiters);
        while is_last && event.consume()? {}
        Ok(())
    };
    let totals = trial.run(Position::crowd(1, waiters), |worker| match worker.position.role {
        Role::Leader => {
            let mut set = M::watch(vec![taken.as_fd()])?;
            let mut offer = || event.notify().and_then(|()| taken.wait_in::<M>(&mut set));
            worker.measure(|pace| {
                let ops = pace.repeat_blocking(&mut offer)?;
                finish[0].declare(pace);
                event.notify()?;
                Ok(Work { ops, waits: ops, ..Work::default() })
            })
        }
        Role::Follower => {
            let mut set = M::watch(vec![event.as_fd()])?;
            worker.measure(|pace| {
                let mut work = Work::default();
                loop {
                    M::wait(&mut set)?;
                    if finish[0].is_declared(pace) {
                        return leave().map(|()| work);
                    }
                    if event.consume()? {
                        work.waits += 1;
                        // A waiter that was late for the last op may have taken the dismissal.
                        if finish[0].is_declared(pace) { &event } else { &taken }.notify()?;
                    }
                }
            })
        }
    })?;
    Ok(with_wakeups(&totals))
}

/// Where the wait itself takes the event, as a blocking `read` does.
fn on_one_slot<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let waiters = trial.get(WAITERS)?;
    let [event, taken] = [Slot(0), Slot(1)];
    trial.need_descriptors(waiters, 1)?;
    let set = W::create(2, trial.layout()?)?;
    let finish = Finish::for_lanes(1)?;
    let totals = trial.run(Position::crowd(1, waiters), |worker| {
        let role = worker.position.role;
        let (own, other) = if role == Role::Leader { (taken, event) } else { (event, taken) };
        let mut waiter = set.attach(own)?;
        worker.measure(|pace| {
            let work = round_trip::play(
                role,
                pace,
                &finish[0],
                || set.wake(other),
                || set.wait(&mut waiter),
            )?;
            // The leader has dismissed one. A wake for each might wake the whole herd each time.
            if role == Role::Leader && set.wake_many(event, waiters as u16 - 1).is_err() {
                (1..waiters).try_for_each(|_| set.wake(event))?;
            }
            Ok(work)
        })
    })?;
    Ok(with_wakeups(&totals))
}

fn with_wakeups(totals: &Totals) -> Measurement {
    let mut measured = totals.blocking(1);
    let waiters = totals.only(Role::Follower);
    measured.set_per_op_or_absent(Metric::WakeupsPerOp, waiters.sleeps());
    measured.set_fairness(waiters.work_by_worker().map(|work| work.waits));
    measured
}
