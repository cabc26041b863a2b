//! `--switch`: a command that runs before each turn of a side.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use platform::cpu::CpuSet;
use platform::machine::Fingerprint;

use super::side::{Place, Side};
use super::values::{named, plain_words, spell_time, time};
use crate::launch::{History, Switch, Switched, Target};
use crate::model::MIN_SAMPLES;
use crate::plan::{Budget, Selection};
use crate::record::Scrubber;
use crate::workload::program;

/// It ends sooner once the verdicts are firm.
pub const USUAL_BUDGET: Budget = Budget::Rounds(20);

#[derive(clap::Args)]
pub struct Switches {
    /// Run COMMAND here before each turn of that side, and wait until its machine is back and quiet. Without --variant, the names are sides on this machine
    #[arg(long, value_name = "NAME=COMMAND", value_parser = switch)]
    switch: Vec<(String, Vec<String>)>,
    /// How long a switch may take, and then the machine to come back
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = time::<86_400>, requires = "switch")]
    switch_timeout: Duration,
}

fn switch(text: &str) -> Result<(String, Vec<String>), String> {
    let (name, command) = named(text)?;
    Ok((name, plain_words(command)?))
}

impl Switches {
    pub fn is_empty(&self) -> bool {
        self.switch.is_empty()
    }

    /// Gives each side its switch. Where there are no sides, the switches make them.
    pub fn attach(&self, mut sides: Vec<Side>) -> Vec<Side> {
        if sides.is_empty() {
            sides = self.switch.iter().map(|(name, _)| Side::new(name, Place::Here)).collect();
        }
        for side in &mut sides {
            let own = self.switch.iter().find(|(name, _)| *name == side.name());
            side.switch = own.map(|(_, words)| words.clone());
        }
        sides
    }

    pub fn check(&self, sides: &[Side]) -> Result<()> {
        ensure!(
            self.switch.iter().map(|(name, _)| name).all_unique(),
            "two switches have the same name\n  try: one for each side"
        );
        for (name, words) in &self.switch {
            ensure!(
                sides.iter().any(|side| side.name() == *name),
                "--switch {name} names no side\n  try: one of {}",
                sides.iter().map(Side::name).join(", ")
            );
            ensure!(
                program::exists(&words[0]),
                "--switch {name}: there is no program '{}'\n  try: its path, or sh -c '...' for what needs a shell",
                words[0]
            );
        }
        for side in sides.iter().filter(|_| !self.is_empty()) {
            let name = side.name();
            ensure!(
                !matches!(side.place, Place::Kernel(_)),
                "a guest is booted anew for each turn, and has no use for --switch\n  try: --append or --knob"
            );
            ensure!(
                side.switch.is_some(),
                "{name} has no switch, and would be measured as another side has left the machine\n  try: --switch {name}=COMMAND"
            );
        }
        Ok(())
    }

    pub fn of(&self, side: &str, words: &[String], history: &Arc<Mutex<History>>) -> Switch {
        Switch {
            side: side.into(),
            words: words.into(),
            patience: self.switch_timeout,
            history: Arc::clone(history),
        }
    }

    pub fn public_words(&self, scrubber: &Scrubber) -> Vec<String> {
        let public = |words: &[String]| scrubber.command(words, program::exists);
        self.switch.iter().map(|(name, words)| format!("{name}={}", public(words))).collect()
    }
}

pub fn open(
    switch: Switch,
    place: &Place,
    cpus: Option<&CpuSet>,
    timeout: Duration,
) -> Result<Target> {
    let name = switch.side.clone();
    let hash = Fingerprint::of(switch.words.join("\0")).short();
    let variant = if let Place::Command(words) = place { &words[..] } else { &[] };
    let side = Switched::start(switch, variant, cpus, timeout);
    let side = side.with_context(|| format!("variant {name}"))?;
    Ok(Target { is_remote: true, switch: Some(hash), ..Target::new(&name, side, cpus) })
}

/// A side has one turn to show what it is. Each workload has rounds of its own, and so have our
/// scenarios, after a turn in which they are prepared or checked.
pub fn announce(budget: Budget, sides: usize, selection: &Selection) -> String {
    let scenarios = selection.scenarios();
    let plans = scenarios.iter().map(|one| one.workload().map(|one| one.name())).unique().count();
    let switches = |rounds: usize| sides * (1 + plans * (1 + rounds));
    match budget {
        Budget::Rounds(rounds) => {
            format!("Planning at most {} switches.", switches(rounds as usize))
        }
        Budget::Time(time) => format!(
            "Planning {} switches, and more while a verdict is open and they fit in {}.",
            switches(MIN_SAMPLES),
            spell_time(time)
        ),
    }
}
