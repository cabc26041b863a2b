//! `--knob`: each value is a side.

use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::side::Side;
use crate::launch::{SetupError, Target};
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::{Extras, Knob, Request};
use crate::record::Scrubber;

/// One knob, with each of its values.
#[derive(Clone)]
pub struct KnobValues(Vec<Knob>);

impl KnobValues {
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

    /// `with` makes the side of one value. A lone value is no part of a name.
    pub fn sides(&self, scrubber: &Scrubber, with: fn(Vec<Knob>) -> Side) -> Vec<Side> {
        let mut sides = Vec::new();
        for knob in &self.0 {
            let key = knob.path.rsplit('/').next().unwrap_or_default();
            let name =
                format!("{key}={}", scrubber.choice(&knob.path, &knob.value).replace(' ', "_"));
            sides.push(Side {
                names: Vec::from_iter((self.0.len() > 1).then_some(name)),
                ..with(vec![knob.clone()])
            });
        }
        sides
    }
}

/// Proves by one throwaway trial that each knob can be written, read back and restored. That
/// trial also brings the record, since a knob may change what it says.
pub fn apply(knobs: &[Knob], target: &mut Target, timeout: Duration) -> Result<()> {
    if knobs.is_empty() {
        return Ok(());
    }
    target.extras.knobs = knobs.into();
    let extras = Extras { knobs: knobs.into(), wants_machine: true, ..Extras::default() };
    let paths = knobs.iter().map(|knob| &knob.path).join(", ");
    let Measurement { knobs: values, machine, .. } = match target
        .launcher
        .launch(&Request::probe(timeout, extras))?
    {
        Outcome::Measured(measured) => *measured,
        Outcome::Failed { reason, output, .. } => {
            bail!("--knob {paths}: {}", SetupError { reason, output })
        }
        Outcome::Skipped(reason) | Outcome::Spoiled(reason) => bail!("--knob {paths}: {reason}"),
    };
    target.knobs =
        knobs.iter().zip(values).map(|(knob, value)| format!("{}={value}", knob.path)).collect();
    target.tuned = machine;
    Ok(())
}
