//! One trial. Server and client run on through a warm-up, and the transactions that count are
//! those between two readings of their accounts.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use nix::unistd::Pid;
use platform::counters::Instrument;
use platform::cpu::CpuSet;
use platform::{Error, Result, affinity};

use super::checks::{self, Balances};
use super::client::Client;
use super::cluster::Cluster;
use super::log::{Log, Micros};
use super::params::{Connect, Load};
use super::server::{POLL_INTERVAL, Server};
use super::session::Session;
use super::wal::Wal;
use super::{settings, template};
use crate::model::details::Breakdown;
use crate::model::metric::Unit;
use crate::model::outcome::Measurement;
use crate::trial::{Member, Observer, Position, Role, Trial};

/// Clients that share a CPU must each have had their first transactions.
const LEAST_WARM_UP_PER_CLIENT: Duration = Duration::from_millis(5);
const BETWEEN_SAMPLES: Duration = Duration::from_millis(5);
/// The rate over time has this many rows for the warm-up and for the window.
const SLICES: [u32; 2] = [3, 4];
const OF_CLIENTS: &str = "FROM pg_stat_activity WHERE application_name = 'pgbench'";

/// The servers of a trial, each with our connection to it.
struct Servers<'a> {
    standbys: Vec<(Server<'a>, Session)>,
    monitor: Session,
    idle: Vec<Session>,
    primary: Server<'a>,
}

impl<'a> Servers<'a> {
    fn start(cluster: &'a Cluster<'a>, template: &Path, data: &Path, load: &Load) -> Result<Self> {
        let primary = Server::primary(cluster, data, load)?;
        let mut standbys = Vec::new();
        for number in 1..=load.standbys as u16 {
            let standby = primary.standby(template, number, load)?;
            let monitor = standby.monitor()?;
            standbys.push((standby, monitor));
        }
        let mut servers = Self {
            standbys,
            monitor: primary.monitor()?,
            idle: primary.idle_connections(load)?,
            primary,
        };
        while !servers.all_stream()? {
            sleep(POLL_INTERVAL);
        }
        settings::verify_commits(&mut servers.primary.monitor()?)?;
        // This reads the accounts and their index into the server's buffers, as far as they fit.
        if !servers.monitor.value("SELECT to_regclass('pgbench_accounts')")?.is_empty() {
            servers.monitor.query(
                "SET enable_seqscan = off; SET enable_bitmapscan = off; \
                 SELECT sum(abalance) FROM pgbench_accounts WHERE aid > 0; RESET enable_seqscan",
            )?;
        }
        Ok(servers)
    }

    fn all_stream(&mut self) -> Result<bool> {
        for (standby, _) in &mut self.standbys {
            standby.check()?;
        }
        let streaming = self
            .monitor
            .value("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'")?;
        Ok(streaming == self.standbys.len().to_string())
    }

    /// Those of the clients, the latest last.
    fn backends(&mut self) -> Result<Vec<Pid>> {
        let rows = self.monitor.query(&format!(
            "SELECT pid {OF_CLIENTS} AND backend_type = 'client backend' ORDER BY backend_start"
        ))?;
        Ok(rows.iter().flatten().flat_map(|pid| pid.parse()).map(Pid::from_raw).collect())
    }

    fn members(&mut self, client: &Client) -> Result<Vec<Member>> {
        let mut members = vec![Member {
            process: client.pid(),
            role: Role::Leader,
            kind: "pgbench".into(),
            is_parent: false,
        }];
        members.extend(self.primary.members(&mut self.monitor, "")?);
        for (standby, monitor) in &mut self.standbys {
            members.extend(standby.members(monitor, "standby's ")?);
        }
        Ok(members)
    }

    /// Asks again and again what each backend is doing.
    fn sample_waits(&mut self, duration: Duration) -> Result<Breakdown> {
        let query = format!(
            "SELECT coalesce(wait_event_type || ':' || wait_event, 'running or runnable') {OF_CLIENTS}"
        );
        let mut counts = BTreeMap::<String, f64>::new();
        let began = Instant::now();
        while began.elapsed() < duration {
            for event in self.monitor.query(&query)?.into_iter().flatten() {
                *counts.entry(event).or_default() += 1.0;
            }
            sleep(BETWEEN_SAMPLES);
        }
        let all: f64 = counts.values().sum();
        let shares = counts.into_iter().map(|(event, count)| (event, count / all));
        Ok(Breakdown::new("backends' wait events, as shares", Unit::Fraction, shares).ranked())
    }
}

/// Where pgbench's threads and then the backends run.
struct Seating<'t> {
    trial: &'t Trial<'t>,
    positions: Vec<Position>,
}

impl Seating<'_> {
    fn cpus(&self, workers: Range<usize>) -> CpuSet {
        let mut cpus = Vec::new();
        for index in workers {
            cpus.extend(self.trial.cpus_of(index, self.positions[index]).iter());
        }
        cpus.into_iter().collect()
    }
}

