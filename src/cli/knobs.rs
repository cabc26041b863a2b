//! `--knob`: each combination of values is a variant.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::launch::{Target, Trouble};
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::{Extras, Knob, Request};
use crate::record::{SOLE_VARIANT, Scrubber};

const MOST_COMBINATIONS: usize = 64;

/// One knob, with each of its values.
#[derive(Clone)]
pub struct Dial(Vec<Knob>);

impl Dial {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let usage = r"write PATH=V1,V2, with a file or a sysctl and values that differ; \, is a comma within a value";
        let (path, values) = text.split_once('=').ok_or(usage)?;
        // No argument can hold a NUL.
        let values = values.replace(r"\,", "\0");
        let values = values.split(',').map(|value| value.trim().replace('\0', ",")).collect_vec();
        if path.trim().is_empty()
            || values.iter().any(String::is_empty)
            || !values.iter().all_unique()
        {
            return Err(usage);
        }
        Ok(Self(values.into_iter().map(|value| Knob { path: path.trim().into(), value }).collect()))
    }

    pub fn values(&self) -> usize {
        self.0.len()
    }

    pub fn path(&self) -> &str {
        &self.0[0].path
    }

    pub fn public_word(&self, scrubber: &Scrubber) -> String {
        let value = |knob: &Knob| scrubber.choice(&knob.path, &knob.value).replace(',', r"\,");
        format!("{}={}", scrubber.path(&self.0[0].path), self.0.iter().map(value).join(","))
    }
}

/// The knobs of one variant, and the part of its name that they give.
pub struct Combination {
    knobs: Vec<Knob>,
    names: Vec<String>,
}

impl Combination {
    /// Without dials there is one, which changes nothing.
    pub fn all(dials: &[Dial], scrubber: &Scrubber) -> Result<Vec<Self>> {
        let all = dials
            .iter()
            .map(|dial| dial.0.clone())
            .multi_cartesian_product()
            .take(MOST_COMBINATIONS + 1)
            .collect_vec();
        ensure!(
            all.len() <= MOST_COMBINATIONS,
            "the knobs make more than {MOST_COMBINATIONS} variants\n  try: fewer values"
        );
        let named = |knobs: Vec<Knob>| {
            let varying = knobs.iter().zip(dials).filter(|(_, dial)| dial.0.len() > 1);
            let name = |knob: &Knob| {
                format!(
                    "{}={}",
                    knob.path.rsplit('/').next().unwrap_or_default(),
                    scrubber.choice(&knob.path, &knob.value).replace(' ', "_")
                )
            };
            Self { names: varying.map(|(knob, _)| name(knob)).collect(), knobs }
        };
        Ok(all.into_iter().map(named).collect())
    }

    /// Each as `path=value`.
    pub fn settings(&self) -> impl Iterator<Item = String> {
        self.knobs.iter().map(|knob| format!("{}={}", knob.path, knob.value))
    }

    pub fn rename(&self, target: &mut Target) {
        if !self.names.is_empty() {
            let own = Some(&target.name).filter(|name| *name != SOLE_VARIANT);
            target.name = own.into_iter().chain(&self.names).join(",");
        }
    }

    /// Proves by one throwaway trial that each knob can be written, read back and restored. That
    /// trial also brings the record, since a knob may change what it says.
    pub fn apply(&self, target: &mut Target, timeout: Duration) -> Result<()> {
        if self.knobs.is_empty() {
            return Ok(());
        }
        self.rename(target);
        target.extras.knobs.clone_from(&self.knobs);
        let extras = Extras { knobs: self.knobs.clone(), wants_machine: true, ..Extras::default() };
        let paths = self.knobs.iter().map(|knob| &knob.path).join(", ");
        let probe = Request::probe(timeout, extras);
        let Measurement { knobs: values, machine, .. } = match target.launcher.launch(&probe)? {
            Outcome::Measured(measured) => *measured,
            Outcome::Failed { reason, output, .. } => {
                bail!("--knob {paths}: {}", Trouble { reason, output })
            }
            Outcome::Skipped(reason) | Outcome::Spoiled(reason) => {
                bail!("--knob {paths}: {reason}")
            }
        };
        target.knobs = self
            .knobs
            .iter()
            .zip(values)
            .map(|(knob, value)| format!("{}={value}", knob.path))
            .collect();
        target.tuned = machine;
        Ok(())
    }
}
