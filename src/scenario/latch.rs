//! What does PostgreSQL's latch cost, and does it matter that every backend
//! watches the same pipe for its parent's death?
//!
//! One op is a round trip between two processes, each setting the other's latch.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use nix::unistd::Pid;
use platform::latch::{self, ParentWatch, Sleep, Sleeper};
use platform::shared::{Padded, Shared};
use platform::{Multiplexer, NameCall, Result};
use strum::{EnumString, VariantNames};

use super::parts::alarm::Alarm;
use super::parts::latch::Latch;
use super::parts::round_trip::{self, Finish};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{LOAD, PAIRS, POLICY, Param, TIMEOUT, UNPINNED};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Scenario, Subject, Trial, Worker, unknown_case};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Parent {
    SharedPipe,
    OwnPipe,
    None,
    Process,
}

/// How the signal reaches the sleeper. By default `poll` has a self-pipe and the others do not,
/// as in PostgreSQL.
#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Signal {
    Default,
    Native,
    SelfPipe,
}

const SIGNAL: Param<Signal> =
    Param::choice("signal", "a signalfd or kqueue's filter, or a handler that writes to a pipe")
        .added("default");
const PARENT: Param<Parent> =
    Param::choice("parent", "how a worker watches for its parent's death");

pub const SCENARIO: Scenario = Scenario {
    name: "latch",
    op: "a round trip over PostgreSQL's latch protocol, between processes",
    headline: Metric::NsPerOp,
    params: &[
        UNPINNED,
        PARENT.spec.fitted(|fit| match fit.primitive {
            Some(Primitive::Kqueue) => "process,shared-pipe".into(),
            _ => "shared-pipe,own-pipe".into(),
        }),
        PAIRS.spec.fitted(|fit| format!("1,{}", fit.per_cpu(2))),
        SIGNAL.spec,
        TIMEOUT.spec,
        LOAD.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: |primitive| {
            matches!(primitive, Primitive::Poll | Primitive::Epoll | Primitive::Kqueue)
        },
        usual: Primitive::MULTIPLEXERS,
        run: |trial| dispatch!(trial.primitive()?, M => run::<M>(trial), S => Err(unknown_case())),
    },
};

#[derive(Default)]
struct OwnedLatch {
    latch: Latch,
    owner: AtomicI32,
}

platform::plain!(OwnedLatch { latch, owner });

struct Backend<'a, 'trial> {
    latches: &'a [Padded<OwnedLatch>],
    alarm: &'a Alarm,
    finish: &'a [Finish],
    worker: &'a mut Worker<'trial>,
}

impl Sleeper for Backend<'_, '_> {
    fn run(self, mut sleep: impl Sleep) -> Result<()> {
        let index = self.worker.index;
        let position = self.worker.position;
        let own = &self.latches[index].0;
        let partner = &self.latches[index ^ 1].0;
        own.owner.store(Pid::this().as_raw(), Relaxed);
        self.worker.measure(|pace| {
            let signal = || latch::signal(Pid::from_raw(partner.owner.load(Relaxed)));
            let wake = || partner.latch.set(signal);
            let wait = || own.latch.wait_and_reset(|| self.alarm.sleep(&mut sleep));
            round_trip::play(position.role, pace, &self.finish[position.lane], wake, wait)
        })
    }
}

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let pairs = trial.get(PAIRS)?;
    let parent = trial.get(PARENT)?;
    let has_self_pipe = match trial.get(SIGNAL)? {
        Signal::Default => trial.primitive()? == Primitive::Poll,
        signal => signal == Signal::SelfPipe,
    };
    let latches = Shared::new(2 * pairs)?;
    let finish = Finish::for_lanes(pairs)?;
    let shared_pipe = io::pipe().in_call("pipe")?;
    let alarm = Alarm::of(trial)?;
    let totals = trial.run(Position::pairs(pairs), |worker| {
        let own_pipe = io::pipe().in_call("pipe")?;
        let watch = match parent {
            Parent::SharedPipe => ParentWatch::Pipe(shared_pipe.0.as_fd()),
            Parent::OwnPipe => ParentWatch::Pipe(own_pipe.0.as_fd()),
            Parent::None => ParentWatch::None,
            Parent::Process => ParentWatch::Process,
        };
        let backend = Backend { latches: &latches, alarm: &alarm, finish: &finish, worker };
        if has_self_pipe {
            latch::with_self_pipe_sleep::<M>(watch, backend)
        } else {
            latch::with_native_sleep::<M>(watch, backend)
        }
    })?;
    Ok(alarm.add_expiries(&totals, totals.blocking(pairs)))
}
