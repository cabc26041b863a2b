//! Runs each trial in a fresh process of this very program.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use platform::clock;
use platform::cpu::CpuSet;
use platform::process::{self, Program};
use platform::usage::{self, CpuTimes};

use super::guest_files::{self, Surroundings};
use super::kernel_warnings::KernelWarnings;
use super::knobs::Knobs;
use super::link::{Heard, Link};
use super::probe::this_machine;
use super::profiler::Profiler;
use super::scratch::Scratch;
use super::signals::Interrupted;
use super::slab::Slab;
use super::{Launcher, SetupError, hang, janitor, this_host};
use crate::model::fault::Fault;
use crate::model::host::Host;
use crate::model::outcome::{Load, Outcome};
use crate::model::placement::{Pinning, Placement};
use crate::model::request::{Request, TrialKind};
use crate::plan::UsableCpus;
use crate::scenario;
use crate::trial::Orders;

pub struct Local {
    host: Host,
    program: Program,
    clock: clock::Quality,
    stamp: Option<(u64, i64, i64)>,
    /// Pairing 512 CPUs takes too long to repeat. A launcher serves one set of CPUs.
    pinnings: HashMap<Option<Placement>, Result<Pinning, String>>,
    /// Those of the last request that had any.
    knobs: Option<Knobs>,
    /// From the first trial that needs one.
    profiler: Option<Result<Profiler, String>>,

    scratch: Option<Scratch>,
    kernel: KernelWarnings,
    /// Those that came between a guest's trials, until a result can take them along.
    loose_faults: Vec<Fault>,
    /// In a guest, those of the host.
    pub(super) surroundings: Option<Surroundings>,
    pub(super) ends_with_stdin: bool,
}

fn stamp(program: &Path) -> Option<(u64, i64, i64)> {
    program.metadata().ok().map(|file| (file.ino(), file.mtime(), file.mtime_nsec()))
}

impl Local {
    pub fn new() -> anyhow::Result<Self> {
        let program = Program::this().context("cannot find this program's own file")?;
        process::adopt_orphans();
        Ok(Self {
            host: this_host()?,
            stamp: stamp(&program.file),
            program,
            clock: clock::quality()?,
            pinnings: HashMap::new(),
            knobs: None,
            profiler: None,
            scratch: None,
            kernel: KernelWarnings::since_boot(),
            loose_faults: Vec::new(),
            surroundings: None,
            ends_with_stdin: false,
        })
    }

    /// Only for a case that needs one.
    pub(super) fn scratch(&mut self, request: &Request) -> std::io::Result<Option<PathBuf>> {
        if scenario::workload_of(&request.case).is_none() {
            return Ok(None);
        }
        if self.surroundings.is_some() {
            return Ok(Some(guest_files::SCRATCH.into()));
        }
        if self.scratch.is_none() {
            self.scratch = Some(Scratch::create(&[])?);
        }
        Ok(self.scratch.as_ref().map(|scratch| scratch.path.clone()))
    }

    fn orders(&mut self, request: &Request) -> Result<Orders, String> {
        let usable = UsableCpus::new(&self.host, request.cpus.as_ref())?;
        if let Some(reason) = self.host.lacks.get(request.case.primitive()) {
            return Err(reason.clone());
        }
        let pinning = self
            .pinnings
            .entry(Placement::of(&request.case))
            .or_insert_with(|| usable.admit(&request.case));
        Ok(Orders {
            request: request.clone(),
            parent: (request.kind != TrialKind::Profiling).then(|| Pid::this().as_raw()),
            pinning: pinning.clone()?,
            inherited: self.host.machine.allowed_cpus.clone(),
            clock: self.clock,
            patience: scenario::patience(request),
            scratch: None,
            cpus: usable.cpus,
            cacheline_bytes: self.host.machine.topology.cacheline_bytes,
        })
    }

    /// Runs the trial, and adds what it has done to the kernel.
    fn observe_the_kernel(&mut self, orders: Orders) -> Result<Outcome, Interrupted> {
        let is_guest = self.surroundings.is_some();
        if is_guest {
            let (faults, _) = self.kernel.take();
            self.loose_faults
                .extend(faults.into_iter().map(|fault| Fault { before_trial: true, ..fault }));
        } else {
            // It may be another side's doing.
            self.kernel.forget();
        }
        let slab = (is_guest && orders.request.kind.is_timed()).then(Slab::now);
        let mut outcome = if orders.request.extras.knobs.is_empty() {
            self.observe(&orders)?
        } else {
            self.observe_under_knobs(orders)?
        };
        match &mut outcome {
            Outcome::Measured(measured) => {
                if let Some(slab) = slab {
                    slab.add_growth_to(measured);
                }
                let (faults, checked) = self.kernel.take();
                measured.faults.extend(self.loose_faults.drain(..).chain(faults));
                measured.checked.extend(checked);
            }
            Outcome::Failed { reason, .. } => {
                for fault in self.kernel.take().0 {
                    *reason = format!("{}, and {reason}", fault.reason);
                }
            }
            Outcome::Skipped(_) | Outcome::Spoiled(_) => {}
        }
        Ok(outcome)
    }

