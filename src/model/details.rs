//! What a trial tells besides its metrics.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::metric::Unit;

/// Amounts by name.
pub type Amounts = BTreeMap<String, f32>;

/// Ends the name of a kernel function in a stack, as flame graph tools expect.
pub const IN_KERNEL: &str = "_[k]";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Buckets>,
    /// System calls per op.
    #[serde(skip_serializing_if = "Amounts::is_empty")]
    pub calls: Amounts,
    /// Nanoseconds per op in each idle state, over all of the trial's CPUs.
    #[serde(skip_serializing_if = "Amounts::is_empty")]
    pub idle: Amounts,
    /// Each stack's share of the CPU time. Semicolons join its functions, the outermost first.
    #[serde(skip_serializing_if = "Amounts::is_empty")]
    pub stacks: Amounts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub breakdowns: Vec<Breakdown>,
    /// The instructions and the calls per op of each kernel function, counted exactly.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub functions: BTreeMap<String, [f32; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartTimes>,
    /// Beside an instrument. It shows whether that has changed what the workers do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sleeps_per_op: Option<f32>,
    /// The mean length of its turns, if it took turns with the other sides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_ns: Option<u64>,
}

/// What the amounts of a ledger are. A trial may bring one of each.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Stacks,
    Instructions,
    FunctionCalls,
    SystemCalls,
    Idle,
    PartsP50,
    PartsP99,
    PartsMean,
    Table(String, Unit),
}

/// One trial's amounts by name. A name that it lacks had nothing in it.
pub type Entries = Vec<(String, f32)>;

impl Details {
    pub fn into_ledgers(self) -> Vec<(Topic, Entries)> {
        let column = |index: usize| {
            self.functions.iter().map(|(name, counts)| (name.clone(), counts[index])).collect()
        };
        let parts = |time: fn(&PartTimes) -> Option<f64>| {
            let each = self.parts.iter();
            each.filter_map(|times| Some((times.part.to_string(), time(times)? as f32))).collect()
        };
        let mut all: Vec<(Topic, Entries)> = vec![
            (Topic::Stacks, self.stacks.into_iter().collect()),
            (Topic::Instructions, column(0)),
            (Topic::FunctionCalls, column(1)),
            (Topic::SystemCalls, self.calls.into_iter().collect()),
            (Topic::Idle, self.idle.into_iter().collect()),
            (Topic::PartsP50, parts(|times| Some(times.p50_ns))),
            (Topic::PartsP99, parts(|times| times.p99_ns)),
            (Topic::PartsMean, parts(|times| Some(times.mean_ns))),
        ];
        for Breakdown { title, unit, rows } in self.breakdowns {
            all.push((Topic::Table(title, unit), rows));
        }
        all.retain(|(_, entries)| !entries.is_empty());
        all
    }
}

/// A part of a wakeup, in the order of time.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    /// Until the waker has found the waiter in the kernel.
    Call,
    /// Until the waiter is on a run queue.
    Enqueue,
    /// Until it has the CPU.
    Runnable,
    /// Until its wait has returned.
    Return,
    /// All four.
    Whole,
}

/// Of the wakeups in one trial.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PartTimes {
    pub part: Part,
    pub p50_ns: f64,
    /// It needs a hundred wakeups.
    pub p99_ns: Option<f64>,
    pub mean_ns: f64,
}

/// A small table, such as the CPU time by kind of process. A row that it lacks is zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Breakdown {
    pub title: String,
    pub unit: Unit,
    pub rows: Vec<(String, f32)>,
}

impl Breakdown {
    pub fn new(title: &str, unit: Unit, rows: impl IntoIterator<Item = (String, f64)>) -> Self {
        let rows = rows.into_iter().map(|(name, amount)| (name, amount as f32)).collect();
        Self { title: title.into(), unit, rows }
    }

    /// With the largest row first.
    pub fn ranked(mut self) -> Self {
        self.rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        self
    }
}

/// Latencies in nanoseconds, in 16 buckets for each doubling.
#[derive(Clone, Debug)]
pub struct Histogram(hdrhistogram::Histogram<u64>);

/// The counts of consecutive buckets, from the one that starts at `from_ns`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buckets {
    from_ns: u64,
    counts: Vec<u32>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self(hdrhistogram::Histogram::new(1).expect("one digit is a valid precision"))
    }
}

impl Histogram {
    /// Over four hours. It bounds the memory that a file can claim.
    const LONGEST: u64 = 1 << 44;

    fn record(&mut self, nanoseconds: u64, count: u64) {
        self.0.record_n(nanoseconds.min(Self::LONGEST), count).expect("it grows as needed");
    }

    pub fn add(&mut self, buckets: &Buckets) {
        let mut start = buckets.from_ns.min(Self::LONGEST);
        for &count in &buckets.counts {
            if count > 0 {
                self.record(start, count.into());
            }
            start = self.0.next_non_equivalent(start).min(Self::LONGEST);
        }
    }

    pub fn merge(mut self, other: &Self) -> Self {
        for bucket in other.0.iter_recorded() {
            self.record(bucket.value_iterated_to(), bucket.count_at_value());
        }
        self
    }

    pub fn count(&self) -> u64 {
        self.0.len()
    }

    /// The middle of the bucket that holds this quantile.
    pub fn quantile(&self, quantile: f64) -> u64 {
        self.0.median_equivalent(self.0.value_at_quantile(quantile))
    }

    /// The bounds must be those of buckets, as powers of two and their halves are.
    pub fn count_within(&self, range: std::ops::Range<u64>) -> u64 {
        let within =
            self.0.iter_recorded().filter(|bucket| range.contains(&bucket.value_iterated_to()));
        within.map(|bucket| bucket.count_at_value()).sum()
    }
}

impl Buckets {
    pub fn of(latencies: &[f64]) -> Option<Self> {
        let mut histogram = Histogram::default();
        for &latency in latencies.iter() {
            histogram.record(latency as u64, 1);
        }
        let Histogram(all) = histogram;
        let from_ns = all.lowest_equivalent(all.min());
        let starts =
            std::iter::successors(Some(from_ns), |&start| Some(all.next_non_equivalent(start)));
        let counts =
            starts.take_while(|&start| start <= all.max()).map(|start| all.count_at(start) as u32);
        (!all.is_empty()).then(|| Self { from_ns, counts: counts.collect() })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn stored_buckets_keep_every_latency_to_within_4_percent(mut latencies in prop::collection::vec(30..4_000_000_000_u32, 1..50)) {
            latencies.sort_unstable();
            let exact: Vec<f64> = latencies.into_iter().map(f64::from).collect();
            let mut read = Histogram::default();
            read.add(&Buckets::of(&exact).unwrap());
            prop_assert_eq!([read.count(), read.count_within(0..1 << 32)], [exact.len() as u64; 2]);
            for (quantile, expected) in [(0.0, exact[0]), (1.0, exact[exact.len() - 1])] {
                prop_assert!((read.quantile(quantile) as f64 / expected - 1.0).abs() < 0.04);
            }
        }
    }
}
