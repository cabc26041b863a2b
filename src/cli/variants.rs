//! The arguments that say what is compared within a run: commands, kernels, switches, knobs and builds of PostgreSQL.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use clap::ArgMatches;
use itertools::Itertools;
use platform::cpu::CpuSet;
use platform::machine::Machine;

use super::knobs::{self, KnobValues};
use super::postgres;
use super::side::{Place, Side};
use super::switches::{self, Switches};
use super::values::{named, spell_flags, words};
use crate::launch::{
    Accel, Agent, Functions, Guest, Hardware, Local, OnlyNewSide, SetupError, Sysctls, Target,
};
use crate::model::number_repeats;
use crate::plan::{Environment, Selection, UsableCpus};
use crate::record::Scrubber;
use crate::workload::{pgbench, program};

/// Unless `--cpus` says otherwise.
const GUEST_CPUS: usize = 4;
/// Emulation is slow, and verdicts need many boots.
const EMULATED_SETTINGS: [&str; 2] = ["workers=threads", "placement=same-cpu"];

#[derive(clap::Args)]
#[command(next_help_heading = "Variants")]
pub struct Variants {
    /// Measure through COMMAND, which starts a waitbench and is given to no shell. The first is the base
    #[arg(long, value_name = "NAME=COMMAND", value_parser = command)]
    variant: Vec<(String, Vec<String>)>,
    /// Measure in an x86-64 Linux kernel under QEMU, booted anew for each round
    #[arg(long, value_name = "NAME=IMAGE", value_parser = image)]
    kernel: Vec<(String, PathBuf)>,
    /// Boot options for the kernel of that name, or without a name for all
    #[arg(long, value_name = "[NAME=]OPTIONS", value_parser = options)]
    append: Vec<String>,

    /// Write each value to this file, pattern of files or sysctl for its trials, and restore the old one
    #[arg(long, value_name = "PATH=V1,V2", value_parser = KnobValues::parse)]
    knob: Vec<KnobValues>,

    #[command(flatten)]
    pub switches: Switches,

    /// How QEMU runs the kernels [default: tcg, and icount for a review]
    #[arg(long)]
    pub accel: Option<Accel>,
    /// For pgbench: a directory with one build's postgres, initdb and pgbench [default: the installed one]
    #[arg(long, value_name = "NAME=DIR", value_parser = image, conflicts_with = "kernel")]
    postgres: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub servers: postgres::Servers,
    /// Where each of `postgres`, `variant` and `kernel` was typed.
    #[arg(skip)]
    positions: Vec<usize>,
    /// Those that a review has built. They come first.
    #[arg(skip)]
    pub built: Vec<Side>,
}

fn command(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, command) = named(text)?;
    Ok((name, words(command)?))
}

fn image(text: &str) -> Result<(String, PathBuf), String> {
    named(text).map(|(name, path)| (name, path.into()))
}

fn options(text: &str) -> Result<String, String> {
    match text.split([' ', '=']).find(|&word| word == "--" || word == "rdinit") {
        Some(word) => Err(format!("{word} would keep the guest from starting waitbench")),
        None => Ok(text.into()),
    }
}

impl Variants {
    pub fn environment(&self) -> Environment {
        match self.accel {
            _ if !self.switches.is_empty() => Environment::Switched,
            _ if self.kernels().is_empty() => Environment::Machine,
            Some(Accel::Kvm) => Environment::Guest,
            Some(Accel::Icount) => Environment::InstructionCounter,
            Some(Accel::Tcg) | None => Environment::Emulator,
        }
    }

    fn counts_instructions(&self) -> bool {
        self.environment() == Environment::InstructionCounter
    }

    pub fn order_routes(&mut self, typed: &ArgMatches) {
        for flag in ["postgres", "variant", "kernel"] {
            self.positions.extend(typed.indices_of(flag).into_iter().flatten());
        }
    }

