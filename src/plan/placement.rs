//! Chooses CPUs that stand in the relation that a case names.

use std::cmp::Reverse;

use platform::cpu::{CpuId, CpuSet};
use platform::topology::{Cpu, Domain};
use strum::{Display, EnumString, VariantArray, VariantNames};

use crate::case::CaseId;
use crate::host::Host;
use crate::scenario::param::PLACEMENT;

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
}

impl Placement {
    pub fn of(case: &CaseId) -> Option<Self> {
        case.get(PLACEMENT.spec.key)?.parse().ok()
    }

    /// The relation of two different CPUs, if the topology proves one. A cache
    /// or node that is unknown for both is taken to be shared.
    fn between(a: &Cpu, b: &Cpu) -> Option<Self> {
        let differ =
            |a: Option<Domain>, b: Option<Domain>| (a.is_some() == b.is_some()).then_some(a != b);
        Some(match (a.core? != b.core?, differ(a.cache, b.cache)?, differ(a.node, b.node)?) {
            (_, _, true) => Self::CrossNode,
            (false, ..) => Self::Smt,
            (true, true, _) => Self::CrossCache,
            (true, false, _) => Self::CrossCore,
        })
    }

    fn needs(self) -> &'static str {
        match self {
            Self::SameCpu | Self::Unpinned => "a CPU",
            Self::Smt => "two threads of one core",
            Self::CrossCore => "two cores of one type that share a cache",
            Self::CrossCache => "two last-level caches in one node",
            Self::CrossNode => "two NUMA nodes",
        }
    }
}

/// A host, and the CPUs that a run may use there.
pub struct Site<'a> {
    pub host: &'a Host,
    pub cpus: CpuSet,
}

impl<'a> Site<'a> {
    pub fn new(host: &'a Host, chosen: Option<&CpuSet>) -> Result<Self, String> {
        let allowed = &host.machine.allowed_cpus;
        let cpus = chosen.unwrap_or(allowed).clone();
        if cpus.is_empty() || !cpus.is_subset(allowed) {
            return Err(format!(
                "--cpus '{cpus}' is not within the allowed CPUs; choose from {allowed}"
            ));
        }
        match &host.cannot_pin {
            Some(reason) if cpus != *allowed => Err(format!("--cpus cannot be obeyed: {reason}")),
            _ => Ok(Self { host, cpus }),
        }
    }

    /// The usable CPUs, best first: fast cores, one thread of each core before
    /// the others, and last the core of CPU 0, which takes more interrupts.
    fn ranked(&self) -> Vec<Cpu> {
        let known = &self.host.machine.topology.cpus;
        let describe =
            |id| known.iter().find(|cpu| cpu.id == id).copied().unwrap_or(Cpu::unknown(id));
        let mut cpus: Vec<Cpu> = self.cpus.iter().map(describe).collect();
        cpus.sort_by_key(|cpu| {
            let core = cpu.core.map_or(cpu.id, |core| core.0);
            (Reverse(cpu.capacity), core != cpu.id, core == CpuId(0))
        });
        cpus
    }

    pub fn best(&self, count: usize) -> CpuSet {
        self.ranked().iter().take(count).map(|cpu| cpu.id).collect()
    }

    /// Disjoint pairs of CPUs in this placement, as many as can be had, and all
    /// of one core type. Unpinned workers have none.
    pub fn lanes(&self, placement: Placement) -> Result<Vec<[CpuId; 2]>, String> {
        if placement == Placement::Unpinned {
            return Ok(Vec::new());
        }
        if let Some(reason) = &self.host.cannot_pin {
            return Err(format!("{reason}; try: --set placement=unpinned"));
        }
        let ranked = self.ranked();
        let kinds = ranked.chunk_by(|a, b| a.capacity == b.capacity);
        kinds.map(|kind| pair_up(kind, placement)).find(|lanes| !lanes.is_empty()).ok_or_else(
            || {
                let why = match ranked.len() {
                    1 => "only one CPU is allowed",
                    _ if ranked.iter().any(|cpu| cpu.core.is_none()) => {
                        "the topology cannot be read"
                    }
                    _ => "the allowed CPUs have none",
                };
                format!("{placement} needs {}, and {why}", placement.needs())
            },
        )
    }

    pub fn near(&self) -> Placement {
        if self.host.cannot_pin.is_some() { Placement::Unpinned } else { Placement::SameCpu }
    }

    /// The closest placement on different cores. Without one it is still
    /// `cross-core`, so that the report says what is missing.
    pub fn apart(&self) -> Placement {
        if self.host.cannot_pin.is_some() {
            return Placement::Unpinned;
        }
        let choices =
            [Placement::CrossCore, Placement::CrossCache, Placement::CrossNode, Placement::Smt];
        choices.into_iter().find(|&choice| self.lanes(choice).is_ok()).unwrap_or(choices[0])
    }

