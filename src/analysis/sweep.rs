//! Where along a sweep a change gains most, and where it reverses.

use super::{Change, Contrast, Verdict};
use crate::model::group_by;

pub struct Turn<'c, 'a> {
    pub axis: &'a str,
    /// What tells this sweep from the others of its scenario.
    pub line: Vec<(&'a str, &'a str)>,
    pub peak_gain: Option<&'c Change<'a>>,
    /// The first loss after the peak, or else the last before it. Without a gain, the greatest loss.
    pub loss: Option<&'c Change<'a>>,
}

/// One for each sweep in which something changed.
pub fn turns<'c, 'a>(contrast: &'c Contrast<'a>) -> Vec<Turn<'c, 'a>> {
    let mut turns = Vec::new();
    for scenario in group_by(contrast.headlines(), |change| change.case.scenario()) {
        let grid = contrast.grid(scenario.iter().map(|change| change.case));
        let Some(axis) = grid.sweep else { continue };
        let position = |change: &Change<'_>| grid.experiment.number(change.case, axis);
        for mut points in group_by(scenario, |change| (grid.line(change.case), change.metric)) {
            points.retain(|change| position(change).is_some());
            points.sort_by_key(|change| position(change));
            let with = |verdict| points.iter().copied().filter(move |one| one.verdict() == verdict);
            let greatest = |verdict| with(verdict).max_by(|a, b| a.size().total_cmp(&b.size()));
            let peak_gain = greatest(Verdict::Better);
            let loss = match peak_gain {
                Some(peak) => with(Verdict::Worse)
                    .find(|loss| position(loss) > position(peak))
                    .or(with(Verdict::Worse).next_back()),
                None => greatest(Verdict::Worse),
            };
            if points.len() > 1 && peak_gain.or(loss).is_some() {
                turns.push(Turn { axis, line: grid.line(points[0].case), peak_gain, loss });
            }
        }
    }
    turns
}
