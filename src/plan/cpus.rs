//! Chooses CPUs that stand in the relation that a case names.

use std::cmp::Reverse;

use platform::cpu::{CpuId, CpuSet};
use platform::topology::Cpu;

use crate::model::case::CaseId;
use crate::model::host::Host;
use crate::model::param::Fit;
use crate::model::placement::{Pinning, Placement};

fn needs(placement: Placement) -> &'static str {
    match placement {
        Placement::SameCpu | Placement::Unpinned | Placement::Spread => "a CPU",
        Placement::Smt => "two threads of one core",
        Placement::CrossCore => "two cores of one type that share a cache",
        Placement::CrossCache => "two last-level caches in one node",
        Placement::CrossNode => "two NUMA nodes",
    }
}

/// A host, and the CPUs that a run may use there.
pub struct UsableCpus<'a> {
    pub host: &'a Host,
    pub cpus: CpuSet,
}

impl<'a> UsableCpus<'a> {
    pub fn new(host: &'a Host, chosen: Option<&CpuSet>) -> Result<Self, String> {
        let allowed = &host.machine.allowed_cpus;
        let cpus = chosen.unwrap_or(allowed).clone();
        let reachable: CpuSet = allowed.iter().chain(host.reserved_cpus.iter()).collect();
        if cpus.is_empty() || !cpus.is_subset(&reachable) {
            return Err(format!(
                "--cpus '{cpus}' is not within the allowed CPUs; choose from {reachable}"
            ));
        }
        match &host.cannot_pin {
            Some(reason) if cpus != *allowed => Err(format!("--cpus cannot be obeyed: {reason}")),
            _ => Ok(Self { host, cpus }),
        }
    }

    /// The CPUs of each type of core, the fastest first. Within a type, one thread of each core
    /// comes before the others, and the core of CPU 0 last, since it takes more interrupts.
    fn ranked(&self) -> Vec<Vec<Cpu>> {
        let topology = &self.host.machine.topology;
        let types = topology.core_types();
        let look_up =
            |id| topology.cpus.iter().find(|cpu| cpu.id == id).copied().unwrap_or(Cpu::unknown(id));
        let type_of = |cpu: &Cpu| types.iter().take_while(|cpus| !cpus.contains(cpu.id)).count();
        let mut cpus: Vec<Cpu> = self.cpus.iter().map(look_up).collect();
        cpus.sort_by_key(|cpu| {
            let core = cpu.core.map_or(cpu.id, |core| core.0);
            (type_of(cpu), core != cpu.id, core == CpuId(0), Reverse(cpu.capacity))
        });
        cpus.chunk_by(|a, b| type_of(a) == type_of(b)).map(Vec::from).collect()
    }

    pub fn best(&self, count: usize) -> CpuSet {
        self.ranked().concat().iter().take(count).map(|cpu| cpu.id).collect()
    }

    /// Lanes are disjoint, as many as can be had, and all of one core type.
    pub fn pinning(&self, placement: Placement) -> Result<Pinning, String> {
        if placement == Placement::Unpinned {
            return if self.cpus.len() > 1
                && !self.cpus.is_disjoint(&self.host.machine.isolated_cpus)
            {
                Err("isolated CPUs get no load balancing, so unpinned workers would all stay \
                         on one; try: --set placement=spread"
                    .into())
            } else {
                Ok(Pinning::Unpinned)
            };
        }
        if let Some(reason) = &self.host.cannot_pin {
            return Err(format!("{reason}; try: --set placement=unpinned"));
        }
        let ranked = self.ranked();
        if placement == Placement::Spread {
            return Ok(Pinning::Spread(ranked.concat().iter().map(|cpu| cpu.id).collect()));
        }
        let lanes =
            ranked.iter().map(|cpus| pair_up(cpus, placement)).find(|lanes| !lanes.is_empty());
        lanes.map(Pinning::Lanes).ok_or_else(|| {
            let why = match &ranked.concat()[..] {
                [_] => "only one CPU is allowed",
                cpus if cpus.iter().any(|cpu| cpu.core.is_none()) => "the topology cannot be read",
                _ => "the allowed CPUs have none",
            };
            format!("{placement} needs {}, and {why}", needs(placement))
        })
    }

    /// What presets are fitted to. Without a placement on different cores, `apart` is still
    /// `cross-core`, so that the report says what is missing.
    pub fn fit(&self) -> Fit {
        let choices =
            [Placement::CrossCore, Placement::CrossCache, Placement::CrossNode, Placement::Smt];
        let (near, apart) = match self.host.cannot_pin {
            Some(_) => (Placement::Unpinned, Placement::Unpinned),
            None => {
                let closest = choices.into_iter().find(|&choice| self.pinning(choice).is_ok());
                (Placement::SameCpu, closest.unwrap_or(choices[0]))
            }
        };
        Fit { primitive: None, cpus: self.cpus.len(), near, apart, is_untouched: true }
    }

