//! A process that gives back what a run has borrowed, however the run ends.
//!
//! It is told of each thing before that is borrowed, and acts when its input ends. That happens
//! when its maker drops it or dies, even of SIGKILL.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use platform::process::Program;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

#[derive(Serialize, Deserialize)]
pub enum Chore {
    RemoveScratch(PathBuf),
    RestoreKnob(super::tunable::Saved),
}

#[derive(Default)]
pub struct Janitor(Option<Child>);

impl Janitor {
    pub fn assign(&mut self, chore: &Chore) -> io::Result<()> {
        let child = match &mut self.0 {
            Some(child) => child,
            // In a group of its own, so that what kills ours spares it.
            none => none.insert(
                Program::this()?
                    .command()
                    .arg("janitor")
                    .stdin(Stdio::piped())
                    .stdout(Stdio::null())
                    .process_group(0)
                    .spawn()?,
            ),
        };
        writeln!(child.stdin.as_mut().expect("it is piped"), "{}", serde_json::to_string(chore)?)
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.as_mut().map(Child::wait);
    }
}

pub fn main() -> anyhow::Result<()> {
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    let lines: Vec<String> = io::stdin().lines().map_while(Result::ok).collect();
    for chore in lines.iter().rev().flat_map(|line| serde_json::from_str::<Chore>(line)) {
        match chore {
            Chore::RemoveScratch(path) => super::scratch::remove(&path),
            Chore::RestoreKnob(saved) => _ = saved.restore(),
        }
    }
    Ok(())
}
