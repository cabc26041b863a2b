//! Runs a command once, and leaves nothing of it.
//!
//! This process adopts the orphans, so even a descendant that has left its session ends up as its child.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use platform::marker::{BEGIN, END, mark};
use platform::{Error, NameCall, Result, clock, process};
use signal_hook::consts::SIGTERM;

use super::pattern::KEPT_BYTES;
use super::{Named, words};
use crate::model::case::CaseId;
use crate::workload::program;

const MAX_BYTES: usize = 256 << 20;
/// What is left in the pipe is read at once, unless some process still has it open.
const TIME_TO_DRAIN: Duration = Duration::from_secs(5);

/// The process group of the command that is running. Whoever starts or ends processes holds the lock.
static RUNNING: Mutex<Option<Pid>> = Mutex::new(None);

fn running() -> MutexGuard<'static, Option<Pid>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells whether any descendant was alive. Only the group can be found on macOS, which has no adoption.
fn end_all(group: &mut Option<Pid>) -> bool {
    let alive = process::end_children(&[]);
    group.take().is_some_and(|group| killpg(group, Signal::SIGKILL).is_ok()) || alive > 0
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
    pub reaped: process::Reaped,
}

impl<'a> Execution<'a> {
    pub fn of(command: &'a Named, case: &CaseId) -> Result<Self> {
        let words: Vec<String> =
            command.words.iter().map(|word| words::fill_in(word, |key| case.get(key))).collect();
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
        let (sender, listener) = mpsc::channel();
        thread::spawn(move || sender.send(listen(reader)));

        let mut group = running();
        mark::<BEGIN>();
        let began = clock::now();
        let child = command
            .spawn()
            .map_err(|error| Error::Failed(format!("{name} cannot be started: {error}")))?;
        let process = Pid::from_raw(child.id() as i32);
        *group = Some(process);
        drop(group);
        let has_ended = process::await_end(&child);
        let taken = clock::now() - began;
        mark::<END>();
        // If SIGTERM has ended it, we must not exit before its descendants have gone.
        let mut group = running();
        if !has_ended? {
            end_all(&mut group);
            return Err(Error::Misused(format!(
                "{name} wants the terminal, as for a prompt; try: its option for a batch run, or giving it the answer beforehand"
            )));
        }
        let reaped = process::reap(child)?;
        let has_left_some = end_all(&mut group);
        drop(group);
        // Our ends of the pipe go only now, so that the listener does not wake while the clock runs.
        drop(command);
        let Ok(output) = listener.recv_timeout(TIME_TO_DRAIN) else {
            return Err(Error::Misused(format!(
                "{name} has left a daemon that holds its output, and cannot be found; try: ending that, and keeping it in the foreground"
            )));
        };
        let Some(output) = output else {
            let most = MAX_BYTES >> 20;
            return Err(Error::Failed(format!(
                "{name} printed more than {most} MiB; try: its option for quiet"
            )));
        };
        let status = reaped.status;
        if !status.success() {
            program::show_end(&output);
            return Err(Error::Failed(format!("{name} ended with {status}")));
        }
        Ok(Ended { process, taken, output, has_left_some, reaped })
    }
}

/// Gives the end of the output. If there is too much, it stops the command and gives nothing.
fn listen(mut reader: PipeReader) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    let mut total = 0;
    while let Ok(length @ 1..) = reader.by_ref().take(KEPT_BYTES as u64).read_to_end(&mut kept) {
        total += length;
        kept.drain(..kept.len().saturating_sub(KEPT_BYTES + length));
        if total > MAX_BYTES {
            if let Some(group) = *running() {
                let _ = killpg(group, Signal::SIGKILL);
            }
            return None;
        }
    }
    Some(kept)
}
