//! The cases of a map of CPU pairs, and the squares that it is drawn in.

use itertools::Itertools;
use platform::cpu::{CpuId, CpuSet};
use platform::topology::{Cpu, Topology};
use strum::{Display, EnumString, VariantNames};

use super::case::CaseId;
use super::group_by;
use super::param::{PLACEMENT, Param, WORKERS};

pub const NAME: &str = "map";
/// More would not fit a mail.
const MAX_BANDS: usize = 32;
/// With this many caches, their inside is not worth more bands.
const ENOUGH_CACHES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Exchange {
    Sleeping,
    Spinning,
}

pub const EXCHANGE: Param<Exchange> = Param::choice("exchange", "how each CPU waits for the other");
pub const FROM: Param<usize> = Param::number("from", "the CPU that begins", 1 << 14);
pub const TO: Param<usize> = Param::number("to", "the CPU that answers", 1 << 14);

pub fn case(exchange: Exchange, [from, to]: [CpuId; 2]) -> CaseId {
    CaseId::new(NAME, "futex", [(WORKERS.spec.key, "threads"), (PLACEMENT.spec.key, "spread")])
        .and(EXCHANGE.spec.key, &exchange.to_string())
        .and(FROM.spec.key, &from.0.to_string())
        .and(TO.spec.key, &to.0.to_string())
}

pub fn parse(case: &CaseId) -> Option<(Exchange, [CpuId; 2])> {
    let cpu = |key| case.number(key).map(|id| CpuId(id as usize));
    Some((case.get(EXCHANGE.spec.key)?.parse().ok()?, [cpu(FROM.spec.key)?, cpu(TO.spec.key)?]))
}

/// The CPUs of each row, which are also those of each column, by node, cache and core.
/// A band holds one CPU if there is room, and never those of two nodes if there is.
pub fn bands(topology: &Topology, cpus: &CpuSet) -> Vec<Vec<Cpu>> {
    let known =
        |id| topology.cpus.iter().find(|cpu| cpu.id == id).copied().unwrap_or(Cpu::unknown(id));
    let cpus = cpus
        .iter()
        .map(known)
        .sorted_by_key(|cpu| (cpu.node, cpu.cache, cpu.core, cpu.id))
        .collect_vec();
    let caches = group_by(cpus.clone(), |cpu| (cpu.node, cpu.cache));
    if cpus.len() > MAX_BANDS && (ENOUGH_CACHES..=MAX_BANDS).contains(&caches.len()) {
        return caches;
    }
    let nodes = group_by(cpus.clone(), |cpu| cpu.node);
    let wholes =
        [caches, nodes].into_iter().find(|wholes| wholes.len() <= MAX_BANDS).unwrap_or(vec![cpus]);
    let mut size = 1;
    while wholes.iter().map(|whole| whole.len().div_ceil(size)).sum::<usize>() > MAX_BANDS {
        size *= 2;
    }
    wholes.iter().flat_map(|whole| whole.chunks(size)).map(Vec::from).collect()
}
