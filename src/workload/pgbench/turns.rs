//! Which cases suit short turns, and how long those are.

use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use platform::{Result, memory};

use super::params::{Connect, Params};
use super::server::Server;
use super::session::Session;
use super::settings;

/// Each connection is a process to stop and continue, and a client to be served before the turn can end.
const TURN_PER_CONNECTION: Duration = Duration::from_millis(5);
const MIN_TURN: Duration = Duration::from_millis(20);
const MIN_TURNS_IN_A_WINDOW: u32 = 6;

pub fn length(load: &Params) -> Duration {
    MIN_TURN.max(TURN_PER_CONNECTION * (load.clients + load.idle) as u32)
}

/// What keeps the case from short turns, in words that follow "whole windows".
pub fn obstacle(
    server: &Server<'_>,
    session: &mut Session,
    load: &Params,
    window: Duration,
) -> Result<Option<&'static str>> {
    let earlier_sides = server.cluster.earlier_sides;
    let bytes = session.value(
        "SELECT pg_size_bytes(current_setting('shared_buffers')) + pg_database_size(current_database())",
    )?;
    let needed = bytes.parse::<u64>().unwrap_or_default() * (1 + earlier_sides.len() as u64);
    let timeouts = session.query(
        "SELECT 1 FROM pg_settings WHERE name ~ '^(statement|lock|transaction|idle_.*)_timeout' AND setting <> '0'",
    )?;
    Ok(Some(if load.rate.is_some() {
        "at a fixed rate"
    } else if load.connect == Connect::PerTransaction {
        "with a connection for each transaction"
    } else if load.standbys > 0 {
        "with a standby"
    } else if window < MIN_TURNS_IN_A_WINDOW * length(load) {
        "where the connections were too many for turns"
    } else if session.value("SHOW fsync")? == "on" {
        "since a disk would work on in a pause"
    } else if !timeouts.is_empty() || load.scripts.mention("_timeout") {
        "since a timeout would run on in a pause"
    } else if settings::has_huge_pages(server, session)? || 2 * needed > memory::physical() {
        "since the servers may not fit in memory together"
    } else if earlier_sides.first().is_some_and(|base| access(base, AccessFlags::W_OK).is_err()) {
        "since the sides have different machines or users"
    } else {
        return Ok(None);
    }))
}