    /// Runs the trial, and notes what else happened meanwhile.
    fn observe(&mut self, orders: &Orders) -> Result<Outcome, Interrupted> {
        let own_children = orders.scratch.as_ref().map(|_| process::children_of(Pid::this()));
        let before = Reading::take(&orders.cpus);
        let mut outcome = self.perform(orders);
        if let Ok(Outcome::Measured(measured)) = &mut outcome {
            measured.load = Reading::take(&orders.cpus).since(&before);
            return outcome;
        }
        platform::waitset::reclaim();
        if let Some(scratch) = &orders.scratch {
            janitor::clear_up(scratch);
            // If the trial was killed, its descendants have come to us. So has the trial of another side.
            if orders.request.extras.turns.is_none() {
                process::end_children(&own_children.unwrap_or_default());
            }
        }
        outcome
    }

    /// The same with the request's knobs set, which get their old values back afterwards.
    fn observe_under_knobs(&mut self, orders: Orders) -> Result<Outcome, Interrupted> {
        let wanted = &orders.request.extras.knobs;
        let known = self.knobs.take().filter(|known| known.knobs == *wanted);
        let refused = |SetupError { reason, output }| Ok(Outcome::refused(reason, output));
        let is_guest = self.surroundings.is_some();
        let mut knobs = match known.map_or_else(|| Knobs::new(wanted, is_guest), Ok) {
            Ok(knobs) => knobs,
            Err(trouble) => return refused(trouble),
        };
        let mut outcome = match knobs.set(orders.patience) {
            Ok(values) => self.observe_tuned(orders, values),
            Err(trouble) => refused(trouble),
        };
        if let Ok(Outcome::Measured(_)) = outcome
            && let Err(trouble) = knobs.verify()
        {
            outcome = refused(trouble);
        }
        self.knobs.insert(knobs).restore().map_or_else(refused, |()| outcome)
    }

    /// A knob may choose the clock source, or change anything else in the record.
    fn observe_tuned(
        &mut self,
        mut orders: Orders,
        values: Vec<String>,
    ) -> Result<Outcome, Interrupted> {
        let unreadable = |what, error| {
            Ok(Outcome::failed(format!("{what} cannot be read under the knob: {error}")))
        };
        match clock::quality() {
            Ok(quality) => orders.clock = quality,
            Err(error) => return unreadable("the clock", error),
        }
        let mut measured = match self.observe(&orders)? {
            Outcome::Measured(measured) => measured,
            other => return Ok(other),
        };
        measured.knobs = values;
        if orders.request.extras.wants_machine {
            match this_machine() {
                Ok(machine) => measured.machine = Some(machine),
                Err(error) => return unreadable("the machine's record", error),
            }
        }
        Ok(Outcome::Measured(measured))
    }

    fn perform(&mut self, orders: &Orders) -> Result<Outcome, Interrupted> {
        if orders.request.extras.idles {
            std::thread::sleep(orders.request.duration);
            return Ok(Outcome::Measured(Box::default()));
        }
        let outcome = match orders.request.kind {
            TrialKind::Timing | TrialKind::Long(_) | TrialKind::Glimpse | TrialKind::Checking => {
                return self.supervise(orders, None);
            }
            TrialKind::Counting | TrialKind::Tracing => self.supervise(orders, None)?,
            TrialKind::Profiling => self.profile(orders)?,
        };
        // No instrument costs the run. If the fault is the case's, its next timed trial shows that.
        Ok(match outcome {
            Outcome::Failed { reason, .. } => Outcome::Skipped(reason),
            outcome => outcome,
        })
    }

    fn profile(&mut self, orders: &Orders) -> Result<Outcome, Interrupted> {
        let patience = orders.patience;
        let profiler =
            match self.profiler.take().unwrap_or_else(|| Profiler::new(orders.request.timeout)) {
                Ok(profiler) => profiler,
                Err(reason) => {
                    self.profiler = Some(Err(reason.clone()));
                    return Ok(Outcome::Skipped(reason));
                }
            };
        let began = Instant::now();
        let outcome = match self.supervise(orders, Some(&profiler))? {
            Outcome::Measured(mut measured) => match profiler.complete(&mut measured, patience) {
                Ok(()) => Outcome::Measured(measured),
                Err(reason) => Outcome::Skipped(reason),
            },
            Outcome::Failed { reason, .. } => Outcome::Skipped(format!("under perf, {reason}")),
            other => other,
        };
        // One that has hung would do so in every case.
        self.profiler = Some(match &outcome {
            Outcome::Skipped(reason) if began.elapsed() >= patience => Err(reason.clone()),
            _ => Ok(profiler),
        });
        Ok(outcome)
    }