pub fn run(trial: &Trial<'_>) -> Result<Measurement> {
    let load = Load::of(trial)?;
    platform::limits::need_descriptors(load.clients + load.idle)?;
    let cluster = Cluster::open(trial)?;
    let template = template::at_scale(&cluster, load.scale)?;
    let writes = load.scripts.may_write() || load.standbys > 0;
    let data = if writes { cluster.copy_of(&template, "copy")? } else { template.clone() };
    let seating = Seating { trial, positions: Position::crowd(load.threads, load.clients) };

    // A program inherits the CPUs of its parent.
    affinity::confine(&seating.cpus(load.threads..seating.positions.len()))?;
    let mut servers = Servers::start(&cluster, &template, &data, &load)?;
    let mut balances = None;
    if load.scripts.keep_the_balances() {
        balances = Some(Balances::read(&mut servers.monitor)?);
    }
    let wal = Wal::read(&mut servers.monitor)?;
    affinity::confine(&seating.cpus(0..load.threads))?;
    let mut client = Client::start(&servers.primary, &load, trial.seed())?;
    let observed = warm_up(&mut servers, &mut client, &load, &seating)
        .and_then(|()| observe(&mut servers, &client, &seating));
    // If a process has gone, pgbench knows best why.
    client.check()?;
    let (observer, tables) = observed?;
    // When its time is up, pgbench drops a transaction that is in a sleep of its own.
    if load.scripts.mention(r"\sleep") {
        sleep(trial.duration / 2);
    }
    let log = client.stop()?;
    if !servers.all_stream()? {
        return Err(Error::Failed(
            "a standby has stopped streaming; try: --pg-setting wal_keep_size=16GB".into(),
        ));
    }
    let mut measured = evaluate(&log, observer, &load, trial)?;
    measured.details.breakdowns.extend(tables);
    // A backend's last syncs are counted when it ends.
    while !servers.backends()?.is_empty() {
        sleep(POLL_INTERVAL);
    }
    wal.add_growth(&Wal::read(&mut servers.monitor)?, log.successes(), &mut measured);
    if let Some(before) = balances {
        before.check(Balances::read(&mut servers.monitor)?, &load, log.successes(), &mut measured);
    }
    settings::verify(&servers.primary, &mut servers.monitor, &load)?;
    if load.scripts.mention("notify") {
        let listeners = if load.listens { &mut servers.idle[..] } else { &mut [] };
        checks::notifications(&servers.primary, listeners, &mut measured)?;
    }
    if let Some(sql) = &cluster.choice.check {
        checks::users_sql(&mut servers.primary.monitor()?, sql, &mut measured)?;
    }
    if !writes {
        servers.primary.stop()?;
    }
    Ok(measured)
}

fn warm_up(
    servers: &mut Servers<'_>,
    client: &mut Client,
    load: &Load,
    seating: &Seating<'_>,
) -> Result<()> {
    let stay = if load.connect == Connect::Once { load.clients } else { 0 };
    while !client.has_begun() || servers.backends()?.len() < stay {
        client.check()?;
        sleep(POLL_INTERVAL);
    }
    let cpus = seating.trial.cpus_for(&seating.positions).len();
    let length = load.warm_up.max(LEAST_WARM_UP_PER_CLIENT * load.clients.div_ceil(cpus) as u32);
    // By then the backend that only looked at the tables has gone.
    sleep(length / 4);
    for (index, backend) in (load.threads..).zip(servers.backends()?.into_iter().rev().take(stay)) {
        let own = seating.cpus(index..index + 1);
        if own.len() == 1 {
            affinity::pin_process(backend, &own)?;
        }
    }
    sleep(length - length / 4);
    Ok(())
}

fn observe(
    servers: &mut Servers<'_>,
    client: &Client,
    seating: &Seating<'_>,
) -> Result<(Observer, Option<Breakdown>)> {
    let Seating { trial, positions } = seating;
    let duration = trial.duration_for(positions);
    let mut observer =
        Observer::begin(&servers.members(client)?, trial.instrument, trial.cpus_for(positions))?;
    let mut table = None;
    if trial.instrument == Some(Instrument::CpuActivity) {
        table = Some(servers.sample_waits(duration)?);
    } else {
        sleep(duration);
    }
    observer.end(&servers.members(client)?)?;
    if trial.instrument.is_none() {
        let rows = ["checkpoints", "vacuums"]
            .map(String::from)
            .into_iter()
            .zip(servers.primary.chores().map(|count| count as f64));
        table = Some(Breakdown::new("in each trial", Unit::Count, rows));
    }
    Ok((observer, table))
}

fn evaluate(log: &Log, observer: Observer, load: &Load, trial: &Trial<'_>) -> Result<Measurement> {
    let [start, end] = observer
        .wall_span
        .map(|time| micros(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()));
    let ops = log.ops_in(&(start..end));
    if ops == 0.0 {
        return Err(Error::Disturbed(
            "no transaction succeeded within the trial; try: a longer --trial-time".into(),
        ));
    }
    let mut measured = observer.measurement(ops, load.clients, load.threads + load.clients);
    log.describe(&(start..end), load.clients, &mut measured);
    if trial.instrument.is_none() {
        measured.details.breakdowns.push(rate_over_time(log, start, load.warm_up, trial.duration));
    }
    Ok(measured)
}

fn micros(time: Duration) -> Micros {
    time.as_micros() as Micros
}

/// The window opened at `opening`.
fn rate_over_time(log: &Log, opening: Micros, warm_up: Duration, window: Duration) -> Breakdown {
    let origin = opening.saturating_sub(micros(warm_up));
    let mut rows = Vec::new();
    let mut from = Duration::ZERO;
    for ((length, remark), slices) in
        [(warm_up, " (warm-up)"), (window, "")].into_iter().zip(SLICES)
    {
        for _ in (0..slices).filter(|_| !length.is_zero()) {
            let to = from + length / slices;
            let ops = log.ops_in(&(origin + micros(from)..origin + micros(to)));
            let [first, last] = [from, to].map(|time| (time.as_secs_f64() * 1e3).round() / 1e3);
            rows.push((format!("{first} to {last} s{remark}"), ops / (to - from).as_secs_f64()));
            from = to;
        }
    }
    Breakdown::new("rate over time", Unit::PerSecond, rows)
}
