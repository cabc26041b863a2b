//! What does PostgreSQL's latch cost, and does it matter that every backend
//! watches the same pipe for its parent's death?
//!
//! One op is a round trip between two processes, each setting the other's latch.
//!
//! The waiter announces that it may sleep and then looks at the flag; the
//! setter raises the flag and then looks at the announcement. With a full
//! fence inside each pair, at least one of them sees the other, so either the
//! waiter stays awake or the setter sends the signal.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, fence};

use nix::unistd::Pid;
use platform::latch::{self, ParentWatch, Sleep, Sleeper};
use platform::shared::{Padded, Shared};
use platform::{Called, Result};
use strum::{EnumString, VariantNames};

use super::Scenario;
use super::param::{MOST_WORKERS, PAIRS, Param, UNPINNED};
use super::rally::{self, Finish};
use crate::metric::Metric;
use crate::primitive::Primitive;
use crate::trial::{Measurement, Seat, Trial, Worker};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Parent {
    SharedPipe,
    OwnPipe,
    None,
    Process,
}

const PARENT: Param<Parent> =
    Param::choice("parent", "how a worker watches for its parent's death");

pub const SCENARIO: Scenario = Scenario {
    name: "latch",
    op: "a round trip over PostgreSQL's latch protocol, between processes",
    headline: Metric::NsPerOp,
    takes: |primitive| matches!(primitive, Primitive::Poll | Primitive::Epoll | Primitive::Kqueue),
    params: &[
        UNPINNED,
        PARENT.spec.fitted(|_, primitive| match primitive {
            Primitive::Kqueue => "process,shared-pipe".into(),
            _ => "shared-pipe,own-pipe".into(),
        }),
        PAIRS.spec.fitted(|site, _| format!("1,{}", (2 * site.cpus.len()).min(MOST_WORKERS))),
    ],
    run,
};

#[derive(Default)]
struct Latch {
    is_set: AtomicBool,
    maybe_sleeping: AtomicBool,
    owner: AtomicI32,
}

impl Latch {
    #[inline]
    fn set(&self) -> Result<()> {
        fence(SeqCst);
        if self.is_set.load(Relaxed) {
            return Ok(());
        }
        self.is_set.store(true, Relaxed);
        fence(SeqCst);
        if !self.maybe_sleeping.load(Relaxed) {
            return Ok(());
        }
        latch::signal(Pid::from_raw(self.owner.load(Relaxed)))
    }

    #[inline]
    fn wait_and_reset(&self, sleep: &mut impl Sleep) -> Result<()> {
        while !self.is_set.load(Relaxed) {
            self.maybe_sleeping.store(true, Relaxed);
            fence(SeqCst);
            if !self.is_set.load(Relaxed) {
                sleep.sleep()?;
            }
            self.maybe_sleeping.store(false, Relaxed);
        }
        self.is_set.store(false, Relaxed);
        fence(SeqCst);
        Ok(())
    }
}

struct Backend<'a, 'trial> {
    latches: &'a [Padded<Latch>],
    finish: &'a [Finish],
    worker: &'a mut Worker<'trial>,
}

impl Sleeper for Backend<'_, '_> {
    fn run(self, mut sleep: impl Sleep) -> Result<()> {
        let (index, seat) = (self.worker.index, self.worker.seat);
        let (own, partner) = (&self.latches[index].0, &self.latches[index ^ 1].0);
        own.owner.store(Pid::this().as_raw(), Relaxed);
        self.worker.measure(|pace| {
            let wait = || own.wait_and_reset(&mut sleep);
            rally::play(seat.side, pace, &self.finish[seat.lane], || partner.set(), wait)
        })
    }
}

fn run(trial: &Trial<'_>) -> Result<Measurement> {
    let (pairs, parent, primitive) = (trial.get(PAIRS)?, trial.get(PARENT)?, trial.primitive);
    let (latches, finish) = (Shared::new(2 * pairs)?, Finish::for_lanes(pairs)?);
    let shared_pipe = io::pipe().called("pipe")?;
    let tally = trial.run(Seat::pairs(pairs), |worker| {
        let own_pipe = io::pipe().called("pipe")?;
        let watch = match parent {
            Parent::SharedPipe => ParentWatch::Pipe(shared_pipe.0.as_fd()),
            Parent::OwnPipe => ParentWatch::Pipe(own_pipe.0.as_fd()),
            Parent::None => ParentWatch::None,
            Parent::Process => ParentWatch::Process,
        };
        let backend = Backend { latches: &latches, finish: &finish, worker };
        match primitive {
            Primitive::Poll => latch::with_self_pipe_sleep(watch, backend),
            // A system has epoll or kqueue, and a case for the other never gets here.
            _ => latch::with_native_sleep(watch, backend),
        }
    })?;
    Ok(tally.blocking(pairs))
}
