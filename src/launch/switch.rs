//! A command of the user's that puts a machine into the state of one side.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::machine::Fingerprint;
use platform::process;

use super::link::last_lines;
use super::signals;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What all the switches of a run have done so far.
#[derive(Default)]
pub struct History {
    pub(super) boots: HashSet<Option<Fingerprint>>,
    /// The side of the last switch, and whether the machine has come up in it.
    pub(super) last: Option<(String, bool)>,
}

/// However the run ends, the user must know.
impl Drop for History {
    fn drop(&mut self) {
        match &self.last {
            Some((side, true)) => eprintln!("The machine is left in the side {side}."),
            Some((side, false)) => {
                eprintln!("The machine is left as the unfinished switch to {side} has made it.")
            }
            None => {}
        }
    }
}

pub struct Switch {
    pub side: String,
    pub words: Vec<String>,
    /// For the command, and again for the machine to come back.
    pub patience: Duration,
    pub history: Arc<Mutex<History>>,
}

pub(super) struct Ended {
    /// There is none if it had to be ended.
    pub status: Option<ExitStatus>,
    pub output: String,
}

impl Switch {
    pub(super) fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().expect("nothing panics while it holds the lock")
    }

    /// It keeps our terminal, so that sudo can ask for a password. Its output goes to a file,
    /// since a daemon that it starts would hold a pipe open, and later die of its closing.
    pub(super) fn run(&self) -> Result<Ended> {
        let mut file = tempfile::tempfile().context("cannot make a file under TMPDIR")?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null());
        command.stdout(file.try_clone()?).stderr(file.try_clone()?);
        process::end_with_us(&mut command, Signal::SIGTERM);
        let mut child = command.spawn().context("the switch cannot be started")?;
        self.history().last = Some((self.side.clone(), false));

        let deadline = Instant::now() + self.patience;
        let mut status = child.try_wait()?;
        while status.is_none() && Instant::now() < deadline && signals::check().is_ok() {
            sleep(POLL_INTERVAL);
            status = child.try_wait()?;
        }
        if status.is_none() {
            end_with_descendants(Pid::from_raw(child.id() as i32));
        }
        signals::check()?;
        Ok(Ended { status, output: read_end(&mut file)? })
    }
}

/// TERM, since sudo passes that on.
fn end_with_descendants(parent: Pid) {
    let children = process::children_of(parent);
    let _ = kill(parent, Signal::SIGTERM);
    for child in children {
        end_with_descendants(child);
    }
}

fn read_end(file: &mut File) -> Result<String> {
    const BYTES: u64 = 16 << 10;
    let mut end = Vec::new();
    file.seek(std::io::SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
    file.take(BYTES).read_to_end(&mut end)?;
    Ok(last_lines(&end))
}
