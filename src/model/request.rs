//! A request for one trial. It passes between releases, as part of the protocol.

use std::path::PathBuf;
use std::time::Duration;

use platform::cpu::CpuSet;
use serde::{Deserialize, Serialize};

use super::case::CaseId;

/// What a trial measures with. Each instrument disturbs the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "KindFields", into = "KindFields")]
pub enum TrialKind {
    Timing,
    Counting,
}

/// How the protocol and the file spell a kind.
#[derive(Serialize, Deserialize)]
struct KindFields {
    counting: bool,
}

impl From<KindFields> for TrialKind {
    fn from(fields: KindFields) -> Self {
        if fields.counting { Self::Counting } else { Self::Timing }
    }
}

impl From<TrialKind> for KindFields {
    fn from(kind: TrialKind) -> Self {
        Self { counting: kind != TrialKind::Timing }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub case: CaseId,
    /// The CPUs to choose from, if not all that are allowed.
    pub cpus: Option<CpuSet>,
    pub duration: Duration,
    /// How much longer a trial may take before it counts as stuck.
    pub timeout: Duration,
    #[serde(flatten)]
    pub kind: TrialKind,
    pub seed: u64,
    #[serde(flatten)]
    pub extras: Extras,
}

/// What the first release did not know, and its agents pass over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<PostgresChoice>,
    /// The contents of the user's file that the case names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PostgresChoice {
    /// The directory of the programs, if not the installed ones.
    pub programs: Option<PathBuf>,
    /// Each as `key=value`.
    pub settings: Vec<String>,
}
