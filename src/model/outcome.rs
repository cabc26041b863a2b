//! What comes of a trial. These types are part of the protocol and of the file format.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use platform::Error;
use platform::cpu::CpuSet;
use platform::machine::Machine;
use serde::{Deserialize, Serialize};

use crate::model::details::{Buckets, Details};
use crate::model::fault::{Check, Fault, FaultKind};
use crate::model::metric::Metric;
use crate::model::preparation::Preparation;
use crate::model::values::Metrics;

/// A time shorter than this many steps of the clock is mostly rounding.
pub const MIN_CLOCK_STEPS: u32 = 4;

/// The value that one in so many lie above. There must be at least one value.
pub fn percentile(sorted: &[f64], one_in: usize) -> f64 {
    sorted[sorted.len() - sorted.len() / one_in - 1]
}

/// The remedy for a trial that would have had to last this long. It has few forms, so that the
/// trials of a case agree on one.
pub fn longer_trial(needed: Duration) -> String {
    let choices = [200, 2_000, 20_000, 120_000, 600_000].map(Duration::from_millis);
    match choices.into_iter().find(|&choice| choice >= needed.mul_f64(1.2)) {
        Some(choice) => {
            format!("a longer --trial-time, such as {}", humantime::format_duration(choice))
        }
        None => "a case with more ops a second".into(),
    }
}

/// Why such a time is not given.
pub fn coarse_clock(step: Duration) -> String {
    let step = humantime::format_duration(step);
    format!("the clock moves in steps of {step}, which is too coarse; try: another clock source")
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Box<Measurement>),
    /// The case cannot run here.
    Skipped(String),
    /// Something outside interfered with this trial.
    Spoiled(String),
    /// The run cannot go on. `output` may name hosts, so it is shown and not stored.
    Failed {
        reason: String,
        output: String,
        #[serde(default)]
        kind: FaultKind,
        /// Whether what was asked for is to blame, and not the side.
        #[serde(default)]
        is_refusal: bool,
    },
}

impl Outcome {
    pub fn failed(reason: impl Display) -> Self {
        Self::crashed(reason.to_string(), String::new())
    }

    pub fn crashed(reason: String, output: String) -> Self {
        Self::Failed { reason, output, kind: FaultKind::Crash, is_refusal: false }
    }

    /// With the record of the turn that it came in.
    pub fn on(mut self, machine: &Machine) -> Self {
        if let Self::Measured(measured) = &mut self {
            measured.machine.get_or_insert_with(|| machine.clone());
        }
        self
    }

    pub fn refused(reason: impl Display, output: String) -> Self {
        Self::Failed {
            reason: reason.to_string(),
            output,
            kind: FaultKind::Crash,
            is_refusal: true,
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        match error {
            Error::Unavailable(reason) => Self::Skipped(reason),
            Error::Disturbed(reason) => Self::Spoiled(reason),
            Error::Misused(reason) => Self::refused(reason, String::new()),
            other => Self::failed(other),
        }
    }
}

/// What else happened on the run's CPUs during a trial's whole process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub span_ns: u64,
    pub steal_ns: Option<u64>,
    /// Busy time less our own. The first is in whole clock ticks, so one
    /// trial's figure may be negative; the errors cancel over a run.
    pub foreign_ns: Option<i64>,
}

/// The times when one worker finished no op for several milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pauses {
    pub count: u64,
    pub total_ns: u64,
    pub longest_ns: u64,
}

platform::plain!(Pauses { count, total_ns, longest_ns });

impl Pauses {
    pub fn one(nanoseconds: u64) -> Self {
        Self { count: 1, total_ns: nanoseconds, longest_ns: nanoseconds }
    }

    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.longest_ns = self.longest_ns.max(more.longest_ns);
    }
}

