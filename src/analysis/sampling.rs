//! What one sample is, and how trials are pooled into it.

use super::Side;
use super::{stalls, view};
use crate::model::group_by;
use crate::model::metric::{Better, Metric};
use crate::model::request::TrialKind;
use crate::stats::Sorted;

/// For a total, consecutive trials are added up into this many samples at the most. A rare stall
/// then counts with its share of the time, and not with the share of trials that it hit.
const BATCHES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampling {
    PairedRounds,
    Rounds,
    Runs,
    Boots,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Statistic {
    /// Outliers do not count.
    #[default]
    Typical,
    /// Everything counts.
    Total,
}

/// A round of one of a side's runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    run: usize,
    round: u32,
}

/// The value of one trial, or of several together.
#[derive(Clone, Copy)]
pub struct Reading {
    pub key: Key,
    pub value: f64,
    pub ops: f64,
    boot: Option<platform::machine::Fingerprint>,
}

/// Those of the trials of one length on each side, in the order of time.
pub fn readings(
    sides: [Side<'_, '_>; 2],
    kind: TrialKind,
    metric: Metric,
    statistic: Statistic,
) -> [Vec<Reading>; 2] {
    let mut both = [Vec::new(), Vec::new()];
    for (index, side) in sides.iter().enumerate() {
        let mut usual_warm_up = None;
        if statistic == Statistic::Total {
            usual_warm_up = stalls::usual_warm_up(sides, index, kind, metric);
        }
        for (run, source) in side.group.sources.iter().enumerate() {
            for (trial, mut value) in source.trials_with(side.case, metric, kind) {
                let lost_ns = stalls::lost_in_warm_up(trial, usual_warm_up);
                let stretch = 1.0 + lost_ns / trial.elapsed_ns.max(1) as f64;
                value *= if is_rate(metric) { stretch.recip() } else { stretch };
                let key = Key { run, round: trial.round };
                let boot = source.machine().boot_id;
                both[index].push(Reading { key, value, ops: trial.ops.max(1) as f64, boot });
            }
        }
    }
    both
}

pub fn is_rate(metric: Metric) -> bool {
    metric.better() == Some(Better::Higher)
}

impl Statistic {
    /// What some trials come to. A total is all their time over all their ops, or the inverse of that.
    fn of(self, trials: &[Reading], metric: Metric) -> Option<f64> {
        if self == Self::Typical {
            return Some(Sorted::new(trials.iter().map(|one| one.value))?.median());
        }
        let as_cost = |value: f64| if is_rate(metric) { value.recip() } else { value };
        let time: f64 = trials.iter().map(|one| as_cost(one.value) * one.ops).sum();
        Some(as_cost(time / trials.iter().map(|one| one.ops).sum::<f64>()))
    }

    /// What a report shows for a side's samples: their median, or their geometric mean.
    pub fn figure(self, samples: &[Reading], metric: Metric) -> Option<f64> {
        let values = Sorted::new(samples.iter().map(|one| one.value))?;
        if self == Self::Typical || values[0] == 0.0 {
            return Some(values.median());
        }
        let logs: f64 = values.iter().map(|&value| view::log(metric, value)).sum();
        Some((logs / values.len() as f64).exp())
    }
}

impl Sampling {
    pub fn noun(self) -> &'static str {
        match self {
            Self::PairedRounds | Self::Rounds => "rounds",
            Self::Runs => "runs",
            Self::Boots => "boots",
        }
    }

    /// From one side's trials to its samples.
    pub fn pool(self, trials: Vec<Reading>, metric: Metric, statistic: Statistic) -> Vec<Reading> {
        let count = trials.len();
        let groups = match self {
            Self::Runs => group_by(trials, |one| one.key.run),
            Self::Boots => group_by(trials, |one| one.boot),
            _ if statistic == Statistic::Typical => return trials,
            _ => (0..BATCHES)
                .map(|batch| trials[batch * count / BATCHES..(batch + 1) * count / BATCHES].into())
                .collect(),
        };
        let mut samples = Vec::new();
        for group in groups.iter().filter(|group| !group.is_empty()) {
            let key = Key { round: 0, ..group[0].key };
            samples.extend(statistic.of(group, metric).map(|value| Reading {
                key,
                value,
                ..group[0]
            }));
        }
        samples
    }
}
