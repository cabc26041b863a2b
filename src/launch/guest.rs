//! A kernel image under QEMU. It is booted anew for each round, so that one
//! boot is one sample. The agent speaks on the second serial port, and the
//! console goes to QEMU's standard error.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use itertools::Itertools;
use platform::process;
use platform::settings::Setting;

use super::SetupError;
use super::guest_files::{self, GuestFiles};
use super::plugin::{Functions, Plugin, TOTALS};
use super::signals::Interrupted;
use super::symbols::Symbols;
use super::{Accel, Agent, Hardware, Launcher, Local, icount, initramfs, qemu};
use crate::model::host::Host;
use crate::model::metric::Metric;
use crate::model::outcome::Outcome;
use crate::model::request::{Extras, Request, TrialKind};
use crate::workload::program;

const BOOT_TIME: Duration = Duration::from_secs(60);

pub struct Guest {
    image: PathBuf,
    hardware: Hardware,
    /// The image's hash and QEMU's version.
    identity: [(Setting, Option<String>); 2],
    files: GuestFiles,
    /// Until its files change.
    initramfs: Option<File>,
    /// It prepares the workloads, which an emulated CPU would take minutes over.
    preparer: Option<Local>,
    /// Under `icount`: the plugin, or why there is none.
    plugin: Option<Result<Plugin, String>>,
    /// Why its functions are not counted, although that was wanted.
    no_functions: Option<String>,
    timeout: Duration,
    /// As of the first boot.
    host: Host,
    boot_time: Duration,
    running: Option<Agent>,
}

impl Guest {
    pub const NO_PERF: &str =
        "a guest has no perf; try: --accel icount, which counts each function's instructions";
    pub fn check_image(image: &Path) -> Result<()> {
        let mut start = Vec::new();
        let read = File::open(image).and_then(|file| file.take(0x206).read_to_end(&mut start));
        read.with_context(|| format!("cannot read {}", image.display()))?;
        let is_kernel = start.get(0x202..) == Some(b"HdrS") || start.starts_with(b"\x7fELF");
        ensure!(
            is_kernel,
            "{} is not an x86 Linux kernel\n  try: a bzImage or a vmlinuz",
            image.display()
        );
        Ok(())
    }

    /// The version of QEMU, if it and all else that a guest needs is here.
    pub fn check_tools() -> Result<String> {
        let version = Self::qemu_version()?;
        initramfs::static_program()?;
        Ok(version)
    }

    fn qemu_version() -> Result<String> {
        let said = Command::new(qemu()).arg("--version").output().map_err(|error| {
            anyhow!(
                "cannot start QEMU ({}): {error}\n  try: installing qemu-system-x86, or naming it in WAITBENCH_QEMU",
                qemu().display()
            )
        })?;
        Ok(String::from_utf8_lossy(&said.stdout)
            .split_whitespace()
            .nth(3)
            .unwrap_or_default()
            .into())
    }

    /// Boots it, to learn what it is. It stays up until its first `rest`.
    pub fn start(image: &Path, mut hardware: Hardware, timeout: Duration) -> Result<Self> {
        let version = Self::qemu_version()?;
        hardware.qemu_release = qemu::release(&version);
        let files = GuestFiles::new()?;
        let plugin = (hardware.accel == Accel::Icount).then(|| Plugin::build(&qemu()));
        if let Some(Err(reason)) = &plugin {
            ensure!(hardware.functions != Functions::Required, "--profile: {reason}");
        }
        let mut guest = Self {
            image: image.to_owned(),
            identity: [
                (Setting::Image, Some(program::digest(&[image.into()])?)),
                (Setting::Emulator, Some(version)),
            ],
            hardware,
            initramfs: Some(initramfs::build(&files)?),
            files,
            preparer: None,
            plugin,
            no_functions: None,
            timeout,
            host: Host::default(),
            boot_time: Duration::ZERO,
            running: None,
        };
        let began = Instant::now();
        let mut agent = guest.boot()??;
        guest.boot_time = began.elapsed();
        guest.host = agent.host.clone();
        if guest.hardware.functions == Functions::Unwanted {
            guest.running = Some(agent);
        } else if let Err(reason) = guest.learn_symbols(&mut agent)? {
            ensure!(guest.hardware.functions != Functions::Required, "--profile: {reason}");
            guest.no_functions = Some(reason);
        }
        Ok(guest)
    }

    fn learn_symbols(&mut self, agent: &mut Agent) -> Result<Result<(), String>, Interrupted> {
        let plugin = match &mut self.plugin {
            Some(Ok(plugin)) => plugin,
            Some(Err(reason)) => return Ok(Err(reason.clone())),
            None => return Ok(Ok(())),
        };
        let extras = Extras { wants_symbols: true, ..Extras::default() };
        Ok(match agent.launch(&Request::probe(5 * BOOT_TIME, extras))? {
            Outcome::Measured(measured) => {
                plugin.symbols = Some(Symbols::new(measured.symbols));
                Ok(())
            }
            Outcome::Skipped(reason)
            | Outcome::Spoiled(reason)
            | Outcome::Failed { reason, .. } => Err(reason),
        })
    }

