//! Which CPUs share a core, a cache or a memory node. It is plain data, and
//! its readers take a directory or a text, so any machine can be a fixture.

mod freebsd_spec;
mod sysfs;

pub use freebsd_spec::from_freebsd_spec;
use serde::{Deserialize, Serialize};
pub use sysfs::{from_sysfs, isolated_in_sysfs};

use crate::cpu::{CpuId, CpuSet};

/// Cores of one design differ by some percent in capacity, as their top frequencies do.
const LEAST_GAP_BETWEEN_TYPES: f64 = 1.1;

/// A core, cache or node, named after the lowest CPU in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CpuGroup(pub CpuId);

/// One logical CPU. What the system did not tell is `None`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cpu {
    pub id: CpuId,
    pub core: Option<CpuGroup>,
    /// The last-level cache.
    pub cache: Option<CpuGroup>,
    pub node: Option<CpuGroup>,
    /// Higher on the faster kind of core, where there are several kinds.
    pub capacity: Option<u32>,
}

impl Cpu {
    pub fn unknown(id: CpuId) -> Self {
        Self { id, core: None, cache: None, node: None, capacity: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Topology {
    pub cpus: Vec<Cpu>,
    pub cacheline_bytes: Option<usize>,
}

impl Topology {
    /// The CPUs of each type of core, the fastest first.
    pub fn core_types(&self) -> Vec<CpuSet> {
        let mut cpus = self.cpus.clone();
        cpus.sort_by_key(|cpu| std::cmp::Reverse(cpu.capacity));
        let capacity = |cpu: &Cpu| f64::from(cpu.capacity.unwrap_or(0));
        let types = cpus.chunk_by(|a, b| capacity(a) <= LEAST_GAP_BETWEEN_TYPES * capacity(b));
        types.map(|cpus| cpus.iter().map(|cpu| cpu.id).collect()).collect()
    }

    /// For instance "256 CPUs, 128 cores, 16 last-level caches, 2 nodes".
    pub fn summary(&self) -> String {
        let distinct = |of: fn(&Cpu) -> Option<usize>| {
            let known: Option<std::collections::BTreeSet<_>> = self.cpus.iter().map(of).collect();
            known.map(|known| known.len())
        };
        let parts = [
            (Some(self.cpus.len()), "CPU"),
            (distinct(|cpu| Some(cpu.core?.0.0)), "core"),
            (distinct(|cpu| Some(cpu.cache?.0.0)), "last-level cache"),
            (distinct(|cpu| Some(cpu.node?.0.0)), "node"),
            (Some(self.core_types().len()).filter(|&kinds| kinds > 1), "core type"),
        ];
        let parts = parts.into_iter().filter_map(|(count, noun)| {
            count.map(|count| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }))
        });
        parts.collect::<Vec<_>>().join(", ")
    }
}
