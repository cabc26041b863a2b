//! One trial. Server and client run on through a warm-up,
//! and the transactions that count are those that end between two readings of their accounts.

use std::thread::sleep;
use std::time::Duration;

use platform::cpu::CpuSet;
use platform::socket::Transport;
use platform::{Error, Result, affinity};

use super::choice::Choice;
use super::client::{Client, Load, Protocol, Transaction};
use super::cluster::Cluster;
use super::params::{PROTOCOL, SCALE};
use super::programs::Programs;
use super::script::Script;
use super::server::Server;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{CLIENTS, THREADS, TRANSPORT};
use crate::trial::{Observer, Position, Role, Trial};

/// A new backend's first transactions fill its caches.
const WARM_UP: Duration = Duration::from_millis(40);
const WARM_UP_PER_CLIENT: Duration = Duration::from_millis(5);
/// pgbench logs whole microseconds.
const LOG_STEP: Duration = Duration::from_micros(1);

pub fn run(trial: &Trial<'_>) -> Result<Measurement> {
    let load = Load {
        script: Script::of(trial)?,
        clients: trial.get(CLIENTS)?,
        threads: trial.get(THREADS)?,
        scale: trial.get(SCALE)?,
        protocol: trial.get(PROTOCOL)?,
        seed: trial.seed(),
    };
    if load.script.is_pipelined && load.protocol == Protocol::Simple {
        return Err(Error::Unavailable("a pipeline needs protocol=prepared or extended".into()));
    }
    platform::limits::need_descriptors(load.clients)?;
    let choice: Choice = trial.choice()?;
    let cluster = Cluster::open(Programs::find(choice.programs.as_deref())?, trial.scratch()?)?;
    let template = cluster.template(load.scale, |data| {
        let server = Server::start(&cluster, data, Transport::Unix, 1, &choice.settings)?;
        server.create_tables(load.scale).and_then(|()| server.stop())
    })?;
    let data = if load.script.may_write { cluster.copy_of(&template)? } else { template };

    let positions = Position::crowd(load.threads, load.clients);
    let cpus_of = |workers: std::ops::Range<usize>| -> CpuSet {
        workers
            .flat_map(|index| trial.cpus_of(index, positions[index]).iter().collect::<Vec<_>>())
            .collect()
    };
    // A program inherits the CPUs of its parent.
    confine(&cpus_of(load.threads..positions.len()))?;
    let server =
        Server::start(&cluster, &data, trial.get(TRANSPORT)?, load.clients, &choice.settings)?;
    if load.script.reads_tables {
        server.warm_up()?;
    }
    confine(&cpus_of(0..load.threads))?;
    let mut client = Client::start(&server, &load)?;
    for (index, &backend) in (load.threads..).zip(&client.backends) {
        let own = trial.cpus_of(index, positions[index]);
        if own.len() == 1 {
            affinity::pin_process(backend, &own)?;
        }
    }

    let cpus = trial.cpus_for(&positions);
    sleep(WARM_UP + WARM_UP_PER_CLIENT * load.clients.div_ceil(cpus.len()) as u32);
    let backends = client.backends.iter().map(|&backend| (Role::Follower, backend));
    let processes = backends.chain([(Role::Leader, client.pid())]).collect::<Vec<_>>();
    let observed = Observer::begin(&processes, trial.instrument, cpus).and_then(|observer| {
        sleep(trial.duration_for(&positions));
        observer.end()
    });
    // If a process has gone, pgbench knows best why.
    client.check()?;
    let mut transactions = client.stop()?;
    let observed = observed?;
    if !load.script.may_write {
        server.stop()?;
    }

    let all = transactions.len();
    transactions.retain(|transaction| {
        (observed.wall_span[0]..observed.wall_span[1]).contains(&transaction.ended)
    });
    if transactions.len() < load.clients.max(10) {
        let reason = "too few transactions ended within the trial; try: a longer --trial-time";
        return Err(Error::Disturbed(reason.into()));
    }
    let totals = observed.totals(transactions.len() as u64, positions.len());
    let mut measured = totals.concurrent(load.clients);
    measured.warm_up_ops = (all - transactions.len()) as u64;
    if let Some(calls) = totals.only(Role::Leader).costs().metrics.get(Metric::SyscallsPerOp) {
        measured.set(Metric::ClientSyscallsPerOp, calls);
    }
    describe_latencies(&mut measured, &transactions, load.clients);
    Ok(measured)
}

fn confine(cpus: &CpuSet) -> Result<()> {
    if affinity::allowed()? == *cpus { Ok(()) } else { affinity::pin(cpus) }
}

fn describe_latencies(measured: &mut Measurement, transactions: &[Transaction], clients: usize) {
    let mut latencies: Vec<f64> =
        transactions.iter().map(|transaction| transaction.latency.as_nanos() as f64).collect();
    latencies.sort_unstable_by(f64::total_cmp);
    measured.set_distribution(&latencies, LOG_STEP);
    let mut each = vec![0; clients];
    for transaction in transactions.iter() {
        each[transaction.client % clients] += 1;
    }
    measured.set_fairness(each.into_iter());
}
