//! What else one case's trials tell: its calls, its scheduling and its distribution.

use std::collections::BTreeMap;

use super::{Figure, Group};
use crate::model::case::CaseId;
use crate::model::details::{Amounts, Histogram, Part, PartTimes};
use crate::model::metric::{Kind, Metric, Unit};
use crate::record::{CaseDetails, Sample};
use crate::stats::Sorted;

/// One case in one group.
#[derive(Clone, Copy)]
pub struct Side<'g, 'a> {
    pub group: &'g Group<'a>,
    pub case: &'a CaseId,
}

impl<'a> Side<'_, 'a> {
    pub(super) fn has(self, metric: Metric) -> bool {
        self.group.sources.iter().any(|source| source.has(self.case, metric))
    }

    /// How many CPUs it has kept busy.
    pub fn busy_cpus(self) -> Option<f64> {
        let busy = |trial: &Sample| {
            Some(
                trial.metrics.get(Metric::CpuNsPerOp)? * trial.ops as f64 / trial.elapsed_ns as f64,
            )
        };
        Some(Sorted::new(self.timed().filter_map(busy))?.median())
    }

    pub(super) fn timed(self) -> impl Iterator<Item = &'a Sample> {
        self.group.sources.iter().flat_map(move |source| source.timed(self.case))
    }

    pub(super) fn details(self) -> impl Iterator<Item = &'a CaseDetails> {
        self.group.sources.iter().filter_map(move |source| source.trials.details.get(self.case))
    }

    /// A name that a trial lacks had nothing in it.
    fn medians(self, of: fn(&CaseDetails) -> &Vec<Amounts>) -> BTreeMap<&'a str, f64> {
        let trials: Vec<&Amounts> = self.details().flat_map(of).collect();
        let mut values = BTreeMap::<&str, Vec<f64>>::new();
        for (name, &amount) in trials.iter().copied().flatten() {
            values.entry(name).or_default().push(amount.into());
        }
        let is_usual = |(_, values): &(&str, Vec<f64>)| 2 * values.len() >= trials.len();
        let median = |(name, mut values): (&'a str, Vec<f64>)| {
            values.resize(trials.len(), 0.0);
            Some((name, Sorted::new(values)?.median()))
        };
        values.into_iter().filter(is_usual).filter_map(median).collect()
    }

    /// Per op, if they were counted.
    pub fn calls(self) -> Option<BTreeMap<&'a str, f64>> {
        let total = Figure::of(self.group, self.case, Metric::SyscallsPerOp)?.median.value;
        Some(self.medians(|details| &details.calls))
            .filter(|calls| !calls.is_empty() || total < 0.01)
    }

    /// Per op: the metrics of that kind, and the time in each idle state.
    pub fn scheduling(self) -> Vec<(String, Unit, f64)> {
        let metrics = Metric::BUILT_IN.iter().filter(|metric| metric.kind() == Kind::Scheduling);
        let figures = metrics.filter_map(|&metric| Figure::of(self.group, self.case, metric));
        let figures = figures.map(|figure| {
            (figure.metric.short_name().into(), figure.metric.unit(), figure.median.value)
        });
        let idle = self.medians(|details| &details.idle).into_iter();
        figures
            .chain(idle.map(|(state, time)| (format!("idle in {state}"), Unit::Nanoseconds, time)))
            .collect()
    }

    /// If its wakeups were traced: the medians of the trials' percentiles, and the mean of their means.
    pub fn part(self, part: Part) -> Option<PartTimes> {
        let trials = || {
            self.details()
                .flat_map(|details| &details.parts)
                .filter(move |times| times.part == part)
        };
        let means = Sorted::new(trials().map(|times| times.mean_ns))?;
        Some(PartTimes {
            part,
            p50_ns: Sorted::new(trials().map(|times| times.p50_ns))?.median(),
            p99_ns: Sorted::new(trials().filter_map(|times| times.p99_ns)).map(|all| all.median()),
            mean_ns: means.iter().sum::<f64>() / means.len() as f64,
        })
    }

    /// Those of all its trials.
    pub fn latencies(self) -> Option<Histogram> {
        let each = self.details().filter_map(|details| details.latencies.as_ref());
        Some(each.fold(Histogram::default(), Histogram::merge)).filter(|all| all.count() > 0)
    }
}