/// Where a profiler's samples count: in these threads, between two readings of the monotonic clock.
#[derive(Debug, Serialize, Deserialize)]
pub struct TimedPart {
    pub span_ns: [u64; 2],
    pub threads: Vec<u32>,
    /// Also those whose costs are left out, such as a waker. Only the trial's own tracer needs them.
    #[serde(skip)]
    pub all_threads: Vec<u32>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    pub ops: u64,
    /// Where ops straddle the ends of the timed part, their number with those parts that lie within.
    #[serde(skip)]
    pub exact_ops: Option<f64>,
    pub warm_up_ops: u64,
    pub elapsed_ns: u64,
    /// The time that the workers spent outside the timed part, most of it in the warm-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub untimed_ns: Option<u64>,
    /// Those of the timed part, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pauses: Option<Pauses>,
    /// The CPUs that the workers were confined to.
    pub cpus: CpuSet,
    /// The first release does not tell.
    pub workers: Option<usize>,
    pub metrics: Metrics,
    /// The reason for each metric that should be here and is not.
    pub absent: BTreeMap<String, String>,
    pub load: Load,
    /// The CPU time of a trial that took turns, with all its descendants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process_cpu_ns: Option<u64>,
    #[serde(default)]
    pub details: Details,
    /// From a profiled trial to its launcher, and no further.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timed_part: Option<TimedPart>,
    /// What each knob of the request read back as. A release without knobs gives none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub knobs: Vec<String>,
    /// The record under those knobs, if the request asked for it. Otherwise that of its turn, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<Machine>,
    /// The answer to a request for that. A release without workloads makes a trial instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preparation: Option<Preparation>,
    /// The answer to a request for them: the lower half of each function's address, and its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub symbols: Vec<(u32, String)>,
    /// What a reader of the run should know, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// What a program has printed beside each of its numbers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, String>,
    /// What was checked beside the measuring, and what that has found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<Check>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<Fault>,
}

impl Measurement {
    pub fn set(&mut self, metric: Metric, value: f64) {
        self.metrics.set(metric, value);
        self.absent.remove(metric.name());
    }

    pub fn set_absent(&mut self, metric: Metric, reason: impl Display) {
        self.absent.insert(metric.to_string(), reason.to_string());
    }

    pub fn set_per_op(&mut self, metric: Metric, total: u64) {
        self.set(metric, total as f64 / self.op_count());
    }

    /// What a total is divided by.
    pub fn op_count(&self) -> f64 {
        self.exact_ops.unwrap_or(self.ops as f64)
    }

    pub fn set_per_op_or_absent(&mut self, metric: Metric, total: Result<u64, &str>) {
        match total {
            Ok(total) => self.set_per_op(metric, total),
            Err(reason) => self.set_absent(metric, reason),
        }
    }

    /// Sets those percentiles that the latencies and the clock suffice for.
    /// Each comes with the number of ops of which one lies above it.
    pub fn set_percentiles(
        &mut self,
        percentiles: &[(Metric, usize)],
        sorted: &[f64],
        clock_step: Duration,
    ) {
        for &(metric, one_in) in percentiles {
            if sorted.len() >= one_in {
                self.set_latency(metric, percentile(sorted, one_in), clock_step);
                continue;
            }
            let growth = one_in as f64 / sorted.len().max(1) as f64;
            let remedy = longer_trial(Duration::from_nanos(self.elapsed_ns).mul_f64(growth));
            self.set_absent(
                metric,
                format!("it needs {one_in} latencies in a trial; try: {remedy}"),
            );
        }
    }

    /// The percentiles, the maximum and the histogram.
    pub fn set_distribution(&mut self, sorted: &[f64], clock_step: Duration) {
        let percentiles =
            [(Metric::LatencyP50Ns, 2), (Metric::LatencyP99Ns, 100), (Metric::LatencyP999Ns, 1000)];
        self.set_percentiles(&percentiles, sorted, clock_step);
        if let Some(&longest) = sorted.last() {
            self.set_latency(Metric::LatencyMaxNs, longest, clock_step);
        }
        if self.metrics.get(Metric::LatencyP50Ns).is_some() {
            self.details.histogram = Buckets::of(sorted);
        }
    }

