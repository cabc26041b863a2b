//! A side whose every turn begins with a switch, and has a fresh waitbench.
//!
//! The switch's exit status cannot tell a reboot from a failure, since a reboot cuts its
//! connection. Nor does an answer prove that the machine is back, since it may not have gone yet.
//! So both are judged by the boot that answers.

use std::collections::HashMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use platform::cpu::CpuSet;
use platform::machine::Machine;

use super::signals::{self, Interrupted};
use super::switch::{Ended, Switch};
use super::{Agent, Launcher, SetupError};
use crate::analysis::HEAVY_FOREIGN_LOAD;
use crate::model::case::CaseId;
use crate::model::host::Host;
use crate::model::outcome::{Load, Outcome};
use crate::model::request::{Extras, Request};

/// A machine that is going down may answer for this long, and a busy one is waited for as long.
const MOMENT: Duration = Duration::from_secs(10);

pub struct Switched {
    switch: Switch,
    /// The words that start a waitbench there. Without any, it is this program.
    variant: Vec<String>,
    cpus: Option<CpuSet>,
    timeout: Duration,
    /// As of the first turn.
    host: Option<Host>,
    boot_time: Duration,
    reboots: bool,
    /// What other programs took when the machine would not get any quieter, as a share of one CPU.
    usual_load: f64,
    /// What a workload has prepared goes with its turn. So the requests are kept, and are made again.
    preparations: HashMap<CaseId, Request>,
    turn: Option<(Agent, HashMap<CaseId, Request>)>,
}

fn stop(reason: impl Into<String>, output: impl Into<String>) -> anyhow::Error {
    SetupError { reason: reason.into(), output: output.into() }.into()
}

/// The longer a switch has taken, the longer its after-effects may pause.
fn pause_since(began: Instant) -> Duration {
    (began.elapsed() / 20).clamp(Duration::from_millis(100), Duration::from_secs(3))
}

impl Switched {
    /// Switches to it, to learn what it is. It stays connected until its first `rest`.
    pub fn start(
        switch: Switch,
        variant: &[String],
        cpus: Option<&CpuSet>,
        timeout: Duration,
    ) -> Result<Self> {
        let before = Agent::start(variant, timeout).context("before its first switch")?;
        switch.history().boots.insert(before.host.machine.boot_id);
        drop(before);
        let mut side = Self {
            switch,
            variant: variant.into(),
            cpus: cpus.cloned(),
            timeout,
            host: None,
            boot_time: Duration::ZERO,
            reboots: false,
            usual_load: 0.0,
            preparations: HashMap::new(),
            turn: None,
        };
        let began = Instant::now();
        let agent = side.begin_turn()?;
        let wait_in_vain = if side.reboots { Duration::ZERO } else { side.time_to_go_down() };
        side.boot_time = began.elapsed().saturating_sub(wait_in_vain);
        side.host = Some(agent.host.clone());
        side.turn = Some((agent, HashMap::new()));
        Ok(side)
    }

    fn moment(&self) -> Duration {
        MOMENT.min(self.switch.patience / 4)
    }

    /// The machine that we run on does not reboot under us.
    fn time_to_go_down(&self) -> Duration {
        if self.variant.is_empty() { Duration::ZERO } else { self.moment() }
    }

    fn begin_turn(&mut self) -> Result<Agent> {
        let began = Instant::now();
        let ended = self.switch.run()?;
        let mut agent = self.await_return(&ended, began)?;
        // Each look has a new waitbench, so that the record is that of the quiet machine.
        let deadline = Instant::now() + self.moment().max(began.elapsed());
        loop {
            match self.load(&mut agent, pause_since(began))? {
                Some(load) if load < self.usual_load + HEAVY_FOREIGN_LOAD => break,
                Some(load) if Instant::now() > deadline => {
                    self.usual_load = load;
                    break;
                }
                None if began.elapsed() > 3 * self.switch.patience => {
                    return Err(stop("the machine does not stay up", agent.tail()));
                }
                _ => drop(agent),
            }
            agent = self.await_return(&ended, began)?;
        }
        let now = &agent.host.machine;
        self.switch.history().boots.insert(now.boot_id);
        if let Some(first) = self.host.as_ref().filter(|first| !first.machine.boots_like(now)) {
            return Err(stop(
                "the side has come up in another kernel than before, or with other options; try: a switch that always boots the same",
                format!("first: {}\nnow: {}", describe(&first.machine), describe(now)),
            ));
        }
        self.switch.history().last = Some((self.switch.side.clone(), true));
        Ok(agent)
    }

