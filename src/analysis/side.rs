//! One case on one side.

use itertools::Itertools;

use super::{Figure, Group};
use crate::model::case::CaseId;
use crate::model::details::{Entries, Histogram, Topic};
use crate::model::metric::Metric;
use crate::record::{CaseDetails, Sample};
use crate::stats::Sorted;

#[derive(Clone, Copy)]
pub struct Side<'g, 'a> {
    pub group: &'g Group<'a>,
    pub case: &'a CaseId,
}

impl<'a> Side<'_, 'a> {
    pub(super) fn has(self, metric: Metric) -> bool {
        self.group.sources.iter().any(|source| source.has(self.case, metric))
    }

    pub fn median(self, metric: Metric) -> Option<f64> {
        Some(Figure::of(self.group, self.case, metric)?.median.value)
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

    pub(super) fn trials(self, topic: &Topic) -> Vec<&'a Entries> {
        static NONE: Entries = Vec::new();
        let trials = self.details().filter_map(|details| details.ledgers.get(topic));
        let trials = trials.flatten().collect_vec();
        let makes_no_call = || self.median(Metric::SyscallsPerOp).is_some_and(|calls| calls < 0.01);
        if trials.is_empty() && *topic == Topic::SystemCalls && makes_no_call() {
            return vec![&NONE; 2];
        }
        trials
    }

    /// Those of all its trials.
    pub fn latencies(self) -> Option<Histogram> {
        let each = self.details().filter_map(|details| details.latencies.as_ref());
        Some(each.fold(Histogram::default(), Histogram::merge)).filter(|all| all.count() > 0)
    }
}
