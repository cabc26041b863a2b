//! What one waitbench knows of itself and its machine. A variant sends this
//! first, so plans are made from data and never from the local machine.

use std::collections::BTreeMap;

use platform::cpu::CpuSet;
use platform::machine::Machine;
use serde::{Deserialize, Serialize};

use crate::model::preparation::Facts;
use crate::model::primitive::Primitive;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    pub version: String,
    pub commit: Option<String>,
    pub compiler: Option<String>,
    pub debug: bool,
    /// Those of the run's workloads.
    #[serde(flatten)]
    pub facts: Facts,
    /// Each as `name=value`, with the value that was read back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub knobs: Vec<String>,
    /// A hash of the knobs and the settings, if any of their values is hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<u16>,
    /// A hash of the command that began each of its turns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub switch: Option<u16>,
    /// Whether it is a patched kernel, none of whose changed functions was run by any case.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub misses_its_patch: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub build: Build,
    pub machine: Machine,
    /// The primitives that cannot be used here, each with the reason.
    pub lacks: BTreeMap<String, String>,
    /// Why threads cannot be pinned, if they cannot.
    pub cannot_pin: Option<String>,
    /// Isolated CPUs that are not in the inherited mask, and that `--cpus` may name all the same.
    #[serde(default)]
    pub reserved_cpus: CpuSet,
    /// Without it, a release can be asked only for the times and the counters of our own scenarios.
    #[serde(default)]
    pub knows_all_requests: bool,
}

impl Host {
    pub fn has(&self, primitive: Primitive) -> bool {
        !self.lacks.contains_key::<str>(primitive.into())
    }
}
