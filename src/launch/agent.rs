//! Both ends of the talk with another waitbench, in lines of JSON.
//!
//! `COMMAND agent --protocol 1` sends a [`Hello`], and then answers each
//! [`Request`] with an [`Outcome`] until its input ends. The two ends may be of
//! different releases: fields may be added, and any other change needs a new
//! protocol beside this one.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::process::Program;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::failure::{SetupError, quoted};
use super::guest_files::Surroundings;
use super::link::{Heard, Link};
use super::signals::{self, Interrupted};
use super::{Launcher, Local, Sysctls};
use crate::model::host::Host;
use crate::model::outcome::Outcome;
use crate::model::request::{Request, TrialKind};

pub const PROTOCOL: u32 = 1;
/// For the network, and for the other end to meet its own deadline first.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Hello {
    waitbench_protocol: u32,
    host: Host,
}

/// Serves as a guest's only program.
pub fn serve_as_guest() -> Result<()> {
    platform::process::become_init()?;
    let surroundings = Surroundings::of_host()?;
    // A directory under one of our mounts is hidden, and nothing of it was carried.
    let _ = std::env::set_current_dir(&surroundings.directory);
    serve_in(Some(surroundings))
}

pub fn serve(protocol: u32) -> Result<()> {
    ensure!(
        protocol == PROTOCOL,
        "this release speaks protocol {PROTOCOL}, not {protocol}\n  try: a newer waitbench"
    );
    serve_in(None)
}

fn serve_in(surroundings: Option<Surroundings>) -> Result<()> {
    signals::watch()?;
    let mut local = Local::new()?;
    // On another machine, only we can see what the wrappers of later variants do.
    let mut sysctls = surroundings.is_none().then(Sysctls::read);
    local.surroundings = surroundings;
    local.ends_with_stdin = true;
    send(&Hello { waitbench_protocol: PROTOCOL, host: local.host().clone() })?;
    let stdin = io::stdin();
    let mut line = String::new();
    loop {
        // Requests come one at a time, so none is ever waiting in the buffer.
        let watched = [Some(std::os::fd::AsFd::as_fd(&stdin)), signals::wake_fd()];
        let mut polled: Vec<_> =
            watched.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        platform::retry_eintr(|| poll(&mut polled, PollTimeout::NONE))?;
        signals::check()?;
        line.clear();
        if stdin.read_line(&mut line)? == 0 {
            return Ok(());
        }
        let request: Request = serde_json::from_str(&line)?;
        // A knob is tried before the later variants have started.
        match sysctls
            .take_if(|_| !request.extras.wants_machine)
            .map(|before| before.refuse_changes())
        {
            Some(Err(changes)) => {
                send(&Outcome::refused("a wrapper has changed a setting of the machine", changes))?
            }
            _ => send(&local.launch(&request)?)?,
        }
    }
}

fn send(message: &impl Serialize) -> Result<()> {
    Ok(io::stdout().write_all((serde_json::to_string(message)? + "\n").as_bytes())?)
}

/// Our end.
pub struct Agent {
    link: Link,
    pub(super) host: Host,
    /// Whether closing its input makes it clean up and end.
    ends_by_itself: bool,
}

impl Agent {
    /// `words` is whatever starts a waitbench. Without any, it is this program.
    pub fn start(words: &[String], timeout: Duration) -> Result<Self> {
        let mut command = match words.first() {
            Some(program) => Command::new(program),
            None => Program::this()?.command(),
        };
        command.args(words.iter().skip(1)).args(["agent", "--protocol", &PROTOCOL.to_string()]);
        let mut agent = Self::spawn(&mut command).map_err(|error| {
            anyhow!(
                "cannot start {}: {error}\n  try: its full path; no shell expands the command",
                command.get_program().display()
            )
        })?;
        agent.greet(timeout + GRACE)?.map_err(|trouble| {
            anyhow!(
                "{trouble}\n  try: a command that starts a waitbench, and prints nothing of its own"
            )
        })?;
        // The loader only warns, and the variant would then measure the wrong library.
        let output = agent.link.tail();
        ensure!(
            !output.contains("cannot be preloaded"),
            "its library was not loaded{}",
            quoted(&output)
        );
        Ok(agent)
    }

    /// A guest does not notice that its input has ended, so it must be killed.
    pub(super) fn spawn_guest(qemu: &mut Command) -> io::Result<Self> {
        let link = Link::start_group(qemu.stdin(Stdio::piped()))?;
        Ok(Self { link, host: Host::default(), ends_by_itself: false })
    }

    /// It stays in our group, since ssh or sudo may need the terminal.
    fn spawn(command: &mut Command) -> io::Result<Self> {
        platform::process::end_with_us(command, Signal::SIGTERM);
        Ok(Self {
            link: Link::start(command.stdin(Stdio::piped()))?,
            host: Host::default(),
            ends_by_itself: true,
        })
    }

    pub(super) fn greet(
        &mut self,
        patience: Duration,
    ) -> Result<Result<(), SetupError>, Interrupted> {
        Ok(self.receive(patience)?.and_then(|Hello { waitbench_protocol, host }| {
            self.host = host;
            let reason = format!(
                "it speaks protocol {waitbench_protocol}, and this release speaks {PROTOCOL}"
            );
            if waitbench_protocol == PROTOCOL {
                Ok(())
            } else {
                Err(SetupError { reason, output: String::new() })
            }
        }))
    }

    pub(super) fn pid(&self) -> Pid {
        self.link.pid()
    }

    /// The last lines of its standard error, which for a guest is the console.
    pub(super) fn tail(&self) -> String {
        self.link.tail()
    }

    fn receive<T: DeserializeOwned>(
        &mut self,
        patience: Duration,
    ) -> Result<Result<T, SetupError>, Interrupted> {
        let (reason, garbage) = match self.link.listen(patience)? {
            Heard::Text(line) => match serde_json::from_str(&line) {
                Ok(message) => return Ok(Ok(message)),
                Err(_) => (
                    "it printed something that is not waitbench's protocol".into(),
                    format!("{line:.200}\n"),
                ),
            },
            Heard::End => {
                ("it ended, or its connection dropped, without an answer".into(), String::new())
            }
            Heard::Nothing => (format!("it gave no answer in {patience:.0?}"), String::new()),
        };
        self.ends_by_itself = false;
        Ok(Err(SetupError { reason, output: garbage + &self.link.tail() }))
    }
}

impl Launcher for Agent {
    fn host(&self) -> &Host {
        &self.host
    }

    fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted> {
        self.link.say(&serde_json::to_string(request).expect("a request is plain data"));
        // perf may have to be tried, to record, and to report.
        let steps = if request.kind == TrialKind::Profiling { 4 } else { 1 };
        let answer = self.receive(steps * crate::scenario::patience(request) + GRACE)?;
        Ok(answer.unwrap_or_else(|SetupError { reason, output }| Outcome::crashed(reason, output)))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.link.child.stdin = None;
        let patience = Duration::from_secs(2);
        if self.link.has_ended_within(if self.ends_by_itself { patience } else { Duration::ZERO }) {
            return;
        }
        let _ = kill(self.pid(), Signal::SIGTERM);
        if !self.link.has_ended_within(patience) {
            let _ = self.link.child.kill();
            let _ = self.link.child.wait();
        }
    }
}
