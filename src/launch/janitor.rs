//! A process that gives back what a run has borrowed, however the run ends.
//!
//! It is told of each thing before that is borrowed, and acts when its input ends. That happens
//! when its maker drops it or dies, even of SIGKILL.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use platform::process::{self, Program};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::tunable::Saved;
use crate::scenario;

#[derive(Serialize, Deserialize)]
pub enum Chore {
    RemoveScratch(PathBuf),
    RestoreKnob(Saved),
    /// The maker has done them all itself.
    Nothing,
}

pub struct Janitor(Child);

impl Janitor {
    /// It shares these files, and so any lock on them outlasts the maker until the chores are done.
    pub fn start(locks: &[File]) -> io::Result<Self> {
        let mut command = Program::this()?.command();
        for lock in locks {
            process::lend(&mut command, lock.as_fd());
        }
        // In a group of its own, so that what kills ours spares it.
        command.arg("janitor").stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0);
        Ok(Self(command.spawn()?))
    }

    pub fn assign(&mut self, chore: &Chore) -> io::Result<()> {
        let line = serde_json::to_string(chore)? + "\n";
        self.0.stdin.as_mut().expect("it is piped").write_all(line.as_bytes())
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// Ends what the workloads have left running in a scratch directory.
pub fn clear_up(path: &Path) {
    for workload in scenario::workloads() {
        workload.remove(path);
    }
}

pub fn remove_scratch(path: &Path) {
    // A program that is just ending may still add a file.
    for _ in 0..100 {
        clear_up(path);
        if fs::remove_dir_all(path).is_ok() || !path.exists() {
            return;
        }
        thread::sleep(Duration::from_millis(50));
    }
}

pub fn main() -> anyhow::Result<()> {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    let mut chores = Vec::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Chore::Nothing) => chores.clear(),
            Ok(chore) => chores.push(chore),
            // Its maker died in the middle of it, and so before it had borrowed anything.
            Err(_) => {}
        }
    }
    for chore in chores.into_iter().rev() {
        match chore {
            Chore::RemoveScratch(path) => remove_scratch(&path),
            Chore::RestoreKnob(saved) => _ = saved.restore(),
            Chore::Nothing => {}
        }
    }
    Ok(())
}
