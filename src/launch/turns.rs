//! Runs the trials of several sides at once, and gives out their turns.
//!
//! Each trial connects to a socket. A byte from us begins its turn, and a byte from it ends that.
//! It has finished when it closes the socket. `trial/turns.rs` is the other end.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use platform::usage;

use super::{Target, signals};
use crate::model::outcome::Outcome;
use crate::model::request::{Meeting, Request};
use crate::scenario;

/// Between two looks for a signal. Time that we spend suspended counts as only one of them.
const SLICE: Duration = Duration::from_millis(100);

struct Side {
    socket: UnixStream,
    /// The time of its turns, without the first, in which it starts and warms up.
    time: Option<Duration>,
}

/// The outcomes are in the order of the trials.
pub fn launch_together(
    trials: Vec<(&mut Target, Request)>,
    meeting: &Meeting,
) -> Result<Vec<Outcome>> {
    let _ = std::fs::remove_file(&meeting.socket);
    let listener = UnixListener::bind(&meeting.socket).context("cannot make a socket for turns")?;
    listener.set_nonblocking(true)?;
    let (target, request) = &trials[0];
    let patience = scenario::patience(request);
    let cpus = target.cpus.clone().unwrap_or(target.launcher.host().machine.allowed_cpus.clone());
    let before = usage::cpu_times(&cpus);
    let mut outcomes = thread::scope(|scope| {
        let mut threads = Vec::new();
        for (target, mut request) in trials {
            request.extras.turns = Some(meeting.clone());
            threads.push(scope.spawn(move || target.launcher.launch(&request)));
        }
        give_turns(gather(listener, &threads), patience);
        let join =
            |thread: ScopedJoinHandle<'_, _>| thread.join().expect("a launcher never panics");
        threads.into_iter().map(join).collect::<Result<Vec<_>, _>>()
    })?;
    let busy = usage::cpu_times(&cpus).zip(before).map(|(now, then)| now.busy - then.busy);
    count_no_side_as_foreign(&mut outcomes, busy);
    Ok(outcomes)
}

/// Waits until every trial has connected or has ended.
fn gather<T>(listener: UnixListener, threads: &[ScopedJoinHandle<'_, T>]) -> Vec<Side> {
    let mut sides = Vec::new();
    while sides.len() < threads.iter().filter(|thread| !thread.is_finished()).count() {
        match listener.accept() {
            Ok((socket, _)) => sides.push(Side { socket, time: None }),
            Err(_) => thread::sleep(Duration::from_millis(1)),
        }
    }
    fastrand::shuffle(&mut sides);
    sides
}

/// The side that has had the least time goes next, or by chance one that is less than a turn ahead.
fn give_turns(mut sides: Vec<Side>, patience: Duration) {
    let mut last_turn = Duration::ZERO;
    loop {
        let claim = |side: &Side| side.time.map(|time| time + last_turn.mul_f64(fastrand::f64()));
        let Some(next) = (0..sides.len()).min_by_key(|&index| claim(&sides[index])) else { return };
        let side = &mut sides[next];
        let began = Instant::now();
        if side.take_a_turn(patience) {
            last_turn = if side.time.is_some() { began.elapsed() } else { Duration::ZERO };
            *side.time.get_or_insert_default() += last_turn;
        } else {
            sides.swap_remove(next);
        }
    }
}

impl Side {
    /// Tells whether it wants another. One that hangs gets none, and its launcher reports it.
    fn take_a_turn(&mut self, patience: Duration) -> bool {
        // On the BSDs a socket is non-blocking if its listener is.
        let begun = self.socket.set_nonblocking(false);
        let begun = begun.and_then(|()| self.socket.set_read_timeout(Some(SLICE)));
        if begun.and_then(|()| self.socket.write_all(&[0])).is_err() {
            return false;
        }
        for _ in 0..patience.div_duration_f64(SLICE) as u32 {
            match self.socket.read(&mut [0]).map_err(|error| error.kind()) {
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) if signals::check().is_ok() => {
                }
                answer => return answer == Ok(1),
            }
        }
        false
    }
}

/// Each launcher has seen the other sides as foreign load.
fn count_no_side_as_foreign(outcomes: &mut [Outcome], busy: Option<Duration>) {
    let mut all = Vec::new();
    for outcome in outcomes {
        if let Outcome::Measured(measured) = outcome {
            all.push(measured);
        }
    }
    let own: Option<u64> = all.iter().map(|measured| measured.process_cpu_ns).sum();
    for measured in all {
        measured.load.foreign_ns =
            busy.zip(own).map(|(busy, own)| busy.as_nanos() as i64 - own as i64);
    }
}
