//! The servers of one trial, and what they tell of their clients.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use platform::Result;

use super::client::Client;
use super::cluster::Cluster;
use super::params::Params;
use super::server::{POLL_INTERVAL, Server};
use super::session::Session;
use super::settings;
use crate::model::details::Breakdown;
use crate::model::metric::Unit;
use crate::trial::{Member, Role};

const BETWEEN_SAMPLES: Duration = Duration::from_millis(5);
const OF_CLIENTS: &str = "FROM pg_stat_activity WHERE application_name = 'pgbench'";

/// Each with our connection to it.
pub struct Servers<'a> {
    standbys: Vec<(Server<'a>, Session)>,
    pub monitor: Session,
    pub idle: Vec<Session>,
    pub primary: Server<'a>,
}

impl<'a> Servers<'a> {
    pub fn start(
        cluster: &'a Cluster<'a>,
        template: &Path,
        data: &Path,
        load: &Params,
    ) -> Result<Self> {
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
        servers.await_streaming(cluster.patience)?;
        settings::verify_commits(&mut servers.primary.monitor()?)?;
        // This reads the accounts and their index into the server's buffers, as far as they fit.
        if !servers.monitor.value("SELECT to_regclass('pgbench_accounts')")?.is_empty() {
            servers.monitor.try_and_roll_back(
                "SET enable_seqscan = off; SET enable_bitmapscan = off; \
                 SELECT sum(abalance) FROM pgbench_accounts WHERE aid > 0",
            )??;
        }
        Ok(servers)
    }

    /// A standby that is turned away tries again for ever.
    fn await_streaming(&mut self, patience: Duration) -> Result<()> {
        let began = Instant::now();
        while !self.all_stream()? {
            for (standby, _) in &self.standbys {
                if standby.task.output().contains("FATAL:") || began.elapsed() > patience {
                    return Err(standby.task.failure("a standby cannot stream"));
                }
            }
            sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    pub fn all_stream(&mut self) -> Result<bool> {
        for (standby, _) in &mut self.standbys {
            standby.check()?;
        }
        let streaming = self
            .monitor
            .value("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'")?;
        Ok(streaming == self.standbys.len().to_string())
    }

    /// Those of the clients, the latest last.
    pub fn backends(&mut self) -> Result<Vec<Pid>> {
        let rows = self.monitor.query(&format!(
            "SELECT pid {OF_CLIENTS} AND backend_type = 'client backend' ORDER BY backend_start"
        ))?;
        Ok(rows.iter().flatten().flat_map(|pid| pid.parse()).map(Pid::from_raw).collect())
    }

    pub fn members(&mut self, client: &Client) -> Result<Vec<Member>> {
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
    pub fn sample_waits(&mut self, duration: Duration) -> Result<Breakdown> {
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