    /// Adds what the plugin has counted during a trial.
    fn count(&mut self, mut outcome: Outcome, kind: TrialKind) -> Outcome {
        match (&mut self.plugin, &mut outcome) {
            (Some(Ok(plugin)), outcome) => match (plugin.take_counts(), outcome) {
                (Ok(counts), Outcome::Measured(measured)) if kind == TrialKind::Timing => {
                    plugin.complete(&counts, measured)
                }
                // The plugin's count is the undisturbed one.
                (Ok(_), Outcome::Measured(measured)) => {
                    measured.metrics.retain(|metric| metric != Metric::SyscallsPerOp)
                }
                (Ok(_), _) => {}
                (Err(error), _) => {
                    return Outcome::failed(format!("cannot read what QEMU has counted: {error}"));
                }
            },
            (Some(Err(reason)), Outcome::Measured(measured)) if kind == TrialKind::Timing => {
                for (_, metric) in TOTALS {
                    measured.set_absent(metric, &*reason);
                }
            }
            _ => {}
        }
        if let (Some(reason), Outcome::Measured(measured)) = (&self.no_functions, &mut outcome) {
            measured.absent.insert(TrialKind::Profiling.noun().into(), reason.clone());
        }
        outcome
    }

    /// Has the host prepare a case, and packs what that needs.
    fn prepare(&mut self, request: &Request) -> Result<Outcome> {
        let mut request = request.clone();
        // They are meant for the guest.
        request.extras.knobs.clear();
        let preparer = match &mut self.preparer {
            Some(preparer) => preparer,
            absent => absent.insert(Local::new()?),
        };
        let outcome = preparer.launch(&request)?;
        if let Outcome::Measured(measured) = &outcome {
            for path in measured.preparation.iter().flat_map(|preparation| &preparation.files) {
                self.files
                    .carry(path)
                    .with_context(|| format!("cannot carry {} into the guest", path.display()))?;
            }
            if let Some(scratch) = preparer.scratch(&request)? {
                self.files.mirror(&scratch, guest_files::SCRATCH.as_ref())?;
            }
            self.hardware.file_bytes = self.files.bytes;
            self.initramfs = None;
            self.running = None;
        }
        Ok(outcome)
    }

    fn boot(&mut self) -> Result<Result<Agent, SetupError>, Interrupted> {
        let trouble = |reason: String| SetupError { reason, output: String::new() };
        let mut command = Command::new(qemu());
        let archive = match self.initramfs.take().map_or_else(|| initramfs::build(&self.files), Ok)
        {
            Ok(archive) => self.initramfs.insert(archive),
            Err(error) => return Ok(Err(trouble(format!("{error:#}")))),
        };
        let initramfs = process::lend(&mut command, archive.as_fd());
        if let Some(Ok(plugin)) = &self.plugin {
            plugin.attach(&mut command);
        }
        command.args(self.hardware.arguments(&self.image, &initramfs));
        let mut agent = match Agent::spawn_guest(&mut command) {
            Ok(agent) => agent,
            Err(error) => return Ok(Err(trouble(format!("cannot start QEMU: {error}")))),
        };
        if let Err(SetupError { reason, output }) = agent.greet(
            BOOT_TIME
                .min(if self.hardware.accel == Accel::Icount { 6 } else { 3 } * self.timeout)
                .max(self.timeout),
        )? {
            return Ok(Err(SetupError {
                reason: format!("the guest did not boot: {reason}"),
                output,
            }));
        }
        // The guest's own record has only the options that are known to matter.
        let known = agent.host.machine.kernel_options.take().unwrap_or_default();
        let options =
            known.split_whitespace().map(String::from).chain(self.hardware.options.iter().cloned());
        agent.host.machine.kernel_options =
            Some(options.unique().join(" ")).filter(|options| !options.is_empty());
        for (setting, value) in self.identity.clone() {
            agent.host.machine.settings.set(setting, value);
        }
        agent.host.machine.counts_instructions = self.hardware.accel == Accel::Icount;
        match self.hardware.accel {
            // No time is judged, so it may run anywhere.
            Accel::Tcg | Accel::Icount => agent.host.machine.emulated = true,
            Accel::Kvm => {
                agent.host.machine.host = Some(self.hardware.host.clone().into());
                if let Err(error) = self.hardware.pin(agent.pid()) {
                    return Ok(Err(trouble(format!("cannot pin the guest: {error}"))));
                }
            }
        }
        Ok(Ok(agent))
    }
}

fn qemu() -> OsString {
    std::env::var_os("WAITBENCH_QEMU").unwrap_or("qemu-system-x86_64".into())
}

impl Launcher for Guest {
    fn host(&self) -> &Host {
        &self.host
    }

    fn boot_time(&self) -> Duration {
        self.boot_time
    }

    fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted> {
        if request.extras.prepares {
            return self.prepare(request).or_else(|error| match error.downcast() {
                Ok(interrupted) => Err(interrupted),
                Err(error) => Ok(Outcome::failed(format!("{error:#}"))),
            });
        }
        match request.kind {
            TrialKind::Profiling => return Ok(Outcome::Skipped(Self::NO_PERF.into())),
            TrialKind::Tracing if self.host.machine.emulated => {
                return Ok(Outcome::Skipped(
                    "an emulator's times say nothing; try: --accel kvm".into(),
                ));
            }
            _ => {}
        }
        let agent = match self.running.take().map_or_else(|| self.boot(), |agent| Ok(Ok(agent)))? {
            Ok(agent) => self.running.insert(agent),
            Err(SetupError { reason, output }) => return Ok(Outcome::crashed(reason, output)),
        };
        let outcome = match agent.launch(request)? {
            Outcome::Failed { reason, mut output, kind, is_refusal } => {
                let console = agent.tail();
                if !output.ends_with(&console) {
                    output = format!("{output}\n{console}").trim().into();
                }
                Outcome::Failed {
                    reason: format!("in the guest: {reason}"),
                    output,
                    kind,
                    is_refusal,
                }
            }
            Outcome::Measured(measured) if self.hardware.accel == Accel::Icount => {
                icount::in_instructions(measured, request)
            }
            outcome => outcome,
        };
        let outcome = outcome.on(&agent.host.machine);
        Ok(self.count(outcome, request.kind))
    }

    fn rest(&mut self) {
        self.running = None;
    }
}