    fn trial_command(&self, orders: &Orders) -> std::io::Result<Command> {
        let mut command = self.program.command();
        let text = serde_json::to_string(orders)?;
        match &orders.scratch {
            // A workload's may be too long for a command line, and may hold a password.
            Some(scratch) => {
                let path = scratch.join("orders");
                File::options()
                    .create(true)
                    .write(true)
                    .truncate(true)
                    .mode(0o600)
                    .open(&path)?
                    .write_all(text.as_bytes())?;
                command.arg("trial").arg(path)
            }
            None => command.arg("trial").arg(text),
        };
        if let Some(surroundings) = &self.surroundings {
            command.envs(&surroundings.variables);
        }
        Ok(command)
    }

    fn supervise(
        &self,
        orders: &Orders,
        profiler: Option<&Profiler>,
    ) -> Result<Outcome, Interrupted> {
        let mut command = match self.trial_command(orders) {
            Ok(command) => command,
            Err(error) => {
                return Ok(Outcome::failed(format!(
                    "cannot write under TMPDIR: {error}; try: freeing space there"
                )));
            }
        };
        if let Some(profiler) = profiler {
            command = profiler.wrap(&command);
        }
        // In a group of its own, all its workers can be ended at once.
        let mut link = match Link::start(command.stdin(Stdio::null()).process_group(0)) {
            Ok(link) => link,
            Err(error) => {
                return Ok(Outcome::failed(format!(
                    "cannot start a trial: {error}; try: raising ulimit -u and -n"
                )));
            }
        };
        link.ends_with_stdin = self.ends_with_stdin;
        let patience = orders.patience;
        let heard = link.listen(patience);
        if let Ok(Heard::Text(_)) = heard {
            // An interruption now must not cost a finished trial.
            let _ =
                link.await_end(if profiler.is_some() { patience } else { Duration::from_secs(1) });
        }
        let mut hang = None;
        if let Ok(Heard::Nothing) = heard {
            hang = Some(hang::diagnose(link.pid(), orders.scratch.is_some(), patience));
        }
        if orders.scratch.is_some() && !matches!(heard, Ok(Heard::Text(_) | Heard::End)) {
            let _ = killpg(link.pid(), Signal::SIGTERM);
            link.has_ended_within(Duration::from_secs(1));
        }
        let ending = reap(&mut link);
        if let Some(Fault { kind, reason, .. }) = hang {
            return Ok(Outcome::Failed { reason, output: link.tail(), kind, is_refusal: false });
        }
        let reason = match heard? {
            Heard::Text(line) => match serde_json::from_str(&line) {
                Ok(Outcome::Failed { reason, is_refusal: true, .. }) => {
                    return Ok(Outcome::refused(reason, link.tail()));
                }
                Ok(Outcome::Failed { reason, .. }) => reason,
                Ok(outcome) => return Ok(outcome),
                Err(_) => "the trial printed something other than its result".into(),
            },
            Heard::End | Heard::Nothing => format!("the trial crashed ({ending})"),
        };
        Ok(Outcome::crashed(reason, link.tail()))
    }
}

/// Ends the trial's whole group, and tells how its first process ended.
fn reap(link: &mut Link) -> String {
    let _ = killpg(link.pid(), Signal::SIGKILL);
    let ending =
        link.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
    while matches!(waitpid(Pid::from_raw(-link.pid().as_raw()), None), Ok(_) | Err(Errno::EINTR)) {}
    ending
}

impl Launcher for Local {
    fn host(&self) -> &Host {
        &self.host
    }

    fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted> {
        if stamp(&self.program.file) != self.stamp {
            return Ok(Outcome::failed(
                "the program was replaced during the run; try: running a copy of it",
            ));
        }
        if request.extras.wants_symbols {
            return Ok(super::symbols::of_this_kernel());
        }
        let orders = match (self.orders(request), self.scratch(request)) {
            (Ok(orders), Ok(scratch)) => Orders { scratch, ..orders },
            (Err(reason), _) => return Ok(Outcome::Skipped(reason)),
            (_, Err(error)) => {
                return Ok(Outcome::failed(format!(
                    "cannot make a temporary directory: {error}; try: another TMPDIR"
                )));
            }
        };
        self.observe_the_kernel(orders)
    }
}

struct Reading {
    at: Instant,
    all: Option<CpuTimes>,
    own: Option<Duration>,
}

impl Reading {
    fn take(cpus: &CpuSet) -> Self {
        Self { at: Instant::now(), all: usage::cpu_times(cpus), own: usage::own_cpu_time() }
    }

    fn since(&self, earlier: &Self) -> Load {
        let growth = |of: fn(&Self) -> Option<Duration>| {
            Some(of(self)?.saturating_sub(of(earlier)?).as_nanos() as u64)
        };
        let busy = growth(|reading| Some(reading.all?.busy));
        let own = growth(|reading| reading.own);
        Load {
            span_ns: (self.at - earlier.at).as_nanos() as u64,
            steal_ns: growth(|reading| reading.all?.steal),
            foreign_ns: busy.zip(own).map(|(busy, own)| busy as i64 - own as i64),
        }
    }
}
