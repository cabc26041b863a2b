//! What does a primitive cost when nobody has to sleep?
//!
//! One op is a wake, then a wait, in one thread.

use platform::{Result, Slot, WaitSet};

use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{CHANNEL, NEAR, POLICY, SCOPE, WORKERS};
use crate::model::primitive::Primitive;
use crate::trial::{Position, Scenario, Subject, Trial, Worker};

pub const SCENARIO: Scenario = Scenario {
    name: "uncontended",
    op: "wake, then wait, in one thread",
    headline: Metric::NsPerOp,
    params: &[WORKERS.spec, NEAR, CHANNEL.spec, SCOPE.spec, POLICY.spec],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::WAIT_SETS,
        run: |trial| with_wait_set!(run, trial),
    },
};

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let set = W::create(1, trial.layout()?)?;
    Ok(trial.run(Position::alone(), |worker| wake_self(&set, worker))?.uncontended())
}

pub(super) fn wake_self<W: WaitSet>(set: &W, worker: &mut Worker<'_>) -> Result<()> {
    let slot = Slot(worker.index);
    let mut waiter = set.attach(slot)?;
    worker.lead(|pace| {
        let waiter = &mut waiter;
        // Moved in, so that the loop keeps them in registers.
        pace.repeat(move || {
            set.wake(slot)?;
            set.wait(waiter)
        })
    })
}
