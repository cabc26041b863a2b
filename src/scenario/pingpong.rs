//! What does a primitive cost when workers sleep and wake each other?
//!
//! One op is a round trip: two wakes and two waits.

use platform::{Result, WaitSet};

use super::Scenario;
use super::parts::round_trip::{self, Finish};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{CHANNEL, NEAR_AND_APART, PAIRS, SCOPE, SETS, WORKERS};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Trial};

pub const SCENARIO: Scenario = Scenario {
    name: "pingpong",
    op: "a round trip: two wakes, two waits",
    headline: Metric::NsPerOp,
    takes: Primitive::is_wait_set,
    params: &[
        WORKERS.spec.preset("threads,processes"),
        NEAR_AND_APART,
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        PAIRS.spec,
    ],
    run: |trial| dispatch!(trial.primitive, W => run::<W>(trial)),
};

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let pairs = trial.get(PAIRS)?;
    let set = W::create(2 * pairs, trial.layout()?)?;
    let finish = Finish::for_lanes(pairs)?;
    let totals =
        trial.run(Position::pairs(pairs), |worker| round_trip::through(&set, &finish, worker))?;
    Ok(totals.blocking(pairs))
}
