//! What does a message cost when the writer does not wait for an answer, but sleeps on a full buffer?
//!
//! One op is a message: a blocking `write`, and as many blocking `read`s as it takes. The clock stops
//! when the reader has had them all, so what lies in the buffer is not taken for done.

use std::os::fd::{AsFd, OwnedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{pipe, read, write};
use platform::socket::{Socket, Transport};
use platform::{Error, NameCall, Result, limits, retry_eintr};
use strum::{EnumString, VariantNames};

use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{LOAD, NEAR_AND_APART, PAIRS, POLICY, Param, WORKERS};
use crate::model::primitive::Primitive;
use crate::trial::{Position, Role, Scenario, Subject, Trial, Work};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Medium {
    Pipe,
    Unix,
    Tcp,
}

const MEDIUM: Param<Medium> = Param::choice("transport", "what carries the messages").added("pipe");
const SIZE: Param<usize> =
    Param::positive("size", "bytes in a message", 1 << 24).labelled("bytes in a message");

pub const SCENARIO: Scenario = Scenario {
    name: "stream",
    op: "a message from a writer to a reader, each of which sleeps when it must",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec,
        NEAR_AND_APART,
        MEDIUM.spec,
        SIZE.spec.preset("100"),
        PAIRS.spec,
        LOAD.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: |primitive| primitive == Primitive::Read,
        usual: Primitive::WAIT_SETS,
        run,
    },
};

/// A message that begins with it is the last of its phase.
const LAST: u8 = 1;

/// The end for reading, and that for writing. Both block.
fn open(medium: Medium) -> Result<[OwnedFd; 2]> {
    let sockets = match medium {
        Medium::Pipe => return pipe().in_call("pipe").map(Into::into),
        Medium::Unix => Socket::pair(Transport::Unix)?,
        Medium::Tcp => Socket::pair(Transport::Tcp)?,
    };
    let blocking = |socket: &Socket| {
        fcntl(socket, FcntlArg::F_SETFL(OFlag::empty())).in_call("fcntl")?;
        socket.as_fd().try_clone_to_owned().in_call("dup")
    };
    Ok([blocking(&sockets[0])?, blocking(&sockets[1])?])
}

#[inline(always)]
fn send(end: &OwnedFd, mut message: &[u8]) -> Result<()> {
    while !message.is_empty() {
        message = &message[retry_eintr(|| write(end, message)).in_call("write")?..];
    }
    Ok(())
}

#[inline(always)]
fn receive(end: &OwnedFd, message: &mut [u8]) -> Result<()> {
    let mut filled = 0;
    while filled < message.len() {
        match retry_eintr(|| read(end, &mut message[filled..])).in_call("read")? {
            0 => return Err(Error::Failed("the writer has gone".into())),
            length => filled += length,
        }
    }
    Ok(())
}

fn run(trial: &Trial<'_>) -> Result<Measurement> {
    let pairs = trial.get(PAIRS)?;
    let size = trial.get(SIZE)?;
    limits::need_descriptors(4 * pairs)?;
    let mut lanes = Vec::new();
    for _ in 0..pairs {
        lanes.push([open(trial.get(MEDIUM)?)?, open(Medium::Pipe)?]);
    }
    let totals = trial.run(Position::pairs(pairs), |worker| {
        let [[reader, writer], [receipts, receipt]] = &lanes[worker.position.lane];
        let mut message = vec![0; size];
        if worker.position.role == Role::Follower {
            return worker.measure(|_| {
                loop {
                    receive(reader, &mut message)?;
                    if message[0] == LAST {
                        return send(receipt, &[0]).map(|()| Work::default());
                    }
                }
            });
        }
        worker.measure(|pace| {
            message[0] = 0;
            let ops = pace.repeat_blocking(|| send(writer, &message))?;
            message[0] = LAST;
            send(writer, &message)?;
            receive(receipts, &mut [0])?;
            pace.now();
            Ok(Work { ops, ..Work::default() })
        })
    })?;
    Ok(totals.concurrent(pairs))
}