    /// In the order in which they were typed, so that the first is the base.
    fn typed(&self) -> Vec<Side> {
        let mut sides = Vec::new();
        for (name, programs) in &self.postgres {
            sides.push(Side { postgres: Some(programs.clone()), ..Side::new(name, Place::Here) });
        }
        sides.extend(
            self.variant.iter().map(|(name, words)| Side::new(name, Place::Command(words.clone()))),
        );
        sides.extend(
            self.kernel.iter().map(|(name, image)| Side::new(name, Place::Kernel(image.clone()))),
        );
        self.positions
            .iter()
            .zip(sides)
            .sorted_by_key(|&(position, _)| position)
            .map(|(_, side)| side)
            .collect()
    }

    fn places(&self) -> Vec<Side> {
        self.switches.attach([self.built.clone(), self.typed()].concat())
    }

    fn kernels(&self) -> Vec<String> {
        self.places()
            .iter()
            .filter(|side| matches!(side.place, Place::Kernel(_)))
            .map(Side::name)
            .collect()
    }

    /// The kernel that they are for, unless they are for all, and the options.
    fn appended<'a>(&self, text: &'a str) -> (Option<&'a str>, &'a str) {
        match text.split_once('=') {
            Some((name, options)) if self.kernels().iter().any(|own| own == name) => {
                (Some(name), options)
            }
            _ => (None, text),
        }
    }

    pub fn check(&self, selection: &Selection) -> Result<()> {
        ensure!(
            selection.names(&pgbench::SCENARIO)
                || (self.postgres.is_empty() && self.servers.is_empty()),
            "--postgres, --pg-setting, --pg-knob, --pg-setup and --pg-check concern only the scenario pgbench\n  try: waitbench run pgbench"
        );
        ensure!(
            self.places().iter().map(Side::name).all_unique(),
            "two variants have the same name\n  try: a name of its own for each"
        );
        ensure!(
            !self.kernels().is_empty() || (self.append.is_empty() && self.accel.is_none()),
            "--append and --accel concern only kernels\n  try: --kernel NAME=IMAGE"
        );
        self.switches.check(&self.places())?;
        for (_, image) in &self.kernel {
            Guest::check_image(image)?;
        }
        for (name, options) in self.append.iter().map(|text| self.appended(text)) {
            let first = options.split(' ').next().unwrap_or_default();
            ensure!(
                name.is_some() || first.matches('=').count() < 2,
                "--append {first} names no --kernel\n  try: the name of one, or no name for all"
            );
        }
        ensure!(
            !self.counts_instructions() || self.variant.is_empty(),
            "instructions cannot be compared with the times of a --variant\n  try: --kernel for each side"
        );
        Ok(())
    }

    /// Under emulation, the default has each scenario in only one way. A review chooses among all the primitives.
    pub fn narrow(&self, selection: &mut Selection) {
        if self.environment().is_emulated()
            && selection.scenarios.is_empty()
            && selection.settings.is_empty()
        {
            selection.settings = EMULATED_SETTINGS.into_iter().flat_map(str::parse).collect();
            if self.counts_instructions() && !self.built.is_empty() {
                selection.scenarios = selection.scenarios();
            }
        }
    }

    /// Without any flag there is one: this program.
    pub fn sides(&self, scrubber: &Scrubber) -> Result<Vec<Side>> {
        let mut dimensions = vec![self.places()];
        if dimensions[0].is_empty() {
            dimensions[0].push(Side::default());
        }
        let of_servers = self.servers.pg_knob.iter();
        dimensions.extend(
            of_servers.map(|values| {
                values.sides(scrubber, |settings| Side { settings, ..Side::default() })
            }),
        );
        dimensions.extend(
            self.knob
                .iter()
                .map(|values| values.sides(scrubber, |knobs| Side { knobs, ..Side::default() })),
        );
        Side::combine(dimensions)
    }

    /// Gives a target for each side.
    pub fn start(
        &self,
        sides: &[Side],
        cpus: Option<&CpuSet>,
        timeout: Duration,
        functions: Functions,
    ) -> Result<Vec<Target>> {
        let mut targets = Vec::<Target>::new();
        let history = Arc::default();
        for (side, name) in sides.iter().zip(number_repeats(sides.iter().map(Side::name))) {
            let opened = match &side.switch {
                Some(words) => {
                    let switch = self.switches.of(&name, words, &history);
                    Ok(switches::open(switch, &side.place, cpus, timeout)?)
                }
                None => self.open(&name, side, cpus, timeout, functions),
            };
            let mut target = match opened {
                Err(error) if error.is::<SetupError>() && !targets.is_empty() => {
                    return Err(error.context(OnlyNewSide(
                        "the base has started, and this side has not".into(),
                    )));
                }
                opened => opened?,
            };
            target.source = side.source.clone();
            target.changed = side.changed.clone();
            knobs::apply(&side.knobs, &mut target, timeout)?;
            target.launcher.rest();
            targets.push(target);
        }
        Ok(targets)
    }

    fn open(
        &self,
        name: &str,
        side: &Side,
        cpus: Option<&CpuSet>,
        timeout: Duration,
        functions: Functions,
    ) -> Result<Target> {
        Ok(match &side.place {
            Place::Here => Target::new(name, Local::new()?, cpus),
            Place::Command(words) => {
                let before = Sysctls::read();
                let agent =
                    Agent::start(words, timeout).with_context(|| format!("variant {name}"))?;
                before.refuse_changes().map_err(Error::msg)?;
                Target { is_remote: true, ..Target::new(name, agent, cpus) }
            }
            Place::Kernel(image) => {
                let guest =
                    Guest::start(image, self.hardware(&side.names[0], cpus, functions)?, timeout);
                Target::new(name, guest.with_context(|| format!("kernel {name}"))?, None)
            }
        })
    }

    fn hardware(
        &self,
        kernel: &str,
        chosen: Option<&CpuSet>,
        functions: Functions,
    ) -> Result<Hardware> {
        let host = crate::launch::this_host()?;
        let usable = UsableCpus::new(&host, chosen).map_err(Error::msg)?;
        let allowed_cpus = match chosen {
            _ if self.counts_instructions() => usable.best(1),
            Some(_) => usable.cpus,
            None => usable.best(GUEST_CPUS),
        };
        let all = self.append.iter().map(|text| self.appended(text));
        let own = all.filter(|(name, _)| name.is_none_or(|name| name == kernel));
        Ok(Hardware {
            accel: self.accel.unwrap_or(Accel::Tcg),
            options: own
                .flat_map(|(_, options)| options.split_whitespace())
                .map(String::from)
                .collect(),
            host: Machine { allowed_cpus, ..host.machine },
            file_bytes: 0,
            qemu_release: 0,
            functions: if self.counts_instructions() { functions } else { Functions::Unwanted },
        })
    }

    /// The same arguments, fit to be posted.
    pub fn public_words(&self, scrubber: &Scrubber) -> Vec<String> {
        let path = |path: &Path| scrubber.path(&path.to_string_lossy());
        let mut flags = Vec::new();
        for side in self.typed() {
            let (flag, value) = match &side.place {
                Place::Here => {
                    ("--postgres", side.postgres.as_deref().map(path).unwrap_or_default())
                }
                Place::Command(words) => ("--variant", scrubber.command(words, program::exists)),
                Place::Kernel(image) => ("--kernel", path(image)),
            };
            flags.push((flag, vec![format!("{}={value}", side.name())]));
        }
        let options = |text: &String| {
            let (name, options) = self.appended(text);
            let options = options.split_whitespace().map(|word| scrubber.setting(word)).join(" ");
            name.into_iter().chain([&*options]).join("=")
        };
        flags.extend([
            ("--switch", self.switches.public_words(scrubber)),
            ("--append", self.append.iter().map(options).collect()),
            ("--knob", self.knob.iter().map(|values| values.public_word(scrubber)).collect()),
            ("--accel", self.accel.iter().map(ToString::to_string).collect()),
        ]);
        spell_flags(flags.into_iter().chain(self.servers.public_flags(scrubber)))
    }
}
