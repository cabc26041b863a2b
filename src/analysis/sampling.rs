//! What one sample is, and how trials are pooled into it.

use super::{Side, Statistic, view};
use crate::model::group_by;
use crate::model::metric::{Better, Kind, Metric};
use crate::model::request::TrialKind;
use crate::record::Sample;
use crate::stats::Sorted;

/// For a total, consecutive trials are added up into this many samples at the most. A rare stall
/// then counts with its share of the time, and not with the share of trials that it hit.
const BATCHES: usize = 20;
/// A shorter loss is an interrupt, and no stall.
pub const MIN_STALL_NS: f64 = 1e6;
/// A warm-up has stalled if it took this many times as long as usual.
const SLOW_WARM_UP: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampling {
    PairedRounds,
    Rounds,
    Runs,
    Boots,
}

/// A round or a turn of one of a side's runs.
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

/// In nanoseconds, for a metric to which a stall there adds.
pub fn usual_warm_up(
    sides: [Side<'_, '_>; 2],
    own: usize,
    kind: TrialKind,
    metric: Metric,
) -> Option<f64> {
    if metric.kind() != Kind::Speed {
        return None;
    }
    let usual = |side: Side<'_, '_>| {
        let trials = side.timed().filter(|trial| trial.kind == kind);
        Some(Sorted::new(trials.filter_map(|trial| Some(trial.untimed_ns? as f64)))?.median())
    };
    let both = [usual(sides[0])?, usual(sides[1])?];
    // One side may stall in every warm-up. Different cases have warm-ups of their own, though.
    Some(if sides[0].case == sides[1].case { both[0].min(both[1]) } else { both[own] })
}

pub fn lost_in_warm_up(trial: &Sample, usual_ns: Option<f64>) -> f64 {
    let (Some(usual), Some(taken)) = (usual_ns, trial.untimed_ns) else { return 0.0 };
    let lost = taken as f64 - usual;
    if taken as f64 >= SLOW_WARM_UP * usual && lost >= MIN_STALL_NS { lost } else { 0.0 }
}

/// Those of the trials of one length on each side, in the order of time. A turn gives only one.
pub fn readings(
    sides: [Side<'_, '_>; 2],
    kind: TrialKind,
    metric: Metric,
    statistic: Statistic,
) -> [Vec<Reading>; 2] {
    let mut both = [Vec::new(), Vec::new()];
    for (index, side) in sides.iter().enumerate() {
        let mut warm_up = None;
        if statistic == Statistic::Total {
            warm_up = usual_warm_up(sides, index, kind, metric);
        }
        for (run, source) in side.group.sources.iter().enumerate() {
            for (trial, mut value) in source.trials_with(side.case, metric, kind) {
                let lost_ns = lost_in_warm_up(trial, warm_up);
                let stretch = 1.0 + lost_ns / trial.elapsed_ns.max(1) as f64;
                value *= if is_rate(metric) { stretch.recip() } else { stretch };
                let key = Key { run, round: trial.turn.unwrap_or(trial.round) };
                let boot = source.machine().boot_id;
                both[index].push(Reading { key, value, ops: trial.ops.max(1) as f64, boot });
            }
        }
    }
    both.map(|side| {
        let turns = side.chunk_by(|a, b| a.key == b.key);
        turns.filter_map(|turn| statistic.pool(turn, metric)).collect()
    })
}

pub fn is_rate(metric: Metric) -> bool {
    metric.better() == Some(Better::Higher)
}

impl Statistic {
    /// What some trials come to. A total is all their time over all their ops, or the inverse of that.
    fn pool(self, trials: &[Reading], metric: Metric) -> Option<Reading> {
        if trials.len() < 2 {
            return trials.first().copied();
        }
        if self == Self::Typical {
            let value = Sorted::new(trials.iter().map(|one| one.value))?.median();
            return Some(Reading { value, ..trials[0] });
        }
        let as_cost = |value: f64| if is_rate(metric) { value.recip() } else { value };
        let time: f64 = trials.iter().map(|one| as_cost(one.value) * one.ops).sum();
        let value = as_cost(time / trials.iter().map(|one| one.ops).sum::<f64>());
        Some(Reading { value, ..trials[0] })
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
        let samples = groups.iter().filter_map(|group| statistic.pool(group, metric));
        samples.map(|one| Reading { key: Key { round: 0, ..one.key }, ..one }).collect()
    }
}
