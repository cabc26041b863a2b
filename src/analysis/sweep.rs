//! Where along a sweep a change gains most, and where it reverses.

use super::Importance;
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
    let headlines =
        contrast.changes.iter().filter(|change| change.importance == Importance::Headline);
    for scenario in group_by(headlines, |change| change.case.scenario()) {
        let grid = contrast.grid(scenario.iter().map(|change| change.case));
        let Some(axis) = grid.sweep else { continue };
        for mut points in group_by(scenario, |change| (grid.line(change.case), change.metric)) {
            points.retain(|change| grid.experiment.number(change.case, axis).is_some());
            points.sort_by_key(|change| grid.experiment.number(change.case, axis));
            let size = |index: &usize| {
                points[*index].percent().map_or(f64::MAX, |percent| percent.value.abs())
            };
            let with = |verdict| {
                (0..points.len())
                    .filter(|&index| points[index].verdict() == verdict)
                    .collect::<Vec<_>>()
            };
            let greatest = |indices: &[usize]| {
                indices.iter().copied().max_by(|a, b| size(a).total_cmp(&size(b)))
            };
            let peak = greatest(&with(Verdict::Better));
            let losses = with(Verdict::Worse);
            let loss = match peak {
                Some(peak) => losses.iter().find(|&&index| index > peak).or(losses.last()).copied(),
                None => greatest(&losses),
            };
            if points.len() > 1 && peak.or(loss).is_some() {
                let [peak_gain, loss] = [peak, loss].map(|index| index.map(|index| points[index]));
                turns.push(Turn { axis, line: grid.line(points[0].case), peak_gain, loss });
            }
        }
    }
    turns
}