    /// The CPUs of a case, or why it cannot run here.
    pub fn admit(&self, case: &CaseId) -> Result<Pinning, String> {
        if let Some(reason) = self.host.lacks.get(case.primitive()) {
            return Err(reason.clone());
        }
        self.pinning(Placement::of(case).ok_or("this release has no such placement")?)
    }
}

fn pair_up(cpus: &[Cpu], placement: Placement) -> Vec<[CpuId; 2]> {
    if placement == Placement::SameCpu {
        return cpus.iter().map(|cpu| [cpu.id; 2]).collect();
    }
    let mut free = std::collections::VecDeque::from_iter(cpus);
    let mut lanes = Vec::new();
    while let Some(first) = free.pop_front() {
        let partner = free.iter().position(|cpu| Placement::between(first, cpu) == Some(placement));
        lanes.extend(partner.and_then(|at| free.remove(at)).map(|second| [first.id, second.id]));
    }
    lanes
}

#[cfg(test)]
pub(super) mod tests {
    use platform::topology::CpuGroup;
    use proptest::prelude::*;
    use strum::VariantArray;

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
            let domain = |size: usize| Some(CpuGroup(CpuId(id % cores / size * size)));
            let cache = domain(cores_per_cache);
            let node = domain(cores_per_cache * caches_per_node);
            Cpu { id: CpuId(id), core: domain(1), cache, node, capacity: None }
        };
        let mut host = Host::default();
        host.machine.topology.cpus = (0..cores * threads).map(cpu).collect();
        host.machine.allowed_cpus = (0..cores * threads).map(CpuId).collect();
        host
    }

    fn lanes(host: &Host, cpus: &str, placement: Placement) -> Result<Vec<[usize; 2]>, String> {
        Ok(match UsableCpus::new(host, Some(&cpus.parse().unwrap()))?.pinning(placement)? {
            Pinning::Lanes(lanes) => lanes.into_iter().map(|lane| lane.map(|cpu| cpu.0)).collect(),
            Pinning::Spread(cpus) => cpus.into_iter().map(|cpu| [cpu.0; 2]).collect(),
            Pinning::Unpinned => Vec::new(),
        })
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
    fn spread_takes_every_core_before_any_second_thread() {
        let order = lanes(&host(2, 16, 8, 2), "0-511", Placement::Spread).unwrap();
        let expected = (1..256).chain([0]).chain(257..512).chain([256]);
        assert!(order.iter().map(|lane| lane[0]).eq(expected));
    }

    #[test]
    fn cores_of_nearly_one_capacity_all_get_lanes() {
        let mut host = host(1, 1, 12, 1);
        let capacities = [718, 718, 731, 731, 997, 997, 997, 1017, 1017, 1017, 997, 1024];
        for (cpu, capacity) in host.machine.topology.cpus.iter_mut().zip(capacities) {
            cpu.capacity = Some(capacity);
        }
        let used = lanes(&host, "0-11", Placement::SameCpu).unwrap();
        assert_eq!(used.iter().map(|lane| lane[0]).collect::<Vec<_>>(), [11, 7, 8, 9, 4, 5, 6, 10]);
    }

    #[test]
    fn isolated_cpus_take_pinned_workers_only() {
        let mut host = host(1, 1, 8, 1);
        host.machine.allowed_cpus = "0-3".parse().unwrap();
        host.machine.isolated_cpus = "4-7".parse().unwrap();
        assert!(lanes(&host, "4-5", Placement::CrossCore).unwrap_err().contains("choose from 0-3"));
        host.reserved_cpus = host.machine.isolated_cpus.clone();
        assert_eq!(lanes(&host, "4-5", Placement::CrossCore).unwrap(), [[4, 5]]);
        assert!(lanes(&host, "4-5", Placement::Unpinned).unwrap_err().contains("load balancing"));
        assert!(lanes(&host, "0-3", Placement::Unpinned).is_ok());
        assert_eq!(UsableCpus::new(&host, None).unwrap().cpus.to_string(), "0-3");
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
            let cpus: CpuSet = ids.iter().copied().map(CpuId).collect();
            for &placement in &<Placement as VariantArray>::VARIANTS[1..5] {
                let mut free = ids.clone();
                for [a, b] in lanes(&host, &cpus.to_string(), placement).unwrap_or_default() {
                    prop_assert!(free.remove(&a) && free.remove(&b));
                    let shared = [1, 4, 12].map(|size| a % 24 / size == b % 24 / size);
                    let distance = shared.iter().filter(|&&shared| !shared).count();
                    prop_assert_eq!(<Placement as VariantArray>::VARIANTS[1 + distance], placement);
                }
            }
        }
    }
}
