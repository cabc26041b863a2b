//! Runs a command once, and leaves nothing of it.
//!
//! This process adopts the orphans, so even a descendant that has left its session ends up as its child.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use platform::marker::{BEGIN, END, mark};
use platform::{Error, NameCall, Result, clock, process};
use signal_hook::consts::SIGTERM;

use super::Named;
use super::pattern::KEPT_BYTES;
use crate::model::case::CaseId;
use crate::workload::program;

const MOST_BYTES: usize = 256 << 20;

/// The process group of the command that is running. Whoever starts or ends processes holds the lock.
static RUNNING: Mutex<Option<Pid>> = Mutex::new(None);

fn running() -> MutexGuard<'static, Option<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells whether any descendant was alive. Only the group can be found on macOS, which has no adoption.
fn end_all(group: &mut Option<Pid>) -> bool {
    let had_members = group.take().is_some_and(|group| killpg(group, Signal::SIGKILL).is_ok());
    process::end_children(&[]) > 0 || had_members
}

/// From now on, SIGTERM ends all descendants before it ends this process.
pub fn tidy_up_when_told() -> Result<()> {
    process::adopt_orphans();
    let (mut bell, ringer) = io::pipe().in_call("pipe")?;
    signal_hook::low_level::pipe::register(SIGTERM, ringer).in_call("sigaction")?;
    thread::spawn(move || {
        let _ = bell.read_exact(&mut [0]);
        let mut group = running();
        end_all(&mut group);
        process::exit_now(1)
    });
    Ok(())
}

pub struct Execution<'a> {
    name: &'a str,
    pub program: PathBuf,
    pub words: Vec<String>,
}

pub struct Ended {
    pub process: Pid,
    pub taken: Duration,
    /// The end of both streams.
    pub output: Vec<u8>,
    pub has_left_some: bool,
    pub peak_bytes: u64,
}

impl<'a> Execution<'a> {
    pub fn of(command: &'a Named, case: &CaseId) -> Result<Self> {
        let mut words = command.words.clone();
        for word in &mut words {
            for (key, value) in case.params() {
                *word = word.replace(&format!("{{{key}}}"), value);
            }
        }
        let first = words.first().map_or("", String::as_str);
        let program = program::find(first).ok_or_else(|| {
            Error::Unavailable(format!(
                "{}: there is no program '{first}'; try: its path, or sh -c '...' for what needs a shell",
                command.name
            ))
        })?;
        Ok(Self { name: &command.name, program, words })
    }

    /// Its program, and the files and further programs that its words name.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.program.clone()];
        for word in &self.words[1..] {
            let value = word.rsplit('=').next().unwrap_or(word);
            match std::path::absolute(value) {
                Ok(path) if path.is_file() => files.push(path),
                _ => files.extend(program::find(value)),
            }
        }
        files
    }

    pub fn run(&self) -> Result<Ended> {
        let name = self.name;
        let (reader, writer) = io::pipe().in_call("pipe")?;
        let mut command = Command::new(&self.program);
        command.arg0(&self.words[0]).args(&self.words[1..]).stdin(Stdio::null());
        // In a group of its own, so that its `kill 0` spares us.
        command.stdout(writer.try_clone().in_call("dup")?).stderr(writer).process_group(0);
        let listener = thread::spawn(|| listen(reader));

        let mut group = running();
        mark::<BEGIN>();
        let began = clock::now();
        let child = command
            .spawn()
            .map_err(|error| Error::Failed(format!("{name} cannot be started: {error}")))?;
        let process = Pid::from_raw(child.id() as i32);
        *group = Some(process);
        drop(group);
        let status = process::reap(child);
        let taken = clock::now() - began;
        mark::<END>();

        let has_left_some = end_all(&mut running());
        // Our ends of the pipe go only now, so that the listener does not wake while the clock runs.
        drop(command);
        let Ok(Some(output)) = listener.join() else {
            let most = MOST_BYTES >> 20;
            return Err(Error::Failed(format!(
                "{name} printed more than {most} MiB; try: its option for quiet"
            )));
        };
        let (status, peak_bytes) = status?;
        if !status.success() {
            program::show_end(&output);
            return Err(Error::Failed(format!("{name} ended with {status}")));
        }
        Ok(Ended { process, taken, output, has_left_some, peak_bytes })
    }
}

/// Gives the end of the output. If there is too much, it stops the command and gives nothing.
fn listen(mut reader: PipeReader) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    let mut total = 0;
    while let Ok(length @ 1..) = reader.by_ref().take(KEPT_BYTES as u64).read_to_end(&mut kept) {
        total += length;
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES + length));
        if total > MOST_BYTES {
            if let Some(group) = *running() {
                let _ = killpg(group, Signal::SIGKILL);
            }
            return None;
        }
    }
    Some(kept)
}
