//! The lines of a result file.

use std::collections::BTreeMap;

use platform::cpu::CpuSet;
use platform::machine::Machine;
use serde::{Deserialize, Serialize};

use super::Experiment;
use crate::model::case::CaseId;
use crate::model::details::Details;
use crate::model::fault::{Check, Fault};
use crate::model::host::Build;
use crate::model::outcome::{Load, Pauses};
use crate::model::request::TrialKind;
use crate::model::values::Metrics;

pub const FORMAT: &str = "waitbench";
pub const VERSION: u32 = 1;

/// The name of the variant in a run that has none.
pub const SOLE_VARIANT: &str = "default";

/// What every version's header starts with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub format: String,
    pub version: u32,
}

impl Default for Signature {
    fn default() -> Self {
        Self { format: FORMAT.into(), version: VERSION }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    #[serde(flatten)]
    pub signature: Signature,
    /// Random, so that a run that is given twice counts once.
    pub run: String,
    pub started: String,
    pub command: Vec<String>,
    pub seed: u64,
    pub label: Option<String>,
    /// Whether the trials of one round ran side by side, and so can be paired.
    pub interleaved: bool,
    pub trial_time_ns: u64,
    /// As chosen with `--cpus`.
    pub cpus: Option<CpuSet>,
    /// Whether each case was dropped as soon as it was settled. Its intervals must allow for that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub until_settled: bool,
    /// As chosen with `--threshold`, in percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// The parameter whose values are the sides, in a run that has no others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sides: Option<String>,
    /// Whether its instruments were used on the cases that had changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub explains: bool,
    /// What puts all the figures in doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<String>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub build: Build,
    pub machine: Machine,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Scenario(Experiment),
    Trial(Box<TrialLine>),
    /// The case cannot run, and is not tried again.
    Skipped(Omission),
    /// The case runs, but lacks a metric.
    Absent(Omission),
    /// One trial was interfered with, and gave no sample.
    Spoiled(Omission),
    Failed(FaultLine),
    Note(String),
    End {
        wall_ns: u64,
    },
}

/// Something that a variant did wrong.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FaultLine {
    pub case: CaseId,
    pub variant: String,
    #[serde(flatten)]
    pub fault: Fault,
}

impl FaultLine {
    /// That of the trial in which it came.
    pub fn case(&self) -> Option<&CaseId> {
        (!self.fault.before_trial).then_some(&self.case)
    }
}

/// Something that was not measured, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Omission {
    pub case: CaseId,
    pub variant: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TrialLine {
    pub case: CaseId,
    pub variant: String,
    pub round: u32,
    /// Where a boot or a switch comes between the sides: the trials of a side that have one number
    /// shared their luck, and are one sample.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u32>,
    /// The record of that turn, unless it is the variant's last one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Box<Machine>>,
    #[serde(flatten)]
    pub kind: TrialKind,
    pub cpus: CpuSet,
    pub workers: Option<usize>,
    pub ops: u64,
    pub warm_up_ops: u64,
    pub elapsed_ns: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untimed_ns: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pauses: Option<Pauses>,
    pub metrics: Metrics,
    pub load: Load,
    /// A hash of what a program has printed beside each of its numbers. Each variant's first trial has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, u16>,
    /// What its variant has been checked for since its last trial, if no line has said so yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<Check>,
    #[serde(flatten)]
    pub details: Details,
}

impl Header {
    /// Its command, without the seed.
    pub fn words(&self) -> &[String] {
        self.command.split(|word| word == "--seed").next().unwrap_or_default()
    }

    /// Along which the run was meant to be compared.
    pub fn axis(&self) -> &str {
        self.sides.as_deref().unwrap_or("variant")
    }
}
