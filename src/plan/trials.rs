//! What a run asks of each trial.

use std::collections::BTreeMap;
use std::time::Duration;

use platform::cpu::CpuSet;

use super::{PlannedTrial, length};
use crate::model::case::CaseId;
use crate::model::request::{Extras, Request, TrialKind};

pub struct Plan {
    pub cases: Vec<CaseId>,
    pub trial_time: Duration,
    pub timeout: Duration,
    pub seed: u64,
    /// The contents of the files that cases name.
    pub files: BTreeMap<String, String>,
}

impl Plan {
    pub const TIMEOUT: &str = "10s";

    pub fn request(
        &self,
        trial: PlannedTrial,
        round: u32,
        cpus: Option<CpuSet>,
        extras: &Extras,
    ) -> Request {
        let file =
            self.cases[trial.case].params().find_map(|(_, value)| self.files.get(value)).cloned();
        Request {
            case: self.cases[trial.case].clone(),
            cpus,
            duration: match trial.kind {
                TrialKind::Profiling => self.trial_time.max(length::PROFILED_TRIAL),
                _ => self.trial_time,
            },
            timeout: self.timeout,
            kind: trial.kind,
            extras: Extras { file, ..extras.clone() },
            seed: self.seed.wrapping_add(u64::from(round) << 32),
        }
    }
}
