//! What does it cost to build the means of waiting, as a program does that
//! builds it for every wait?
//!
//! One op creates, registers and destroys. The descriptors and the shared
//! memory exist already, as they would in a server, so for `poll` and `select`
//! it only fills an array.

use std::hint::black_box;

use platform::{Multiplexer, Result, Semaphores};

use super::parts::descriptors::{Descriptors, Ready};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{CHANNEL, IDLE, NEAR, POLICY, WORKERS};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Scenario, Subject, Trial};

pub const SCENARIO: Scenario = Scenario {
    name: "setup",
    op: "create, register, destroy",
    headline: Metric::NsPerOp,
    params: &[WORKERS.spec, NEAR, CHANNEL.spec, IDLE.spec.preset("0,100"), POLICY.spec],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::WAIT_SETS,
        run: |trial| dispatch!(trial.primitive()?, M => multiplexer::<M>(trial), S => semaphore::<S>(trial)),
    },
};

fn multiplexer<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let descriptors = Descriptors::open(trial, Ready::First)?;
    let totals = trial.run(Position::alone(), |worker| {
        let mut set = M::watch(descriptors.list())?;
        worker.measure(|pace| pace.repeat(|| M::renew(black_box(&mut set))))
    })?;
    Ok(totals.uncontended())
}

fn semaphore<S: Semaphores>(trial: &Trial<'_>) -> Result<Measurement> {
    let layout = trial.layout()?;
    let totals = trial.run(Position::alone(), |worker| {
        let mut set = S::create(1, layout)?;
        // Only io_uring's waiter is more than a number.
        worker.measure(|pace| {
            pace.repeat(|| {
                black_box(&mut set).renew().and_then(|()| set.attach(platform::Slot(0)).map(drop))
            })
        })
    })?;
    Ok(totals.uncontended())
}
