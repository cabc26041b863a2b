//! A process that clears up a scratch directory, however the run ends.
//!
//! It acts when its input ends. That happens when its maker drops it or dies, even of SIGKILL.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread;
use std::time::Duration;

use platform::process::{self, Program};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::tunable::Journal;
use crate::scenario;

/// Of the name of a scratch directory.
pub const PREFIX: &str = "waitbench-";

pub struct Janitor(Child);

impl Janitor {
    /// It shares these files, and so any lock on them outlasts the maker until it is done.
    pub fn start(scratch: &Path, locks: &[File]) -> io::Result<Self> {
        let mut command = Program::this()?.command();
        for lock in locks {
            process::lend(&mut command, lock.as_fd());
        }
        // In a group of its own, so that what kills ours spares it.
        command
            .arg("janitor")
            .arg(scratch)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .process_group(0);
        Ok(Self(command.spawn()?))
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}

/// Each release has two letters of its own after the prefix.
pub fn has_our_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let parts = name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('.'));
    parts.is_some_and(|(kind, number)| {
        kind.len() == 2 && number.len() == 12 && u64::from_str_radix(number, 16).is_ok()
    })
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

pub fn main(scratch: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(has_our_name(scratch), "that is no directory of a run");
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    Journal::read(scratch).restore();
    remove_scratch(scratch);
    Ok(())
}
