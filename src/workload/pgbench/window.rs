//! Server and client run on through a warm-up, and the transactions that count are those between
//! two readings of their accounts.

use std::ops::Range;
use std::thread::sleep;
use std::time::Duration;

use platform::counters::Instrument;
use platform::cpu::CpuSet;
use platform::{Error, Result, affinity};

use super::client::Client;
use super::log::Log;
use super::own_time::{Micros, OwnTime};
use super::params::{Connect, Params};
use super::server::POLL_INTERVAL;
use super::servers::Servers;
use crate::model::details::Breakdown;
use crate::model::metric::Unit;
use crate::model::outcome::Measurement;
use crate::trial::{Observer, Position, Team, Trial, Turns, take_counts_from};

/// Clients that share a CPU must each have had their first transactions.
const MIN_WARM_UP_PER_CLIENT: Duration = Duration::from_millis(5);
/// The rate over time has this many rows for the warm-up and for the window.
const SLICES: [u32; 2] = [3, 4];

/// Where pgbench's threads and then the backends run.
pub struct Seating<'t> {
    pub trial: &'t Trial<'t>,
    pub positions: Vec<Position>,
}

impl Seating<'_> {
    pub fn cpus(&self, workers: Range<usize>) -> CpuSet {
        let mut cpus = Vec::new();
        for index in workers {
            cpus.extend(self.trial.cpus_of(index, self.positions[index]).iter());
        }
        cpus.into_iter().collect()
    }
}

pub struct Observed {
    window: Observer,
    /// The second half of the warm-up, if the window was in turns.
    unstopped: Option<Observer>,
    turns: Option<u32>,
    table: Option<Breakdown>,
}

pub fn observe(
    servers: &mut Servers<'_>,
    client: &mut Client,
    load: &Params,
    seating: &Seating<'_>,
    mut turns: Option<&mut Turns>,
) -> Result<Observed> {
    let Seating { trial, positions } = seating;
    let cpus = trial.cpus_for(positions);
    let warm_up =
        load.warm_up.max(MIN_WARM_UP_PER_CLIENT * load.clients.div_ceil(cpus.len()) as u32);
    let team = seat(servers, client, load, seating, warm_up / 2)?;
    let mut unstopped = None;
    if let Some(turns) = &mut turns {
        let observer =
            unstopped.insert(Observer::begin(&servers.members(client)?, None, cpus.clone())?);
        sleep(warm_up / 2);
        observer.end(&servers.members(client)?)?;
        turns.pass(&team)?;
        // The timers that have expired during the others' warm-up are not the window's work.
        sleep(team.turn);
    } else {
        sleep(warm_up / 2);
    }

    let duration = trial.duration_for(positions);
    let mut window = Observer::begin(&servers.members(client)?, trial.instrument, cpus)?;
    let mut table = None;
    if let Some(turns) = &mut turns {
        window.leave_out(turns.run_for(duration, &team)?);
    } else if trial.instrument == Some(Instrument::CpuActivity) {
        table = Some(servers.sample_waits(duration)?);
    } else {
        sleep(duration);
    }
    window.end(&servers.members(client)?)?;
    if trial.instrument.is_none() {
        let [checkpoints, vacuums] = servers.primary.chores().map(|count| count as f64);
        let rows = [("checkpoints".into(), checkpoints), ("vacuums".into(), vacuums)];
        table = Some(Breakdown::new("in each trial", Unit::Count, rows));
    }
    Ok(Observed { window, unstopped, turns: turns.map(|turns| turns.pauses.len() as u32), table })
}

/// Pins each client's backend, and takes `time` over it.
fn seat(
    servers: &mut Servers<'_>,
    client: &mut Client,
    load: &Params,
    seating: &Seating<'_>,
    time: Duration,
) -> Result<Team> {
    let stay = if load.connect == Connect::Once { load.clients } else { 0 };
    while !client.has_begun() || servers.backends()?.len() < stay {
        client.check()?;
        sleep(POLL_INTERVAL);
    }
    // By then the backend that only looked at the tables has gone.
    sleep(time / 2);
    let workers: Vec<_> = servers.backends()?.into_iter().rev().take(stay).collect();
    for (index, &backend) in (load.threads..).zip(&workers) {
        let own = seating.cpus(index..index + 1);
        if own.len() == 1 {
            affinity::pin_process(backend, &own)?;
        }
    }
    sleep(time / 2);
    let turn = super::turns::length(load);
    Ok(Team { client: client.pid(), server: servers.primary.task.pid(), workers, turn })
}

/// Each part of the warm-up and of the window, from the start of the first, with its name.
fn slices(warm_up: Duration, window: Duration) -> Vec<(Range<Duration>, String)> {
    let mut slices = Vec::new();
    let mut from = Duration::ZERO;
    for ((length, remark), count) in [(warm_up, " (warm-up)"), (window, "")].into_iter().zip(SLICES)
    {
        for _ in (0..count).filter(|_| !length.is_zero()) {
            let to = from + length / count;
            let [first, last] = [from, to].map(|time| (time.as_secs_f64() * 1e3).round() / 1e3);
            slices.push((from..to, format!("{first} to {last} s{remark}")));
            from = to;
        }
    }
    slices
}

impl Observed {
    /// An empty one. Its further spans are the slices, and then any span without turns.
    pub fn log(&self, time: OwnTime, load: &Params, duration: Duration) -> Log {
        let window = time.span(self.window.wall_span);
        let origin = window.start.saturating_sub(load.warm_up.as_micros() as Micros);
        let at = |offset: Duration| origin + offset.as_micros() as Micros;
        let mut spans = Vec::new();
        for (slice, _) in slices(load.warm_up, duration) {
            spans.push(at(slice.start)..at(slice.end));
        }
        spans.extend(self.unstopped.as_ref().map(|observer| time.span(observer.wall_span)));
        Log::new(time, window, spans, load.clients, load.connect)
    }

    pub fn evaluate(self, log: &Log, load: &Params, trial: &Trial<'_>) -> Result<Measurement> {
        if log.ops == 0.0 {
            return Err(Error::Disturbed(
                "no transaction succeeded within the trial; try: a longer --trial-time".into(),
            ));
        }
        let workers = load.threads + load.clients;
        let mut measured = self.window.measurement(log.ops, load.clients, workers);
        log.describe(&mut measured);
        measured.details.turn_ns = self.turns.map(|turns| measured.elapsed_ns / u64::from(turns));
        if let (Some(observer), Some(2..), Some(&(_, ops))) =
            (self.unstopped, self.turns, log.spans.last())
        {
            take_counts_from(&observer.measurement(ops, load.clients, workers), &mut measured);
        }
        if trial.instrument.is_none() {
            let mut rows = Vec::new();
            for ((slice, name), (_, ops)) in
                slices(load.warm_up, trial.duration).into_iter().zip(&log.spans)
            {
                rows.push((name, ops / (slice.end - slice.start).as_secs_f64()));
            }
            measured.details.breakdowns.push(Breakdown::new(
                "rate over time",
                Unit::PerSecond,
                rows,
            ));
        }
        measured.details.breakdowns.extend(self.table);
        Ok(measured)
    }
}
