//! For how long a case was looked at. What is rarer than that, or begins later, was not seen.

use std::time::Duration;

use itertools::Itertools;

use super::Side;
use crate::model::MIN_WATCH;
use crate::model::request::{Rung, TrialKind};
use crate::stats::Sorted;

/// That of the side which has had less.
#[derive(Clone, Copy)]
pub struct Watch {
    pub time: Duration,
    /// The usual length of the longest kind of trial.
    pub longest_trial: Duration,
    /// How many of the usual length there were, with those of a turn as one.
    pub trials: usize,
    /// Whether good news may be told.
    pub is_enough: bool,
}

/// What a trial of this kind, or one of its turns, usually took, if both sides have had one.
pub fn length(sides: [Side<'_, '_>; 2], kind: TrialKind) -> Option<Duration> {
    let usual = |side: Side<'_, '_>| {
        let trials = side.timed().filter(|trial| trial.kind == kind);
        Some(
            Sorted::new(trials.map(|trial| trial.turn_ns.unwrap_or(trial.elapsed_ns) as f64))?
                .median(),
        )
    };
    Some(Duration::from_nanos(usual(sides[0])?.min(usual(sides[1])?) as u64))
}

impl Watch {
    pub fn of(sides: [Side<'_, '_>; 2]) -> Self {
        let [base, new] = sides.map(|side| side.timed().map(|trial| trial.elapsed_ns as f64).sum());
        let time = Duration::from_nanos(f64::min(base, new) as u64);
        let kinds = sides[0].timed().map(|trial| trial.kind).unique();
        let longest_trial = kinds.filter_map(|kind| length(sides, kind)).max().unwrap_or_default();
        let has_whole_ops = sides[1].group.experiment(sides[1].case).has_whole_ops();
        // A trial may end a little before its time.
        let has_long_trials = longest_trial >= Rung::LOWEST.length().mul_f64(0.8);
        // Only counts are judged under emulation, and its times say nothing.
        let is_enough = sides.iter().any(|side| side.group.is_emulated())
            || (time >= MIN_WATCH && (has_long_trials || has_whole_ops));
        let [base, new] = sides.map(|side| {
            let usual = side.timed().filter(|trial| !trial.kind.is_long());
            usual.dedup_by(|a, b| a.shares_a_turn_with(b)).count()
        });
        Self { time, longest_trial, trials: base.min(new), is_enough }
    }
}
