//! The time that a side lost in stalls. It describes a total, and decides nothing.

use super::sampling::{MIN_STALL_NS, is_rate, lost_in_warm_up, usual_warm_up};
use super::{Change, Contrast};
use crate::model::outcome::Pauses;
use crate::model::request::TrialKind;
use crate::stats::Sorted;

/// A short trial has stalled if its ops took this many times as long as usual.
const SLOW_TRIAL: f64 = 2.0;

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
