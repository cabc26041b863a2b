//! The round trips between pairs of CPUs, by square of the map and by the pairs' relation.

use std::collections::HashMap;

use platform::cpu::{CpuId, CpuSet};
use platform::topology::Cpu;

use super::{Entry, Group};
use crate::model::cpu_map::{self, Exchange};
use crate::model::metric::Metric;
use crate::model::placement::Placement;
use crate::stats::Sorted;

struct Pair {
    exchange: Exchange,
    bands: [usize; 2],
    relation: Option<Placement>,
    nanoseconds: f64,
}

pub struct CpuMap {
    pub bands: Vec<Vec<Cpu>>,
    pairs: Vec<Pair>,
}

impl CpuMap {
    /// The entries are those of one group.
    pub fn of(group: &Group<'_>, entries: &[&Entry<'_>]) -> Self {
        let source = group.first();
        let cpus: &CpuSet =
            source.run.header.cpus.as_ref().unwrap_or(&source.machine().allowed_cpus);
        let bands = cpu_map::bands(&source.machine().topology, cpus);
        let mut places = HashMap::<CpuId, (usize, &Cpu)>::new();
        for (band, cpus) in bands.iter().enumerate() {
            places.extend(cpus.iter().map(|cpu| (cpu.id, (band, cpu))));
        }
        let pair = |entry: &&Entry<'_>| {
            let (exchange, [from, to]) = cpu_map::parse(entry.case)?;
            let [(row, from), (column, to)] = [*places.get(&from)?, *places.get(&to)?];
            let nanoseconds = entry.figure(Metric::NsPerOp)?.median.value;
            Some(Pair {
                exchange,
                bands: [row.min(column), row.max(column)],
                relation: Placement::between(from, to),
                nanoseconds,
            })
        };
        let pairs = entries.iter().filter_map(pair).collect();
        Self { bands, pairs }
    }

    fn times(&self, exchange: Exchange, is_wanted: impl Fn(&Pair) -> bool) -> Option<Sorted> {
        Sorted::new(
            self.pairs
                .iter()
                .filter(|pair| pair.exchange == exchange && is_wanted(pair))
                .map(|pair| pair.nanoseconds),
        )
    }

    /// One for each pair that stands in this relation.
    pub fn of_relation(&self, exchange: Exchange, relation: Option<Placement>) -> Option<Sorted> {
        self.times(exchange, |pair| pair.relation == relation)
    }

    /// The median of each square. The threads of one core count only where it holds nothing else.
    pub fn squares(&self, exchange: Exchange) -> Vec<Vec<Option<f64>>> {
        let square = |row: usize, column: usize| {
            let is_within = |pair: &Pair| pair.bands == [row.min(column), row.max(column)];
            let apart = self
                .times(exchange, |pair| is_within(pair) && pair.relation != Some(Placement::Smt));
            apart.or_else(|| self.times(exchange, is_within)).map(|times| times.median())
        };
        (0..self.bands.len())
            .map(|row| (0..self.bands.len()).map(|column| square(row, column)).collect())
            .collect()
    }
}
