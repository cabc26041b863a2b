//! How do throughput, latency and switches change with the number of clients?
//!
//! One op is a transaction: statements that each wait for their result. As
//! under pgbench, every client has a server to itself, and `threads` workers
//! share out the clients and multiplex them through the primitive.

use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::clock::Timestamp;
use platform::shared::Shared;
use platform::socket::{Socket, Switchboard};
use platform::{Multiplexer, NameCall, Result};
use strum::{EnumString, VariantNames};

use super::parts::effort::{ADDED_WORK, Effort};
use super::parts::wire;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{
    CLIENTS, LOAD, POLICY, Param, STATEMENTS, THREADS, TRANSPORT, UNPINNED, WORKERS,
};
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{
    Latencies, Log, Pace, Phase, Position, Role, Scenario, Subject, Trial, Work, unknown_case,
};

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Watch {
    Socket,
    Backend,
}

const WATCH: Param<Watch> = Param::choice(
    "watch",
    "what a server waits on: its socket, or also its latch and the pipe that all share",
)
.added("socket");

pub const SCENARIO: Scenario = Scenario {
    name: "clients",
    op: "a transaction",
    headline: Metric::OpsPerS,
    params: &[
        WORKERS.spec.preset("processes"),
        UNPINNED,
        TRANSPORT.spec,
        STATEMENTS.spec.preset("7").switching(2),
        CLIENTS.spec.fitted(|fit| fit.sweep(1)),
        THREADS.spec,
        WATCH.spec,
        ADDED_WORK.spec,
        LOAD.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: Primitive::watches_descriptors,
        usual: Primitive::MULTIPLEXERS,
        run: |trial| dispatch!(trial.primitive()?, M => run::<M>(trial), S => Err(unknown_case())),
    },
};

/// The clients of one worker. The first workers take one more than the rest.
fn share(worker: usize, threads: usize, clients: usize) -> Range<usize> {
    let start = |worker: usize| worker * (clients / threads) + worker.min(clients % threads);
    start(worker)..start(worker + 1)
}

#[derive(Clone, Copy, Default)]
struct Client {
    began: Timestamp,
    /// Bytes of this transaction's results so far.
    received: usize,
    transactions: u64,
    retired: bool,
}

/// One worker's clients, for one phase.
struct Session<'a> {
    sockets: &'a [Socket],
    clients: &'a mut [Client],
    statements: usize,
    least_ops: u64,
    active: usize,
    log: Log<'a>,
    work: Work,
}

impl Session<'_> {
    fn run<M: Multiplexer>(mut self, pace: &mut Pace, set: &mut M::Set<'_>) -> Result<Work> {
        for (client, socket) in self.clients.iter_mut().zip(self.sockets).take(self.active) {
            *client = Client { began: pace.now(), ..Client::default() };
            wire::send(socket, 1, &mut self.work)?;
        }
        while self.active > 0 {
            self.work.waits += 1;
            for &client in M::wait(set)? {
                self.advance(client, pace)?;
            }
        }
        self.sockets.iter().try_for_each(wire::say_goodbye)?;
        Ok(self.work)
    }

    /// Reads a result, sends the next statement and, like pgbench, at once
    /// tries for its result. The bound keeps a lucky client from starving the rest.
    fn advance(&mut self, index: usize, pace: &mut Pace) -> Result<()> {
        let client = &mut self.clients[index];
        let socket = &self.sockets[index];
        for _ in 0..=self.statements {
            if client.retired {
                break;
            }
            let length = wire::read(socket, &mut [0; wire::MESSAGE], &mut self.work)?;
            client.received += length;
            if length == 0 || !client.received.is_multiple_of(wire::MESSAGE) {
                break;
            }
            if client.received == self.statements * wire::MESSAGE {
                let now = pace.now();
                self.log.record(now - client.began);
                self.work.ops += 1;
                let retired = pace.is_past(now) && self.work.ops >= self.least_ops;
                *client = Client {
                    began: now,
                    received: 0,
                    transactions: client.transactions + 1,
                    retired,
                };
                if retired {
                    self.active -= 1;
                    break;
                }
            }
            wire::send(socket, 1, &mut self.work)?;
        }
        Ok(())
    }
}

fn run<M: Multiplexer>(trial: &Trial<'_>) -> Result<Measurement> {
    let clients = trial.get(CLIENTS)?;
    let threads = trial.get(THREADS)?;
    let statements = trial.get(STATEMENTS)?;
    let transport = trial.get(TRANSPORT)?;
    // Enough for the 99th percentile, and in a long trial for the 99.9th.
    let least_ops: u64 = if trial.duration < Duration::from_millis(200) { 100 } else { 1000 };
    let watch = trial.get(WATCH)?;
    let effort = Effort::of(trial)?;
    let parent_pipe = std::io::pipe().in_call("pipe")?;
    trial.need_descriptors(
        (if watch == Watch::Backend { 5 } else { 3 }) * clients + threads,
        clients.div_ceil(threads),
    )?;
    let switchboard = Switchboard::new()?;
    let positions = Position::crowd(threads, clients);
    let latencies = Latencies::new(trial, threads, &positions)?;
    let transactions = Shared::<AtomicU64>::zeroed(clients)?;

    let totals = trial.run(positions, |worker| {
        if worker.position.role == Role::Follower {
            let latch =
                if watch == Watch::Backend { Some(std::io::pipe().in_call("pipe")?) } else { None };
            let others = latch.iter().flat_map(|latch| [latch.0.as_fd(), parent_pipe.0.as_fd()]);
            return wire::serve::<M>(
                &switchboard.accept()?,
                &others.collect::<Vec<_>>(),
                effort,
                worker,
            );
        }
        let index = worker.index;
        let own = share(worker.index, threads, clients);
        let sockets =
            own.clone().map(|_| switchboard.connect(transport)).collect::<Result<Vec<_>>>()?;
        let mut set = M::watch(sockets.iter().map(AsFd::as_fd).collect())?;
        let mut states = vec![Client::default(); own.len()];
        worker.measure(|pace| {
            let least_ops =
                if pace.phase == Phase::Timed { least_ops.div_ceil(threads as u64) } else { 0 };
            let active = if pace.phase == Phase::Empty { 0 } else { own.len() };
            let log = latencies.log(index, pace);
            let work = Work::default();
            Session {
                sockets: &sockets,
                clients: &mut states,
                statements,
                least_ops,
                active,
                log,
                work,
            }
            .run::<M>(pace, &mut set)
        })?;
        for (total, client) in transactions[own].iter().zip(states) {
            total.store(client.transactions, Relaxed);
        }
        Ok(())
    })?;

    let mut measured = wire::measurement(&totals, clients);
    measured.set_distribution(&latencies.collect().sorted, trial.clock().resolution);
    measured.set_fairness(transactions.iter().map(|total| total.load(Relaxed)));
    Ok(measured)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn of_16_threads_with_24_clients_8_get_two() {
        let sizes: Vec<usize> = (0..16).map(|worker| share(worker, 16, 24).len()).collect();
        assert_eq!(sizes, [[2; 8], [1; 8]].concat());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_client_has_one_worker(threads in 1..50_usize, more in 0..200_usize) {
            let clients = threads + more;
            prop_assert!((0..threads).flat_map(|worker| share(worker, threads, clients)).eq(0..clients));
        }
    }
}
