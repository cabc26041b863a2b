//! What a run asks of each trial.

use std::time::Duration;

use platform::cpu::CpuSet;

use super::PlannedTrial;
use crate::model::case::CaseId;
use crate::model::request::Request;

pub struct Plan {
    pub cases: Vec<CaseId>,
    pub trial_time: Duration,
    pub timeout: Duration,
    pub seed: u64,
}

impl Plan {
    pub const TIMEOUT: &str = "10s";

    pub fn request(&self, trial: PlannedTrial, round: u32, cpus: Option<CpuSet>) -> Request {
        Request {
            case: self.cases[trial.case].clone(),
            cpus,
            duration: self.trial_time,
            timeout: self.timeout,
            kind: trial.kind,
            seed: self.seed.wrapping_add(u64::from(round) << 32),
        }
    }
}
