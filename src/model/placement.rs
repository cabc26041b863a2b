//! Where workers run.

use platform::cpu::CpuId;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

use super::case::CaseId;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, VariantArray, VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Placement {
    SameCpu,
    Smt,
    CrossCore,
    CrossCache,
    CrossNode,
    Unpinned,
    Spread,
}

impl Placement {
    pub const KEY: &str = "placement";

    pub fn of(case: &CaseId) -> Option<Self> {
        case.get(Self::KEY)?.parse().ok()
    }
}

/// The CPUs that a placement stands for on one machine. Lists wrap round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pinning {
    Unpinned,
    /// The leader's and the follower's CPU in each lane.
    Lanes(Vec<[CpuId; 2]>),
    /// A CPU for each worker.
    Spread(Vec<CpuId>),
}
