//! How many waiters does one event wake, and what does EPOLLEXCLUSIVE save?
//!
//! One op offers an event to all the waiters, and lasts until the one that
//! took it has said so.
//!
//! A waiter that wakes in vain goes back to sleep inside the kernel, unseen by
//! its own code. So wakeups are counted as the waiters' voluntary switches.

use std::os::fd::AsFd;

use platform::waitset::{Bell, EpollExclusive};
use platform::{Multiplexer, Result};
use strum::{EnumString, VariantNames};

use super::param::{CHANNEL, MOST_WORKERS, Param, UNPINNED, WORKERS};
use super::rally::Finish;
use super::{Scenario, unknown_case};
use crate::metric::Metric;
use crate::primitive::{Primitive, dispatch};
use crate::trial::{Measurement, Seat, Side, Trial, Work};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Exclusive {
    Off,
    On,
}

const WAITERS: Param<usize> = Param::workers("waiters", "workers that wait for the one source");
const EXCLUSIVE: Param<Exclusive> =
    Param::choice("exclusive", "EPOLLEXCLUSIVE").only(|primitive| primitive == Primitive::Epoll);

pub const SCENARIO: Scenario = Scenario {
    name: "herd",
    op: "one event offered to many waiters, until one has taken it",
    headline: Metric::NsPerOp,
    takes: Primitive::watches_descriptors,
    params: &[
        WORKERS.spec,
        UNPINNED,
        CHANNEL.spec,
        EXCLUSIVE.spec.preset("off,on"),
        WAITERS.spec.fitted(|site, _| format!("2,{}", (4 * site.cpus.len()).min(MOST_WORKERS))),
    ],
    run: |trial| match trial.get_if_present(EXCLUSIVE)? {
        Some(Exclusive::On) => run::<EpollExclusive>(trial),
        _ => dispatch!(trial.primitive, M => run::<M>(trial), S => Err(unknown_case())),
    },
};

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let (waiters, channel) = (trial.get(WAITERS)?, trial.get(CHANNEL)?);
    trial.need_descriptors(waiters, 1)?;
    let (event, taken, finish) = (Bell::new(channel)?, Bell::new(channel)?, Finish::for_lanes(1)?);
    let tally = trial.run(Seat::crowd(1, waiters), |worker| match worker.seat.side {
        Side::Leader => {
            let mut set = M::watch(vec![taken.as_fd()])?;
            let mut offer = || event.ring().and_then(|()| taken.wait_in::<M>(&mut set));
            worker.measure(|pace| {
                let ops = pace.repeat_blocking(&mut offer)?;
                finish[0].declare(pace);
                (0..waiters).try_for_each(|_| event.ring())?;
                Ok(Work { ops, waits: ops, ..Work::default() })
            })
        }
        Side::Follower => {
            let mut set = M::watch(vec![event.as_fd()])?;
            worker.measure(|pace| {
                let mut work = Work::default();
                loop {
                    event.wait_in::<M>(&mut set)?;
                    work.waits += 1;
                    if finish[0].is_declared(pace) {
                        return Ok(work);
                    }
                    taken.ring()?;
                }
            })
        }
    })?;
    let mut measured = tally.blocking(1);
    // Each waiter's last sleep ends with its dismissal, and not with an op.
    let sleeps =
        tally.only(Side::Follower).sleeps().map(|sleeps| sleeps.saturating_sub(waiters as u64));
    measured.set_per_op_or_absent(Metric::WakeupsPerOp, sleeps);
    Ok(measured)
}
