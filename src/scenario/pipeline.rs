//! What does a client lose by asking the kernel for input once per result,
//! when its first read brought them all?
//!
//! One op is a batch of statements and its results, each sent in one write.

use std::os::fd::AsFd;

use platform::socket::Socket;
use platform::{Multiplexer, Result};
use strum::{EnumString, VariantNames};

use super::parts::effort::Effort;
use super::parts::wire;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{POLICY, Param, STATEMENTS, TRANSPORT, UNPINNED, WORKERS};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Role, Scenario, Subject, Trial, Work, unknown_case};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Read {
    Eager,
    Buffered,
}

const READ: Param<Read> =
    Param::choice("read", "once per result, or only when the buffer is empty");

pub const SCENARIO: Scenario = Scenario {
    name: "pipeline",
    op: "a batch of statements and its results, each sent in one write",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec.preset("processes"),
        UNPINNED,
        TRANSPORT.spec,
        STATEMENTS.spec.preset("7"),
        READ.spec.preset("eager,buffered"),
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: Primitive::watches_descriptors,
        usual: Primitive::MULTIPLEXERS,
        run: |trial| dispatch!(trial.primitive()?, M => run::<M>(trial), S => Err(unknown_case())),
    },
};

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let statements = trial.get(STATEMENTS)?;
    let read = trial.get(READ)?;
    let [client, server] = Socket::pair(trial.get(TRANSPORT)?)?;
    let totals = trial.run(Position::pairs(1), |worker| {
        if worker.position.role == Role::Follower {
            return wire::serve::<M>(&server, &[], Effort::default(), worker);
        }
        let mut set = M::watch(vec![client.as_fd()])?;
        let mut buffer = [0; wire::BUFFER];
        worker.measure(|pace| {
            let mut work = Work::default();
            work.ops = pace.repeat_blocking(|| {
                wire::send(&client, statements, &mut work)?;
                let mut buffered = 0;
                for _ in 0..statements {
                    if read == Read::Eager && buffered >= wire::MESSAGE {
                        buffered += wire::read(&client, &mut buffer, &mut work)?;
                    }
                    while buffered < wire::MESSAGE {
                        buffered +=
                            wire::read_or_wait::<M>(&client, &mut set, &mut buffer, &mut work)?;
                    }
                    buffered -= wire::MESSAGE;
                }
                Ok(())
            })?;
            wire::say_goodbye(&client).map(|()| work)
        })
    })?;
    Ok(wire::measurement(&totals, 1))
}
