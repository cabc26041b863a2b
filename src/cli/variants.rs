//! The arguments that say what is compared within a run: commands, kernels, knobs and builds of PostgreSQL.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use clap::ArgMatches;
use itertools::Itertools;
use platform::cpu::CpuSet;
use platform::machine::Machine;

use super::knobs::{Combination, Dial};
use super::postgres;
use crate::launch::{
    Accel, Agent, Functions, Guest, Hardware, Local, OnlyNewSide, Sysctls, Target, Trouble,
};
use crate::model::number_repeats;
use crate::plan::{Selection, UsableCpus, Venue};
use crate::record::{SOLE_VARIANT, Scrubber};
use crate::workload::{pgbench, program};

const LONGEST_NAME: usize = 40;
/// Unless `--cpus` says otherwise.
const GUEST_CPUS: usize = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Variants")]
pub struct Variants {
    /// Measure through COMMAND, which starts a waitbench and is given to no shell. The first is the base
    #[arg(long, value_name = "NAME=COMMAND", value_parser = command)]
    variant: Vec<(String, Vec<String>)>,
    /// Measure in an x86-64 Linux kernel under QEMU, booted anew for each round
    #[arg(long, value_name = "NAME=IMAGE", value_parser = image)]
    kernel: Vec<(String, PathBuf)>,
    /// Boot options for the kernel of that name
    #[arg(long, value_name = "NAME=OPTIONS", value_parser = options, requires = "kernel")]
    append: Vec<(String, Vec<String>)>,

    /// Write each value to this file, pattern of files or sysctl for its trials, and restore the old one
    #[arg(long, value_name = "PATH=V1,V2", value_parser = Dial::parse)]
    knob: Vec<Dial>,

    /// How QEMU runs the kernels [default: tcg]
    #[arg(long, requires = "kernel")]
    accel: Option<Accel>,
    /// For pgbench: a directory with one build's postgres, initdb and pgbench [default: the installed one]
    #[arg(long, value_name = "NAME=DIR", value_parser = image, conflicts_with = "kernel")]
    postgres: Vec<(String, PathBuf)>,
    #[command(flatten)]
    pub servers: postgres::Servers,
    /// Where each of `postgres`, `variant` and `kernel` was typed.
    #[arg(skip)]
    positions: Vec<usize>,
}

/// The way to where a variant's trials run.
#[derive(Clone, Copy)]
enum Route<'a> {
    /// With a build of PostgreSQL, if one was chosen.
    Here(Option<&'a Path>),
    Command(&'a [String]),
    Kernel(&'a Path),
}

impl<'a> Route<'a> {
    fn postgres(self) -> Option<&'a Path> {
        if let Self::Here(programs) = self { programs } else { None }
    }
}

pub fn named(text: &str) -> Result<(String, &str), String> {
    let is_name = |name: &str| {
        (1..=LONGEST_NAME).contains(&name.len())
            && !name.contains(|c: char| c.is_whitespace() || c.is_control())
    };
    match text.split_once('=') {
        Some((name, rest)) if is_name(name) && !rest.trim().is_empty() => Ok((name.into(), rest)),
        _ => Err(format!(
            "write NAME=..., where the name is one word of at most {LONGEST_NAME} characters"
        )),
    }
}

pub fn words(command: &str) -> Result<Vec<String>, String> {
    let words = shell_words::split(command).map_err(|error| error.to_string())?;
    if words.is_empty() { Err("the command is empty".into()) } else { Ok(words) }
}

fn command(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, command) = named(text)?;
    Ok((name, words(command)?))
}

fn image(text: &str) -> Result<(String, PathBuf), String> {
    named(text).map(|(name, path)| (name, path.into()))
}

fn options(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, options) = named(text)?;
    let words = options.split_whitespace().map(String::from).collect_vec();
    match words.iter().find(|word| *word == "--" || word.starts_with("rdinit=")) {
        Some(word) => Err(format!("{word} would keep the guest from starting waitbench")),
        None => Ok((name, words)),
    }
}

impl Variants {
    pub fn venue(&self) -> Venue {
        match self.accel {
            _ if self.kernel.is_empty() => Venue::Machine,
            Some(Accel::Kvm) => Venue::Guest,
            Some(Accel::Icount) => Venue::InstructionCounter,
            Some(Accel::Tcg) | None => Venue::Emulator,
        }
    }

    fn counts_instructions(&self) -> bool {
        self.venue() == Venue::InstructionCounter
    }

    pub fn order_routes(&mut self, typed: &ArgMatches) {
        for flag in ["postgres", "variant", "kernel"] {
            self.positions.extend(typed.indices_of(flag).into_iter().flatten());
        }
    }

    /// In the order in which they were typed, so that the first is the base. Without any, there is one: this program.
    fn routes(&self) -> Vec<(&str, Route<'_>)> {
        let mut routes = Vec::new();
        for (name, programs) in &self.postgres {
            routes.push((name.as_str(), Route::Here(Some(programs))));
        }
        for (name, words) in &self.variant {
            routes.push((name, Route::Command(words)));
        }
        for (name, image) in &self.kernel {
            routes.push((name, Route::Kernel(image)));
        }
        if routes.is_empty() {
            return vec![(SOLE_VARIANT, Route::Here(None))];
        }
        let typed = self.positions.iter().zip(routes).sorted_by_key(|&(position, _)| position);
        typed.map(|(_, route)| route).collect()
    }

