//! Any number of latencies in a fixed amount of memory, each to three digits.

use hdrhistogram::Histogram;

use super::own_time::Micros;

const MAX_LISTED: u64 = 1 << 14;

pub struct Tally {
    histogram: Histogram<u64>,
    sum: Micros,
    longest: Micros,
}

impl Default for Tally {
    fn default() -> Self {
        Self { histogram: Histogram::new(3).expect("it is a valid precision"), sum: 0, longest: 0 }
    }
}

impl Tally {
    pub fn add(&mut self, latency: Micros) {
        self.histogram.record(latency).expect("it grows as needed");
        self.sum += latency;
        self.longest = self.longest.max(latency);
    }

    pub fn mean_ns(&self) -> f64 {
        1e3 * self.sum as f64 / self.histogram.len() as f64
    }

    /// All of them or those at even ranks, and in either case the longest.
    pub fn sorted_ns(&self) -> Vec<f64> {
        let all = self.histogram.len();
        let mut sorted = Vec::new();
        let mut rank = 0;
        for bucket in self.histogram.iter_recorded() {
            rank += bucket.count_at_value();
            let latency = bucket.value_iterated_to().min(self.longest);
            sorted.resize((rank * all.min(MAX_LISTED) / all) as usize, 1e3 * latency as f64);
        }
        sorted
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::outcome::percentile;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..crate::seeded() })]
        #[test]
        fn the_percentiles_are_those_of_all_the_latencies(seed: u64, count in 1000..100_000_usize) {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut tally = Tally::default();
            let mut all = Vec::new();
            for _ in 0..count {
                let latency = (20.0 / (1.0 - random.f64()).sqrt()) as Micros;
                tally.add(latency);
                all.push(1e3 * latency as f64);
            }
            all.sort_by(f64::total_cmp);
            let sorted = tally.sorted_ns();
            prop_assert!(sorted.len() as u64 <= MAX_LISTED);
            prop_assert_eq!(sorted.last(), all.last());
            for one_in in [2, 100, 1000] {
                let ratio = percentile(&sorted, one_in) / percentile(&all, one_in);
                prop_assert!((0.95..1.05).contains(&ratio), "{one_in}: {ratio}");
            }
        }
    }
}