    pub fn set_latency(&mut self, metric: Metric, nanoseconds: f64, clock_step: Duration) {
        if nanoseconds >= (MIN_CLOCK_STEPS * clock_step).as_nanos().max(1) as f64 {
            self.set(metric, nanoseconds);
        } else {
            self.set_absent(metric, coarse_clock(clock_step));
        }
    }

    /// Jain's index: 1 if all got the same, 1/n if one got everything.
    pub fn set_fairness(&mut self, ops: impl Iterator<Item = u64>) {
        let ops: Vec<f64> = ops.map(|ops| ops as f64).collect();
        let squares: f64 = ops.iter().map(|ops| ops * ops).sum();
        self.set(Metric::Fairness, ops.iter().sum::<f64>().powi(2) / (ops.len() as f64 * squares));
    }

    /// Takes these metrics away again.
    pub fn withhold(&mut self, is_meant: impl Fn(Metric) -> bool, reason: &str) {
        for (metric, _) in self.metrics.clone().iter().filter(|&(metric, _)| is_meant(metric)) {
            self.set_absent(metric, reason);
        }
        self.metrics.retain(|metric| !is_meant(metric));
    }

    /// Takes one metric from another measurement, or the reason for its absence.
    pub fn adopt(&mut self, metric: Metric, other: &Self) {
        if let Some(value) = other.metrics.get(metric) {
            self.set(metric, value);
        } else if let Some(reason) = other.absent.get(metric.name()) {
            self.set_absent(metric, reason);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank_and_need_enough_samples() {
        let mut measured = Measurement::default();
        measured.set_distribution(&(1..=200).map(f64::from).collect::<Vec<_>>(), Duration::ZERO);
        measured.metrics.retain(|metric| metric != Metric::LatencyMaxNs);
        let found: Vec<_> = measured.metrics.iter().collect();
        assert_eq!(found, [(Metric::LatencyP50Ns, 100.0), (Metric::LatencyP99Ns, 198.0)]);
        assert!(measured.absent.contains_key("latency_p999_ns"));
    }

    #[test]
    fn a_coarse_clock_gives_only_the_latencies_that_span_several_steps() {
        let mut measured = Measurement::default();
        let latencies = [vec![0.0; 1950], vec![2e7; 50]].concat();
        measured.set_distribution(&latencies, Duration::from_millis(4));
        measured.metrics.retain(|metric| metric != Metric::LatencyMaxNs);
        let found: Vec<_> = measured.metrics.iter().collect();
        assert_eq!(found, [(Metric::LatencyP99Ns, 2e7), (Metric::LatencyP999Ns, 2e7)]);
        assert!(measured.absent["latency_p50_ns"].contains("steps of 4ms"));
    }

    #[test]
    fn fairness_falls_to_one_over_n() {
        for (ops, expected) in [([5, 5, 5, 5], 1.0), ([9, 0, 0, 0], 0.25)] {
            let mut measured = Measurement::default();
            measured.set_fairness(ops.into_iter());
            assert_eq!(measured.metrics.get(Metric::Fairness), Some(expected));
        }
    }

    #[test]
    fn the_trial_time_that_is_advised_would_suffice() {
        let advice = |milliseconds: u64, latencies: usize| {
            let mut measured =
                Measurement { elapsed_ns: milliseconds * 1_000_000, ..Measurement::default() };
            measured.set_distribution(&vec![1000.0; latencies], Duration::ZERO);
            measured.absent["latency_p999_ns"].clone()
        };
        assert!(advice(5, 100).ends_with("such as 200ms"));
        assert!(advice(500, 400).ends_with("such as 2s"));
        assert!(advice(500, 50).ends_with("such as 20s"));
        assert!(advice(60_000, 2).ends_with("more ops a second"));
    }
}
