//! The time that a side lost in stalls. It describes a total, and decides nothing.

use super::Side;
use super::sampling::is_rate;
use super::{Change, Contrast};
use crate::model::metric::{Kind, Metric};
use crate::model::outcome::Pauses;
use crate::model::request::TrialKind;
use crate::record::Sample;
use crate::stats::Sorted;

/// A shorter loss is an interrupt, and no stall.
const MIN_STALL_NS: f64 = 1e6;
/// A short trial has stalled if its ops took this many times as long as usual, and so has a warm-up.
const SLOW_TRIAL: f64 = 2.0;
const SLOW_WARM_UP: f64 = 4.0;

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

/// Those of each side, if a row's views differ and there were any.
pub fn of<'a>(contrast: &Contrast<'a>, row: &Change<'a>) -> Option<[Pauses; 2]> {
    let [_, view] = row.decision.disagreement.filter(|_| row.metric.adds_up())?;
    let (sides, metric) = (contrast.sides(row.cases()), row.metric);
    let mut both = [Pauses::default(); 2];
    for (index, side) in sides.iter().enumerate() {
        let warm_up = usual_warm_up(sides, index, view.trials, metric);
        let mut trials = Vec::new();
        for source in &side.group.sources {
            trials.extend(source.trials_with(side.case, metric, view.trials));
        }
        let Some(values) = Sorted::new(trials.iter().map(|&(_, value)| value)) else { continue };
        for (trial, value) in trials {
            let slowdown =
                if is_rate(metric) { values.median() / value } else { value / values.median() };
            let mut lost = [lost_in_warm_up(trial, warm_up), 0.0];
            if view.trials != TrialKind::Timing {
                both[index].add(trial.pauses.as_deref().copied().unwrap_or_default());
            } else if slowdown >= SLOW_TRIAL {
                lost[1] = trial.elapsed_ns as f64 * (1.0 - 1.0 / slowdown);
            }
            for lost_ns in lost.into_iter().filter(|&lost_ns| lost_ns >= MIN_STALL_NS) {
                both[index].add(Pauses::one(lost_ns as u64));
            }
        }
    }
    both.iter().any(|side| side.count > 0).then_some(both)
}
