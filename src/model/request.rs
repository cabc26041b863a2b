//! A request for one trial. It passes between releases, as part of the protocol.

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
}
