//! One case on one side, and on all the sides that are set against each other.

use itertools::Itertools;

use super::{Contrast, Figure, Group, Grouping, Ledger};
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

    fn details(self) -> impl Iterator<Item = &'a CaseDetails> {
        self.group.sources.iter().filter_map(move |source| source.trials.details.get(self.case))
    }

    fn trials(self, topic: &Topic) -> Vec<&'a Entries> {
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

/// One side for a summary, and the base and the new side for a contrast.
pub struct Sides<'g, 'a> {
    pub all: Vec<Side<'g, 'a>>,
    pub contrast: Option<&'g Contrast<'a>>,
}

impl<'g, 'a> Sides<'g, 'a> {
    pub fn of(contrast: &'g Contrast<'a>, cases: [&'a CaseId; 2]) -> Self {
        Self { all: contrast.sides(cases).into(), contrast: Some(contrast) }
    }

    pub fn last(&self) -> Side<'g, 'a> {
        self.all[self.all.len() - 1]
    }

    pub fn topics(&self) -> Vec<&'a Topic> {
        let details = self.all.iter().flat_map(|side| side.details());
        details.flat_map(|details| details.ledgers.keys()).unique().collect()
    }

    /// There is none unless every side has it.
    pub fn ledger(&self, topic: &Topic) -> Option<Ledger<'a>> {
        let trials = self.all.iter().map(|side| (side.trials(topic), 1.0)).collect_vec();
        Ledger::new(&trials, Grouping::None, Some(0.0))
    }

    /// CPU time per op. Sampling slows a trial, so a profile gives only shares, and they are applied
    /// to the CPU time of the timed trials.
    pub fn profile(&self, grouping: Grouping) -> Option<Ledger<'a>> {
        let mut trials =
            self.all.iter().map(|side| (side.trials(&Topic::Stacks), 0.0)).collect_vec();
        trials[0].0.first()?;
        trials[0].1 = self.all[0].median(Metric::CpuNsPerOp)?;
        let mut error = None;
        if let Some(contrast) = self.contrast {
            // Paired rounds give the ratio far better than two medians do.
            let cases = [self.all[0].case, self.last().case];
            let log = contrast.lone_change(cases, Metric::CpuNsPerOp, Ledger::RISK)?.log()?;
            trials[1].1 = trials[0].1 * log.value.exp();
            error = log.interval.map(|interval| interval.high - log.value);
        }
        Ledger::new(&trials, grouping, error)
    }
}
