//! How many events can one waiter take from many wakers, and how many does each wait bring?
//!
//! One op is an event. A multiplexer watches a descriptor for each waker, and the other
//! primitives have one slot for all. A waker yields until the waiter allows it another event, so
//! wakers never sleep, and CPU time and switches are the waiter's alone.

use std::os::fd::AsFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use platform::shared::{Padded, Shared};
use platform::waitset::{Events, Instance, WakeFd};
use platform::{Drain, Multiplexer, Result, Slot, Trigger, WaitSet, limits};

use super::parts::round_trip::Finish;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    BUCKETS, CHANNEL, DRAIN, POLICY, Param, SCOPE, TRIGGER, UNPINNED, WORKERS,
};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Role, Scenario, Subject, Trial, Work, Worker};

const WAKERS: Param<usize> = Param::workers("wakers", "workers that wake the one waiter");

pub const SCENARIO: Scenario = Scenario {
    name: "fanin",
    op: "an event from one of many wakers, taken by the one waiter (CPU time and switches are the waiter's)",
    headline: Metric::OpsPerS,
    params: &[
        WORKERS.spec,
        UNPINNED,
        CHANNEL.spec,
        SCOPE.spec,
        WAKERS.spec.fitted(|fit| fit.per_cpu(2).to_string()),
        TRIGGER.spec,
        BUCKETS.spec,
        POLICY.spec,
        DRAIN.spec,
    ],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::COMMON,
        run: |trial| dispatch!(trial.primitive()?, M => descriptors::<M>(trial), S => one_slot::<S>(trial)),
    },
};

struct Funnel {
    /// How many events each waker may send besides its first. Only the waiter writes them.
    allowed: Shared<Padded<AtomicU64>>,
    finish: Shared<Finish>,
}

impl Funnel {
    #[inline]
    fn allow(&self, waker: usize) {
        let allowed = &self.allowed[waker].0;
        allowed.store(allowed.load(Relaxed) + 1, Relaxed);
    }

    /// `wait` gives the number of events that it took.
    fn collect(
        &self,
        worker: &mut Worker<'_>,
        mut wait: impl FnMut() -> Result<u64>,
    ) -> Result<()> {
        worker.measure(|pace| {
            let mut ops = 0;
            let waits = pace.repeat_blocking(|| wait().map(|events| ops += events))?;
            self.finish[0].declare(pace);
            Ok(Work { ops, waits, ..Work::default() })
        })
    }

    fn run(
        trial: &Trial<'_>,
        waiter: impl Fn(&Self, &mut Worker<'_>) -> Result<()> + Sync,
        wake: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<Measurement> {
        let wakers = trial.get(WAKERS)?;
        let funnel = Self { allowed: Shared::new(wakers)?, finish: Finish::for_lanes(1)? };
        let totals = trial.run(Position::crowd(1, wakers), |worker| {
            let Some(own) = worker.index.checked_sub(1) else { return waiter(&funnel, worker) };
            let mut sent = 0;
            worker.measure(|pace| {
                while !funnel.finish[0].is_declared(pace) {
                    if sent <= funnel.allowed[own].0.load(Relaxed) {
                        wake(own).map(|()| sent += 1)?
                    } else {
                        std::thread::yield_now()
                    }
                }
                Ok(Work::default())
            })
        })?;
        let mut measured = totals.only(Role::Leader).blocking(1);
        totals.add_machine_figures(&mut measured);
        measured.set(Metric::EventsPerWait, measured.ops as f64 / totals.work().waits as f64);
        Ok(measured)
    }
}

fn descriptors<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let wakers = trial.get(WAKERS)?;
    let layout = trial.layout()?;
    limits::need_descriptors(2 * wakers)?;
    let sources = (0..wakers).map(|_| WakeFd::new(layout.channel)).collect::<Result<Vec<_>>>()?;
    if trial.is_pooled()? {
        return armed_or_undrained(trial, &sources);
    }
    let waiter = |funnel: &Funnel, worker: &mut Worker<'_>| {
        let mut set = layout.trigger.watch::<M>(sources.iter().map(AsFd::as_fd).collect())?;
        funnel.collect(worker, || {
            let mut events = 0;
            for &waker in M::wait(&mut set)? {
                if sources[waker].consume()? {
                    // It cannot know that there is no more.
                    if layout.trigger == Trigger::Edge {
                        sources[waker].consume()?;
                    }
                    funnel.allow(waker);
                    events += 1;
                }
            }
            Ok(events)
        })
    };
    Funnel::run(trial, waiter, |waker| sources[waker].notify())
}

/// A waker has one event under way at the most, so each report is one.
fn armed_or_undrained(trial: &Trial<'_>, sources: &[WakeFd]) -> Result<Measurement> {
    let layout = trial.layout()?;
    let waiter = |funnel: &Funnel, worker: &mut Worker<'_>| {
        let instance =
            Instance::watch(&sources.iter().map(AsFd::as_fd).collect::<Vec<_>>(), layout.trigger)?;
        let mut events = Events::with_room(sources.len());
        funnel.collect(worker, || {
            let wakers = instance.wait(&mut events, None)?;
            for &waker in wakers {
                if layout.drain == Drain::Yes {
                    sources[waker].consume()?;
                    instance.arm(sources[waker].as_fd(), waker)?;
                }
                funnel.allow(waker);
            }
            Ok(wakers.len() as u64)
        })
    };
    Funnel::run(trial, waiter, |waker| sources[waker].notify())
}

/// Nothing tells whose event it was, so the wakers are allowed theirs in turn.
fn one_slot<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let set = W::create(1, trial.layout()?)?;
    let waiter = |funnel: &Funnel, worker: &mut Worker<'_>| {
        let mut waiter = set.attach(Slot(0))?;
        let mut turns = (0..funnel.allowed.len()).cycle();
        funnel.collect(worker, || {
            set.wait(&mut waiter)?;
            funnel.allow(turns.next().unwrap_or_default());
            Ok(1)
        })
    };
    Funnel::run(trial, waiter, |_| set.wake(Slot(0)))
}
