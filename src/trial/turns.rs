//! The sides of a workload can be up together and take short turns, so that the machine's drift
//! hits them alike. This is one side's part, and `launch/turns.rs` gives out the turns.
//!
//! Between its turns all the processes of a side are stopped, so none of its work is done in
//! another side's time. A sleep or an I/O would still go on, and be free. So a turn ends only
//! while none of its workers is in one that lasts.

use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::{Error, Result, process, usage};

use super::Trial;

/// A turn has this many steps. It ends once every worker has run in each of the last few.
const STEPS: u32 = 20;
/// How many those are is left to chance, so that no rhythm of work and sleep always ends a turn in its sleep.
const LAST_STEPS: Range<u32> = 3..8;

/// The processes of a side.
pub struct Team {
    pub client: Pid,
    /// All its children belong to the side.
    pub server: Pid,
    /// Those of them that every op goes through, one for each lane.
    pub workers: Vec<Pid>,
    /// That of a turn which need not be extended.
    pub turn: Duration,
}

pub struct Turns {
    referee: UnixStream,
    /// By the clock that other programs log.
    pub pauses: Vec<Range<SystemTime>>,
}

fn lost(_: std::io::Error) -> Error {
    Error::Disturbed("the sides could not take turns".into())
}

impl Turns {
    /// If the trial is to take turns, it waits for the first.
    pub fn join(trial: &Trial<'_>) -> Result<Option<Self>> {
        let Some(meeting) = &trial.extras().turns else { return Ok(None) };
        let mut referee = UnixStream::connect(&meeting.socket).map_err(lost)?;
        referee.read_exact(&mut [0]).map_err(lost)?;
        Ok(Some(Self { referee, pauses: Vec::new() }))
    }

    /// Ends this turn, and comes back in the next. The signals count as part of the turns.
    pub fn pass(&mut self, team: &Team) -> Result<Duration> {
        let signal_each = |processes: &[Pid], signal| {
            for &process in processes {
                let _ = kill(process, signal);
            }
        };
        // Once the server has stopped, it has no new children.
        signal_each(&[team.client, team.server], Signal::SIGSTOP);
        let children = process::children_of(team.server);
        signal_each(&children, Signal::SIGSTOP);
        let stopped = SystemTime::now();
        let answer = self.referee.write_all(&[0]).and_then(|()| self.referee.read_exact(&mut [0]));
        let continued = SystemTime::now();
        signal_each(&children, Signal::SIGCONT);
        signal_each(&[team.server, team.client], Signal::SIGCONT);
        self.pauses.push(stopped..continued);
        answer.map_err(lost)?;
        Ok(continued.duration_since(stopped).unwrap_or_default())
    }

    /// Lets the side run for `duration` of its own time, and gives the time that it was stopped meanwhile.
    pub fn run_for(&mut self, duration: Duration, team: &Team) -> Result<Duration> {
        let began = std::time::Instant::now();
        let mut paused = Duration::ZERO;
        loop {
            let left = duration.saturating_sub(began.elapsed().saturating_sub(paused));
            if left <= team.turn {
                sleep(left);
                return Ok(paused);
            }
            let last_steps = fastrand::u32(LAST_STEPS);
            sleep(team.turn / STEPS * (STEPS - last_steps));
            if all_run(&team.workers, last_steps, team.turn / STEPS) {
                paused += self.pass(team)?;
            }
        }
    }
}

/// Whether each of them has some CPU time in each of the next steps.
fn all_run(workers: &[Pid], steps: u32, step: Duration) -> bool {
    let mut times: Vec<_> = workers.iter().map(|&worker| usage::cpu_time_of(worker)).collect();
    for _ in 0..steps {
        sleep(step);
        for (&worker, time) in workers.iter().zip(&mut times) {
            let now = usage::cpu_time_of(worker);
            if now <= *time {
                return false;
            }
            *time = now;
        }
    }
    true
}
