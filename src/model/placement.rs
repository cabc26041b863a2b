//! Where workers run.

use platform::cpu::CpuId;
use platform::topology::{Cpu, CpuGroup};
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

    /// That of two different CPUs, if the topology proves one. A cache or node that is unknown for
    /// both is taken to be shared.
    pub fn between(a: &Cpu, b: &Cpu) -> Option<Self> {
        let differ = |a: Option<CpuGroup>, b: Option<CpuGroup>| {
            (a.is_some() == b.is_some()).then_some(a != b)
        };
        Some(match (a.core? != b.core?, differ(a.cache, b.cache)?, differ(a.node, b.node)?) {
            (_, _, true) => Self::CrossNode,
            (false, ..) => Self::Smt,
            (true, true, _) => Self::CrossCache,
            (true, false, _) => Self::CrossCore,
        })
    }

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
