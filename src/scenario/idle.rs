//! How does the cost of a wait grow with the descriptors that have nothing to say?
//!
//! One op is a wake, then a wait, among idle sockets. On the blocking path the
//! wake goes to a partner, which watches nothing else and wakes us back.

use std::os::fd::{AsFd, BorrowedFd};

use platform::socket::{Socket, Transport};
use platform::waitset::Bell;
use platform::{Multiplexer, Result, limits};
use strum::{EnumString, VariantNames};

use super::param::{CHANNEL, IDLE, NEAR, PATH, Param, Path, WORKERS};
use super::rally::{self, Finish};
use super::{Scenario, unknown_case};
use crate::metric::Metric;
use crate::primitive::{Primitive, dispatch};
use crate::trial::{Measurement, Seat, Side, Trial};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Ready {
    First,
    Last,
}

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
    takes: Primitive::watches_descriptors,
    params: &[
        WORKERS.spec,
        NEAR,
        CHANNEL.spec,
        PATH.spec,
        LIFETIME.spec,
        READY.spec,
        IDLE.spec.preset("0,10,100,900"),
    ],
    run: |trial| dispatch!(trial.primitive, M => run::<M>(trial), S => Err(unknown_case())),
};

/// A bell and idle sockets, opened in the order in which they are watched,
/// because `select` goes by number.
pub(super) struct Descriptors {
    bell: Bell,
    sockets: Vec<Socket>,
    count: usize,
    ready: Ready,
}

impl Descriptors {
    pub(super) fn open(trial: &Trial<'_>, ready: Ready) -> Result<Self> {
        let (count, channel) = (trial.get(IDLE)?, trial.get(CHANNEL)?);
        limits::need_descriptors(count)?;
        let early = (ready == Ready::First).then(|| Bell::new(channel));
        let pairs = (0..count.div_ceil(2)).map(|_| Socket::pair(Transport::Unix));
        let sockets = pairs.collect::<Result<Vec<_>>>()?.into_flattened();
        Ok(Self { bell: early.unwrap_or_else(|| Bell::new(channel))?, sockets, count, ready })
    }

    pub(super) fn list(&self) -> Vec<BorrowedFd<'_>> {
        let mut list: Vec<_> = self.sockets[..self.count].iter().map(AsFd::as_fd).collect();
        list.insert(if self.ready == Ready::First { 0 } else { self.count }, self.bell.as_fd());
        list
    }
}

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let partner = Bell::new(trial.get(CHANNEL)?)?;
    let own = Descriptors::open(trial, trial.get(READY)?)?;
    let per_wait = trial.get(LIFETIME)? == Lifetime::PerWait;
    let wait = |set: &mut M::Set<'_>| {
        if per_wait {
            M::renew(set)?;
        }
        own.bell.wait_in::<M>(set)
    };
    if trial.get(PATH)? == Path::Uncontended {
        let tally = trial.run(Seat::alone(), |worker| {
            let mut set = M::watch(own.list())?;
            worker.measure(|pace| pace.repeat(|| own.bell.ring().and_then(|()| wait(&mut set))))
        })?;
        return Ok(tally.uncontended());
    }
    let finish = Finish::for_lanes(1)?;
    let tally = trial.run(Seat::pairs(1), |worker| match worker.seat.side {
        side @ Side::Leader => {
            let mut set = M::watch(own.list())?;
            worker.measure(|pace| {
                rally::play(side, pace, &finish[0], || partner.ring(), || wait(&mut set))
            })
        }
        side @ Side::Follower => {
            let mut set = M::watch(vec![partner.as_fd()])?;
            let mut wait = || partner.wait_in::<M>(&mut set);
            worker
                .measure(|pace| rally::play(side, pace, &finish[0], || own.bell.ring(), &mut wait))
        }
    })?;
    Ok(tally.blocking(1))
}
