//! What the runner needs of a place where trials run.

use std::time::Duration;

use indexmap::IndexMap;
use platform::cpu::CpuSet;
use platform::machine::Machine;

use super::signals::Interrupted;
use crate::model::case::CaseId;
use crate::model::host::Host;
use crate::model::outcome::Outcome;
use crate::model::preparation::{Facts, Preparation};
use crate::model::request::{Extras, Request};

pub trait Launcher: Send {
    fn host(&self) -> &Host;

    /// Runs one trial in a fresh process. Nothing of it is left afterwards.
    fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted>;

    /// What each of its turns takes before the first trial.
    fn boot_time(&self) -> Duration {
        Duration::ZERO
    }

    /// Whether the user's switch has been seen to reboot its machine.
    fn reboots(&self) -> bool {
        false
    }

    /// Ends this launcher's turn.
    fn rest(&mut self) {}
}

/// One variant of a run, and the way to it.
pub struct Target {
    pub name: String,
    pub launcher: Box<dyn Launcher>,
    /// The CPUs that its trials choose from, if not all.
    pub cpus: Option<CpuSet>,
    /// What goes into each of its requests.
    pub extras: Extras,
    /// What its workloads have told of each case.
    pub prepared: IndexMap<CaseId, Preparation>,
    /// Whether another waitbench runs its trials, which may lack what the others have.
    pub is_remote: bool,
    /// As the record names them.
    pub knobs: Vec<String>,
    /// The launcher's machine as it is under those knobs.
    pub tuned: Option<Machine>,
    /// What a review has built it from.
    pub source: Facts,
    /// The kernel's functions that its patch has changed, and what has become of them.
    pub changed: Option<std::collections::BTreeSet<String>>,
    pub misses_its_patch: bool,
    pub note: Option<String>,
    /// A hash of the command that begins each of its turns.
    pub switch: Option<u16>,
}

impl Target {
    pub fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        for preparation in self.prepared.values() {
            facts.extend(&preparation.facts);
        }
        facts
    }

    pub fn new(name: &str, launcher: impl Launcher + 'static, cpus: Option<&CpuSet>) -> Self {
        Self {
            name: name.into(),
            launcher: Box::new(launcher),
            cpus: cpus.cloned(),
            extras: Extras::default(),
            prepared: IndexMap::new(),
            is_remote: false,
            knobs: Vec::new(),
            tuned: None,
            source: Facts::default(),
            changed: None,
            misses_its_patch: false,
            note: None,
            switch: None,
        }
    }
}
