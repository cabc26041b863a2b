//! What does it cost to build the means of waiting, as a program does that
//! builds it for every wait?
//!
//! One op creates, registers and destroys. The descriptors and the shared
//! memory exist already, as they would in a server, so for `poll` and `select`
//! it only fills an array.

use std::hint::black_box;

use platform::{Multiplexer, Result, Semaphores};

use super::Scenario;
use super::idle::{Descriptors, Ready};
use super::param::{CHANNEL, IDLE, NEAR, WORKERS};
use crate::metric::Metric;
use crate::primitive::dispatch;
use crate::trial::{Measurement, Seat, Trial};

pub const SCENARIO: Scenario = Scenario {
    name: "setup",
    op: "create, register, destroy",
    headline: Metric::NsPerOp,
    takes: |_| true,
    params: &[WORKERS.spec, NEAR, CHANNEL.spec, IDLE.spec.preset("0,100")],
    run: |trial| dispatch!(trial.primitive, M => multiplexer::<M>(trial), S => semaphore::<S>(trial)),
};

fn multiplexer<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let descriptors = Descriptors::open(trial, Ready::First)?;
    let tally = trial.run(Seat::alone(), |worker| {
        let mut set = M::watch(descriptors.list())?;
        worker.measure(|pace| pace.repeat(|| M::renew(black_box(&mut set))))
    })?;
    Ok(tally.uncontended())
}

fn semaphore<S: Semaphores>(trial: &Trial<'_>) -> Result<Measurement> {
    let layout = trial.layout()?;
    let tally = trial.run(Seat::alone(), |worker| {
        let mut set = S::create(1, layout)?;
        worker.measure(|pace| pace.repeat(|| black_box(&mut set).renew()))
    })?;
    Ok(tally.uncontended())
}
