//! `--knob`: each combination of values is a variant.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::launch::Target;
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::{Extras, Knob, Request, TrialKind};
use crate::plan::length;
use crate::record::{SOLE_VARIANT, Scrubber, public_setting};

const MOST_COMBINATIONS: usize = 64;
/// Every release can run it on every system.
const PROBE: &str = "uncontended/poll/workers=threads/placement=unpinned/channel=pipe";

/// One knob, with each of its values.
#[derive(Clone)]
pub struct Dial(Vec<Knob>);

impl Dial {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let usage = "write PATH=V1,V2, with a file or a sysctl and values that differ";
        let (path, values) = text.split_once('=').ok_or(usage)?;
        let values = values.split(',').map(str::trim).collect_vec();
        if path.trim().is_empty() || values.contains(&"") || !values.iter().all_unique() {
            return Err(usage);
        }
        Ok(Self(
            values
                .into_iter()
                .map(|value| Knob { path: path.trim().into(), value: value.into() })
                .collect(),
        ))
    }

    pub fn public_word(&self, scrubber: &Scrubber) -> String {
        let values = self.0.iter().map(|knob| scrubber.path(&knob.value)).join(",");
        format!("{}={values}", scrubber.path(&self.0[0].path))
    }
}

/// The knobs of one variant, and the part of its name that they give.
pub struct Combination {
    knobs: Vec<Knob>,
    names: Vec<String>,
}

impl Combination {
    /// Without dials there is one, which changes nothing.
    pub fn all(dials: &[Dial]) -> Result<Vec<Self>> {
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
                    knob.value.replace(' ', "_")
                )
            };
            Self { names: varying.map(|(knob, _)| name(knob)).collect(), knobs }
        };
        Ok(all.into_iter().map(named).collect())
    }

    /// Proves by one throwaway trial that each knob can be written, read back and restored. That
    /// trial also brings the record, since a knob may change what it says.
    pub fn apply(&self, target: &mut Target, timeout: Duration) -> Result<()> {
        if self.knobs.is_empty() {
            return Ok(());
        }
        if !self.names.is_empty() {
            target.name = Some(&target.name)
                .filter(|name| *name != SOLE_VARIANT)
                .into_iter()
                .chain(&self.names)
                .join(",");
        }
        target.extras.knobs.clone_from(&self.knobs);
        let extras = Extras { knobs: self.knobs.clone(), wants_machine: true, ..Extras::default() };
        let (case, duration) = (PROBE.parse().expect("it is a case id"), length::SHORTEST);
        let probe = Request {
            case,
            cpus: None,
            duration,
            timeout,
            kind: TrialKind::Timing,
            seed: 0,
            extras,
        };
        let Measurement { knobs: values, machine, .. } = match target.launcher.launch(&probe)? {
            Outcome::Measured(measured) => *measured,
            Outcome::Skipped(reason)
            | Outcome::Spoiled(reason)
            | Outcome::Failed { reason, .. } => {
                bail!("--knob {}: {reason}", self.knobs.iter().map(|knob| &knob.path).join(", "))
            }
        };
        ensure!(
            values.len() == self.knobs.len(),
            "{} runs a release that has no knobs\n  try: a newer waitbench there",
            target.name
        );
        let read_back = self.knobs.iter().zip(values).map(|(knob, value)| {
            public_setting(&format!("{}={value}", crate::launch::scrubber().path(&knob.path)))
        });
        target.knobs = read_back.collect();
        target.tuned = machine;
        Ok(())
    }
}
