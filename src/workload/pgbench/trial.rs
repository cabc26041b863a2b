//! One trial: it starts the servers and the client, observes a window, and checks their work.

use std::thread::sleep;

use platform::{Error, Result, affinity};

use super::checks::{self, Balances};
use super::client::Client;
use super::cluster::Cluster;
use super::own_time::OwnTime;
use super::params::Params;
use super::server::POLL_INTERVAL;
use super::servers::Servers;
use super::wal::Wal;
use super::window::{Seating, observe};
use super::{settings, template};
use crate::model::outcome::Measurement;
use crate::trial::{Position, Trial, Turns};

pub fn run(trial: &Trial<'_>) -> Result<Measurement> {
    let load = Params::of(trial)?;
    platform::limits::need_descriptors(load.clients + load.idle)?;
    let cluster = Cluster::open(trial)?;
    let template = template::at_scale(&cluster, load.scale)?;
    let writes = load.scripts.may_write() || load.standbys > 0;
    let data = if writes { cluster.copy_of(&template, "copy")? } else { template.clone() };
    let seating = Seating { trial, positions: Position::crowd(load.threads, load.clients) };

    let mut turns = Turns::join(trial)?;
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
    affinity::confine(&trial.cpus_allowed())?;
    let observed = observe(&mut servers, &mut client, &load, &seating, turns.as_mut());
    // If a process has gone, pgbench knows best why.
    client.check()?;
    let observed = observed?;
    // When its time is up, pgbench drops a transaction that is in a sleep of its own.
    if load.scripts.mention(r"\sleep") {
        sleep(trial.duration / 2);
    }
    let pauses = turns.as_ref().map_or(&[][..], |turns| &turns.pauses);
    let mut log = observed.log(OwnTime::new(pauses), &load, trial.duration);
    client.stop(&mut log)?;
    if !servers.all_stream()? {
        return Err(Error::Failed(
            "a standby has stopped streaming; try: --pg-setting wal_keep_size=16GB".into(),
        ));
    }
    let mut measured = observed.evaluate(&log, &load, trial)?;
    // A backend's last syncs are counted when it ends.
    while !servers.backends()?.is_empty() {
        sleep(POLL_INTERVAL);
    }
    wal.add_growth(&Wal::read(&mut servers.monitor)?, log.successes, &mut measured);
    if let Some(before) = balances {
        before.check(Balances::read(&mut servers.monitor)?, &load, log.successes, &mut measured);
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