    fn await_return(&mut self, ended: &Ended, began: Instant) -> Result<Agent> {
        let patience = humantime::format_duration(self.switch.patience);
        let Some(status) = ended.status else {
            let remedy = "a longer --switch-timeout, or ssh -o ServerAliveInterval=5 if a reboot leaves it hanging";
            return Err(stop(
                format!("the switch did not end in {patience}; try: {remedy}"),
                &*ended.output,
            ));
        };
        let since = Instant::now();
        loop {
            // An answer proves only that the machine was up when it was asked.
            let waited = since.elapsed();
            let answer = Agent::start(&self.variant, self.timeout);
            signals::check()?;
            let (trouble, said) = match answer {
                Ok(agent) if !self.switch.history().boots.contains(&agent.host.machine.boot_id) => {
                    self.reboots = true;
                    return Ok(agent);
                }
                Ok(agent) => {
                    let stays_up = waited >= self.time_to_go_down();
                    if !status.success() && stays_up {
                        return Err(stop(
                            format!("the switch ended with {status}"),
                            &*ended.output,
                        ));
                    }
                    // Only its first switch must show that it does not reboot.
                    if status.success() && !self.reboots && (stays_up || self.host.is_some()) {
                        return Ok(agent);
                    }
                    ("did not reboot, as it had before,", String::new())
                }
                Err(error) => ("did not come back", without_advice(&error)),
            };
            if waited > self.switch.patience {
                return Err(stop(
                    format!(
                        "the machine {trouble} within {patience} of the switch ({status}); try: its console, or a longer --switch-timeout"
                    ),
                    format!("{}\n{said}", ended.output).trim(),
                ));
            }
            sleep(pause_since(began));
        }
    }

    /// What other programs take meanwhile, as a share of one CPU. There is none if the machine has gone.
    fn load(&self, agent: &mut Agent, duration: Duration) -> Result<Option<f64>> {
        let probe = Request::probe(self.timeout, Extras { idles: true, ..Extras::default() });
        Ok(match agent.launch(&Request { duration, cpus: self.cpus.clone(), ..probe })? {
            Outcome::Measured(measured) => {
                let Load { foreign_ns, span_ns, .. } = measured.load;
                // Where the system does not tell, the report says so.
                Some(foreign_ns.unwrap_or(0) as f64 / span_ns.max(1) as f64)
            }
            Outcome::Skipped(_) | Outcome::Spoiled(_) => Some(0.0),
            Outcome::Failed { .. } => None,
        })
    }
}

/// The advice is for a command that has never worked.
fn without_advice(error: &anyhow::Error) -> String {
    error.to_string().split("\n  try: ").take(1).collect()
}

fn describe(machine: &Machine) -> String {
    let [build, options] = [&machine.kernel_build, &machine.kernel_options];
    let parts = [&machine.os, &machine.kernel].into_iter().chain(build).chain(options);
    itertools::join(parts, " ")
}

impl Launcher for Switched {
    fn host(&self) -> &Host {
        self.host.as_ref().expect("it has had its first turn")
    }

    fn boot_time(&self) -> Duration {
        self.boot_time
    }

    fn reboots(&self) -> bool {
        self.reboots
    }

    fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted> {
        if self.turn.is_none() {
            match self.begin_turn().map_err(anyhow::Error::downcast::<SetupError>) {
                Ok(agent) => self.turn = Some((agent, self.preparations.clone())),
                Err(Ok(SetupError { reason, output })) => {
                    return Ok(Outcome::refused(reason, output));
                }
                Err(Err(error)) => {
                    signals::check()?;
                    return Ok(Outcome::refused(format!("{error:#}"), String::new()));
                }
            }
        }
        let (agent, unprepared) = self.turn.as_mut().expect("a turn has begun");
        if request.extras.prepares {
            self.preparations.insert(request.case.clone(), request.clone());
        } else if let Some(preparation) = unprepared.remove(&request.case) {
            let outcome = agent.launch(&preparation)?;
            if !matches!(outcome, Outcome::Measured(_)) {
                return Ok(outcome);
            }
        }
        Ok(agent.launch(request)?.on(&agent.host.machine))
    }

    fn rest(&mut self) {
        self.turn = None;
    }
}