    fn check(&self, has_pgbench: bool) -> Result<()> {
        ensure!(
            has_pgbench || (self.postgres.is_empty() && self.servers.is_empty()),
            "--postgres, --pg-setting, --pg-knob, --pg-setup and --pg-check concern only the scenario pgbench\n  try: waitbench run pgbench"
        );
        ensure!(
            self.routes().iter().map(|(name, _)| name).all_unique(),
            "two variants have the same name\n  try: a name of its own for each"
        );
        for (_, image) in &self.kernel {
            Guest::check_image(image)?;
        }
        for (name, _) in &self.append {
            ensure!(
                self.kernel.iter().any(|(own, _)| own == name),
                "--append names {name}, which is no --kernel\n  try: the name of one"
            );
        }
        ensure!(
            !self.counts_instructions() || self.variant.is_empty(),
            "instructions cannot be compared with the times of a --variant\n  try: --kernel for each side"
        );
        Ok(())
    }

    /// Gives a target for each route and each combination of knobs.
    pub fn start(
        &self,
        cpus: Option<&CpuSet>,
        timeout: Duration,
        functions: Functions,
        selection: &Selection,
        scrubber: &Scrubber,
    ) -> Result<Vec<Target>> {
        let has_pgbench = selection.names(&pgbench::SCENARIO);
        self.check(has_pgbench)?;
        let combinations = Combination::all(&self.knob, scrubber)?;
        let settings = Combination::all(&self.servers.pg_knob, scrubber)?;
        let choice = self.servers.choice()?;
        let mut targets = Vec::<Target>::new();
        for (name, route) in self.routes() {
            for (settings, knobs) in settings.iter().cartesian_product(&combinations) {
                let mut target = match self.open(name, route, cpus, timeout, functions) {
                    Err(error) if error.is::<Trouble>() && !targets.is_empty() => {
                        return Err(error.context(OnlyNewSide(
                            "the base has started, and this side has not".into(),
                        )));
                    }
                    opened => opened?,
                };
                if has_pgbench {
                    postgres::equip(&mut target, choice.clone(), route.postgres(), settings)?;
                }
                knobs.apply(&mut target, timeout)?;
                target.launcher.rest();
                targets.push(target);
            }
        }
        let names = number_repeats(targets.iter().map(|target| target.name.clone()));
        for (target, name) in targets.iter_mut().zip(names) {
            target.name = name;
        }
        Ok(targets)
    }

    fn open(
        &self,
        name: &str,
        route: Route<'_>,
        cpus: Option<&CpuSet>,
        timeout: Duration,
        functions: Functions,
    ) -> Result<Target> {
        Ok(match route {
            Route::Here(_) => Target::new(name, Local::new()?, cpus),
            Route::Command(words) => {
                let before = Sysctls::read();
                let agent =
                    Agent::start(words, timeout).with_context(|| format!("variant {name}"))?;
                before.refuse_changes().map_err(Error::msg)?;
                Target { is_remote: true, ..Target::new(name, agent, cpus) }
            }
            Route::Kernel(image) => {
                let guest = Guest::start(image, self.hardware(name, cpus, functions)?, timeout);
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
        Ok(Hardware {
            accel: self.accel.unwrap_or(Accel::Tcg),
            options: self
                .append
                .iter()
                .filter(|(name, _)| name == kernel)
                .flat_map(|(_, words)| words.clone())
                .collect(),
            host: Machine { allowed_cpus, ..host.machine },
            luggage_bytes: 0,
            qemu_release: 0,
            functions: if self.counts_instructions() { functions } else { Functions::Unwanted },
        })
    }

    /// The same arguments, fit to be posted.
    pub fn public_words(&self, scrubber: &Scrubber) -> Vec<String> {
        let path = |path: &Path| scrubber.path(&path.to_string_lossy());
        let mut flags = Vec::new();
        for (name, route) in self.routes() {
            let (flag, value) = match route {
                Route::Here(None) => continue,
                Route::Here(Some(programs)) => ("--postgres", path(programs)),
                Route::Command(words) => ("--variant", scrubber.command(words, program::exists)),
                Route::Kernel(image) => ("--kernel", path(image)),
            };
            flags.push((flag, vec![format!("{name}={value}")]));
        }
        let options = |(name, words): &(String, Vec<String>)| {
            format!("{name}={}", words.iter().map(|word| scrubber.setting(word)).join(" "))
        };
        flags.extend([
            ("--append", self.append.iter().map(options).collect()),
            ("--knob", self.knob.iter().map(|dial| dial.public_word(scrubber)).collect()),
            ("--accel", self.accel.iter().map(ToString::to_string).collect()),
        ]);
        spell_flags(flags.into_iter().chain(self.servers.public_flags(scrubber)))
    }
}

/// Repeats each flag for each of its values.
pub fn spell_flags<'a>(flags: impl IntoIterator<Item = (&'a str, Vec<String>)>) -> Vec<String> {
    let mut words = Vec::new();
    for (flag, values) in flags {
        for value in values {
            words.extend([flag.into(), value]);
        }
    }
    words
}
