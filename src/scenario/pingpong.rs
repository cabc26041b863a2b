//! What does a primitive cost when workers sleep and wake each other?
//!
//! One op is a round trip: two wakes and two waits.

use platform::{Result, WaitSet};

use super::parts::alarm::Alarm;
use super::parts::breaches;
use super::parts::round_trip::{self, Finish};
use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    BUCKETS, CHANNEL, DRAIN, LOAD, NEAR_AND_APART, PAIRS, POLICY, SCOPE, SETS, TIMEOUT, TRIGGER,
    WORKERS,
};
use crate::model::primitive::Primitive;
use crate::trial::{Position, Role, Scenario, Subject, Trial};

pub const SCENARIO: Scenario = Scenario {
    name: "pingpong",
    op: "a round trip: two wakes, two waits",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec.preset("threads,processes"),
        NEAR_AND_APART,
        CHANNEL.spec,
        SETS.spec,
        SCOPE.spec,
        PAIRS.spec,
        TIMEOUT.spec,
        TRIGGER.spec,
        BUCKETS.spec,
        LOAD.spec,
        POLICY.spec,
        DRAIN.spec,
    ],
    subject: Subject::Primitives {
        takes: |_| true,
        usual: Primitive::WAIT_SETS,
        run: |trial| with_wait_set!(traceable run, trial),
    },
};

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let pairs = trial.get(PAIRS)?;
    let set = W::create(2 * pairs, trial.layout()?)?;
    let alarm = Alarm::of(trial)?;
    let finish = Finish::for_lanes(pairs)?;
    let totals = trial
        .run(Position::pairs(pairs), |worker| round_trip::through(&set, &alarm, &finish, worker))?;
    let mut measured = alarm.add_expiries(&totals, totals.blocking(pairs));
    // A follower waits once in each op, unless one of the two has gone on without a wake.
    if totals.only(Role::Follower).work().waits != totals.work().ops {
        measured.faults.push(breaches::no_wake());
    }
    Ok(measured)
}
