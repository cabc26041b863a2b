//! What does the kernel's path cost when a call finds nothing to do, and how does that scale?
//!
//! One op is such a call: a zero timeout with nothing ready, a wait on a futex whose value differs,
//! or a wake of nobody. Each worker has descriptors or a slot of its own.

use std::time::Duration;

use platform::waitset::{EmptyCalls, Futex, IoUringFutex, SysvSem, WakeFd};
use platform::{Error, Multiplexer, Result, Slot};
use strum::{EnumString, VariantNames};

use super::parts::descriptors::{Descriptors, Ready};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    BUCKETS, CHANNEL, CLIENTS, IDLE, PLACEMENT, POLICY, Param, SCOPE, SETS, STRIDE, WORKERS,
};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Scenario, Subject, Trial, Worker, unknown_case};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Call {
    Wait,
    Wake,
}

const CALL: Param<Call> = Param::choice("call", "a wait that does not sleep, or a wake of nobody");

pub const SCENARIO: Scenario = Scenario {
    name: "nowait",
    op: "a call that enters the kernel and finds nothing to do",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec,
        PLACEMENT.spec.fitted(|fit| if fit.can_pin() { "spread" } else { "unpinned" }.into()),
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        STRIDE.spec.preset("128"),
        CALL.spec.fitted(|fit| {
            if fit.primitive.is_some_and(is_futex) { "wait,wake" } else { "wait" }.into()
        }),
        IDLE.spec,
        CLIENTS.spec,
        BUCKETS.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        // The others find that out in user space.
        takes: |primitive| {
            primitive.has_channel() || is_futex(primitive) || primitive == Primitive::SysvSem
        },
        usual: Primitive::COMMON,
        run: |trial| match (trial.primitive()?, trial.get(CALL)?) {
            (Primitive::Futex, call) => on_slots::<Futex>(trial, call),
            (Primitive::IoUringFutex, call) => on_slots::<IoUringFutex>(trial, call),
            (_, Call::Wake) => Err(Error::Unavailable(
                "only a futex can wake nobody; any other primitive keeps the wake".into(),
            )),
            (Primitive::SysvSem, call) => on_slots::<SysvSem>(trial, call),
            (Primitive::Read, _) => read(trial),
            (primitive, _) => {
                dispatch!(primitive, M => multiplex::<M>(trial), S => Err(unknown_case()))
            }
        },
    },
};

fn is_futex(primitive: Primitive) -> bool {
    matches!(primitive, Primitive::Futex | Primitive::IoUringFutex)
}

fn in_each_client(
    trial: &Trial<'_>,
    descriptors: usize,
    work: impl Fn(&mut Worker<'_>) -> Result<()> + Sync,
) -> Result<Measurement> {
    let clients = trial.get(CLIENTS)?;
    trial.need_descriptors(clients * descriptors, descriptors)?;
    Ok(trial.run(Position::crowd(clients.div_ceil(2), clients / 2), work)?.uncontended())
}

fn on_slots<W: EmptyCalls>(trial: &Trial<'_>, call: Call) -> Result<Measurement> {
    let set = W::create(trial.get(CLIENTS)?, trial.layout()?)?;
    in_each_client(trial, 1, |worker| {
        let mut waiter = set.attach(Slot(worker.index))?;
        worker.lead(|pace| match call {
            Call::Wait => pace.repeat(|| set.wait_in_vain(&mut waiter)),
            Call::Wake => pace.repeat(|| set.wake_nobody(&mut waiter)),
        })
    })
}

fn read(trial: &Trial<'_>) -> Result<Measurement> {
    in_each_client(trial, 2, |worker| {
        let empty = WakeFd::new(trial.get(CHANNEL)?)?;
        worker.lead(|pace| pace.repeat(|| empty.consume().map(drop)))
    })
}

fn multiplex<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    in_each_client(trial, trial.get(IDLE)? + 4, |worker| {
        let descriptors = Descriptors::open(trial, Ready::First)?;
        let mut set = M::watch(descriptors.list())?;
        worker.lead(|pace| pace.repeat(|| M::wait_for(&mut set, Duration::ZERO).map(drop)))
    })
}
