//! Lines to and from a child process, with a deadline.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use super::group::ProcessGroup;
use super::signals::{self, Interrupted};

const LONGEST_LINE: usize = 4 << 20;
const TAIL_BYTES: usize = 16 << 10;
const TAIL_LINES: usize = 25;
/// One sleep never counts for more, so time spent suspended is not held against the child.
const SLICE: Duration = Duration::from_secs(1);

pub enum Heard {
    Text(String),
    End,
    Nothing,
}

pub struct Link {
    pub child: Child,
    group: Option<ProcessGroup>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    pending: Vec<u8>,
    /// So much of it is known to hold no line's end.
    searched: usize,
    tail: Vec<u8>,
    /// Whether any news on our own standard input means that our caller has gone.
    pub ends_with_stdin: bool,
}

impl Link {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        Ok(Self::to(child, None))
    }

    /// What the child starts ends with the link, or with us. It cannot read from the terminal.
    pub fn start_group(command: &mut Command) -> io::Result<Self> {
        let (child, group) =
            ProcessGroup::start(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        Ok(Self::to(child, Some(group)))
    }

    fn to(mut child: Child, group: Option<ProcessGroup>) -> Self {
        Self {
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            child,
            group,
            pending: Vec::new(),
            searched: 0,
            tail: Vec::new(),
            ends_with_stdin: false,
        }
    }

    /// Kills what is left of the group, and tells how the child ended.
    pub fn end_group(&mut self) -> io::Result<ExitStatus> {
        self.group = None;
        self.child.wait()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    /// A child that has gone shows at the next `listen`.
    pub fn say(&mut self, line: &str) {
        if let Some(stdin) = &mut self.child.stdin {
            let _ = stdin.write_all(format!("{line}\n").as_bytes());
        }
    }

    pub fn listen(&mut self, mut patience: Duration) -> Result<Heard, Interrupted> {
        loop {
            let overlong = (self.pending.len() > LONGEST_LINE).then_some(LONGEST_LINE);
            let found = self.pending[self.searched..].iter().position(|&byte| byte == b'\n');
            let end = found.map(|offset| self.searched + offset).or(overlong);
            self.searched = if end.is_some() { 0 } else { self.pending.len() };
            if let Some(end) = end {
                let line: Vec<u8> = self.pending.drain(..=end).collect();
                return Ok(Heard::Text(String::from_utf8_lossy(&line).trim().into()));
            }
            if self.stdout.is_none() {
                // Its last words may still be on their way.
                if self.stderr.is_some() {
                    self.sleep(Duration::from_millis(100))?;
                }
                return Ok(Heard::End);
            }
            if patience.is_zero() {
                return Ok(Heard::Nothing);
            }
            let began = Instant::now();
            self.sleep(patience.min(SLICE))?;
            patience = patience.saturating_sub(began.elapsed().min(SLICE));
        }
    }

    fn sleep(&mut self, longest: Duration) -> Result<(), Interrupted> {
        let stdin = io::stdin();
        let watched: [Option<BorrowedFd<'_>>; 4] = [
            self.stdout.as_ref().map(AsFd::as_fd),
            self.stderr.as_ref().map(AsFd::as_fd),
            self.ends_with_stdin.then(|| stdin.as_fd()),
            signals::wake_fd(),
        ];
        let mut polled: Vec<_> =
            watched.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        // After an error nothing is ready, and the caller comes back.
        let _ = poll(&mut polled, PollTimeout::from(longest.as_millis() as u16 + 1));
        let mut ready = polled.iter().map(|fd| fd.any().unwrap_or(true));
        let [stdout, stderr, orphaned, _] =
            watched.map(|fd| fd.is_some() && ready.next() == Some(true));
        if stdout {
            drain(&mut self.stdout, &mut self.pending);
        }
        if stderr {
            drain(&mut self.stderr, &mut self.tail);
            self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        }
        if orphaned { Err(Interrupted) } else { signals::check() }
    }

    pub fn has_ended_within(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while matches!(self.child.try_wait(), Ok(None)) {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }

    /// The last lines of its standard error.
    pub fn tail(&self) -> String {
        last_lines(&self.tail)
    }

    /// Gives it time to close its output.
    pub fn await_end(&mut self, patience: Duration) -> Result<(), Interrupted> {
        let deadline = Instant::now() + patience;
        while let Heard::Text(_) =
            self.listen(deadline.saturating_duration_since(Instant::now()))?
        {}
        Ok(())
    }
}

pub(super) fn last_lines(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> =
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

fn drain(pipe: &mut Option<impl Read>, into: &mut Vec<u8>) {
    let mut buffer = [0; TAIL_BYTES];
    match pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
        Some(Ok(length @ 1..)) => into.extend(&buffer[..length]),
        Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
        _ => *pipe = None,
    }
}
