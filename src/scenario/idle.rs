//! How does the cost of a wait grow with the descriptors that have nothing to say?
//!
//! One op is a wake, then a wait, among idle sockets. On the blocking path the
//! wake goes to a partner, which watches nothing else and wakes us back.

use std::os::fd::AsFd;

use super::parts::descriptors::{Descriptors, Ready};
use platform::waitset::WakeFd;
use platform::{Multiplexer, Result};
use strum::{EnumString, VariantNames};

use super::parts::alarm::Alarm;
use super::parts::round_trip::{self, Finish};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{CHANNEL, IDLE, NEAR, PATH, POLICY, Param, Path, TIMEOUT, WORKERS};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Role, Scenario, Subject, Trial, unknown_case};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Lifetime {
    Persistent,
    PerWait,
}

const READY: Param<Ready> = Param::choice("ready", "where the one busy descriptor comes");
const LIFETIME: Param<Lifetime> =
    Param::choice("lifetime", "whether each wait builds its set anew");

pub const SCENARIO: Scenario = Scenario {
    name: "idle",
    op: "wake, then wait, among idle descriptors (when blocking, a partner returns the wake)",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec,
        NEAR,
        CHANNEL.spec,
        PATH.spec,
        LIFETIME.spec,
        READY.spec,
        IDLE.spec.preset("0,10,100,900"),
        TIMEOUT.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: Primitive::watches_descriptors,
        usual: Primitive::MULTIPLEXERS,
        run: |trial| dispatch!(trial.primitive()?, M => run::<M>(trial), S => Err(unknown_case())),
    },
};

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let partner = WakeFd::new(trial.get(CHANNEL)?)?;
    let own = Descriptors::open(trial, trial.get(READY)?)?;
    let per_wait = trial.get(LIFETIME)? == Lifetime::PerWait;
    let alarm = Alarm::of(trial)?;
    let wait = |set: &mut M::Set<'_>| {
        if per_wait {
            M::renew(set)?;
        }
        alarm.wait_in::<M>(&own.wake_fd, set)
    };
    if trial.get(PATH)? == Path::Uncontended {
        let totals = trial.run(Position::alone(), |worker| {
            let mut set = M::watch(own.list())?;
            worker
                .measure(|pace| pace.repeat(|| own.wake_fd.notify().and_then(|()| wait(&mut set))))
        })?;
        return Ok(totals.uncontended());
    }
    let finish = Finish::for_lanes(1)?;
    let totals = trial.run(Position::pairs(1), |worker| match worker.position.role {
        role @ Role::Leader => {
            let mut set = M::watch(own.list())?;
            worker.measure(|pace| {
                round_trip::play(role, pace, &finish[0], || partner.notify(), || wait(&mut set))
            })
        }
        role @ Role::Follower => {
            let mut set = M::watch(vec![partner.as_fd()])?;
            let mut wait = || partner.wait_in::<M>(&mut set);
            worker.measure(|pace| {
                round_trip::play(role, pace, &finish[0], || own.wake_fd.notify(), &mut wait)
            })
        }
    })?;
    Ok(alarm.add_expiries(&totals, totals.blocking(1)))
}