    /// The lanes of a case, or why it cannot run here.
    pub fn admit(&self, case: &CaseId) -> Result<Vec<[CpuId; 2]>, String> {
        if let Some(reason) = self.host.lacks.get(case.primitive()) {
            return Err(reason.clone());
        }
        self.lanes(Placement::of(case).ok_or("this release has no such placement")?)
    }
}

fn pair_up(cpus: &[Cpu], placement: Placement) -> Vec<[CpuId; 2]> {
    if placement == Placement::SameCpu {
        return cpus.iter().map(|cpu| [cpu.id; 2]).collect();
    }
    let (mut free, mut lanes) = (std::collections::VecDeque::from_iter(cpus), Vec::new());
    while let Some(first) = free.pop_front() {
        let partner = free.iter().position(|cpu| Placement::between(first, cpu) == Some(placement));
        lanes.extend(partner.and_then(|at| free.remove(at)).map(|second| [first.id, second.id]));
    }
    lanes
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// CPUs are numbered as on x86: all first threads, then all second ones.
    pub fn host(
        nodes: usize,
        caches_per_node: usize,
        cores_per_cache: usize,
        threads: usize,
    ) -> Host {
        let cores = nodes * caches_per_node * cores_per_cache;
        let cpu = |id| {
            let domain = |size: usize| Some(Domain(CpuId(id % cores / size * size)));
            let (cache, node) =
                (domain(cores_per_cache), domain(cores_per_cache * caches_per_node));
            Cpu { id: CpuId(id), core: domain(1), cache, node, capacity: None }
        };
        let mut host = Host::default();
        host.machine.topology.cpus = (0..cores * threads).map(cpu).collect();
        host.machine.allowed_cpus = (0..cores * threads).map(CpuId).collect();
        host
    }

    fn lanes(host: &Host, cpus: &str, placement: Placement) -> Result<Vec<[usize; 2]>, String> {
        let lanes = Site::new(host, Some(&cpus.parse().unwrap()))?.lanes(placement)?;
        Ok(lanes.into_iter().map(|lane| lane.map(|cpu| cpu.0)).collect())
    }

    #[test]
    fn a_machine_with_512_cpus_offers_every_placement() {
        let host = host(2, 16, 8, 2);
        let first = |placement| lanes(&host, "0-511", placement).unwrap()[0];
        assert_eq!(first(Placement::SameCpu), [1, 1]);
        assert_eq!(first(Placement::Smt), [1, 257]);
        assert_eq!(first(Placement::CrossCore), [1, 2]);
        assert_eq!(first(Placement::CrossCache), [1, 8]);
        assert_eq!(first(Placement::CrossNode), [1, 128]);
    }

    #[test]
    fn sparse_and_high_ids_are_used_as_they_are() {
        let host = host(1, 1, 2048, 1);
        assert_eq!(lanes(&host, "0,2,4,6", Placement::CrossCore).unwrap(), [[2, 4], [6, 0]]);
        assert_eq!(lanes(&host, "1500,2047", Placement::CrossCore).unwrap(), [[1500, 2047]]);
    }

    #[test]
    fn core_types_are_never_mixed() {
        let mut host = host(1, 1, 5, 1);
        for cpu in &mut host.machine.topology.cpus {
            cpu.capacity = Some(if cpu.id.0 >= 3 { 1024 } else { 400 });
        }
        assert_eq!(lanes(&host, "0-4", Placement::CrossCore).unwrap(), [[3, 4]]);
        assert_eq!(lanes(&host, "1-3", Placement::CrossCore).unwrap(), [[1, 2]]);
        assert!(lanes(&host, "2-3", Placement::CrossCore).unwrap_err().contains("of one type"));
    }

    #[test]
    fn what_cannot_be_had_says_why() {
        let mut host = host(1, 1, 2, 1);
        let why = |host: &Host, cpus| lanes(host, cpus, Placement::CrossCore).unwrap_err();
        assert!(why(&host, "1").contains("only one CPU"));
        assert!(why(&host, "1-2").contains("choose from 0-1"));
        host.machine.topology.cpus.clear();
        assert!(why(&host, "0-1").contains("topology cannot be read"));
        host.cannot_pin = Some("no pinning".into());
        assert!(why(&host, "0-1").contains("no pinning"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn lanes_are_allowed_disjoint_and_as_named(ids in prop::collection::btree_set(0..48_usize, 1..20)) {
            let host = host(2, 3, 4, 2);
            let site = Site::new(&host, Some(&ids.iter().copied().map(CpuId).collect())).unwrap();
            for &placement in &<Placement as VariantArray>::VARIANTS[1..5] {
                let mut free = ids.clone();
                for [CpuId(a), CpuId(b)] in site.lanes(placement).unwrap_or_default() {
                    prop_assert!(free.remove(&a) && free.remove(&b));
                    let shared = [1, 4, 12].map(|size| a % 24 / size == b % 24 / size);
                    let distance = shared.iter().filter(|&&shared| !shared).count();
                    prop_assert_eq!(<Placement as VariantArray>::VARIANTS[1 + distance], placement);
                }
            }
        }
    }
}
