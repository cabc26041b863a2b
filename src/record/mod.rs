//! The result file: a header, and then one line for each thing that happened.
//! `docs/file-format.md` says what may be added without a new version.

mod input;
mod read;
mod run;
mod scrub;
mod write;

use platform::cpu::CpuSet;
use platform::machine::Machine;
pub use read::{load, looks_like_a_result};
pub use run::{Omission, Run, Sample, Trials};
pub use scrub::public_command;
use serde::{Deserialize, Serialize};
pub use write::Writer;

use crate::case::CaseId;
use crate::host::Build;
use crate::metric::Metrics;
use crate::trial::Load;

const FORMAT: &str = "waitbench";
const VERSION: u32 = 1;

/// The name of the variant in a run that has none.
pub const SOLE_VARIANT: &str = "default";

/// What every version's header starts with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    format: String,
    version: u32,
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
    /// The trial that ended the run.
    Failed(Omission),
    Note(String),
    End {
        wall_ns: u64,
    },
}

/// A scenario as the file describes it, so that a report needs the file alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub name: String,
    pub op: String,
    pub headline: String,
    /// In the order in which they were asked for.
    pub cases: Vec<CaseId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TrialLine {
    pub case: CaseId,
    pub variant: String,
    pub round: u32,
    pub counting: bool,
    pub cpus: CpuSet,
    pub ops: u64,
    pub warm_up_ops: u64,
    pub elapsed_ns: u64,
    pub metrics: Metrics,
    pub load: Load,
}
