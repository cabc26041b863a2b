//! What one sample is.

use super::source::Length;
use super::{Group, Source};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::stats::Sorted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampling {
    PairedRounds,
    Rounds,
    Runs,
    Boots,
}

impl Sampling {
    pub fn noun(self) -> &'static str {
        match self {
            Self::PairedRounds | Self::Rounds => "rounds",
            Self::Runs => "runs",
            Self::Boots => "boots",
        }
    }

    pub(super) fn samples(
        self,
        group: &Group<'_>,
        length: Length,
        case: &CaseId,
        metric: Metric,
    ) -> Vec<f64> {
        let values = |source: Source<'_>| -> Vec<f64> {
            source.by_round_of(length, case, metric).map(|(_, value)| value).collect()
        };
        match self {
            Self::PairedRounds | Self::Rounds => {
                group.sources.iter().copied().flat_map(values).collect()
            }
            Self::Runs | Self::Boots => {
                self.of_runs(group, |source| Some(Sorted::new(values(source))?.median()))
            }
        }
    }

    /// One figure for each run, or the median of those of each boot.
    pub(super) fn of_runs(
        self,
        group: &Group<'_>,
        figure: impl Fn(Source<'_>) -> Option<f64>,
    ) -> Vec<f64> {
        let sources = group.sources.iter().copied();
        if self != Self::Boots {
            return sources.filter_map(figure).collect();
        }
        let mut samples = Vec::new();
        for boot in group_by(sources, |source| source.machine().boot_id) {
            if let Some(runs) = Sorted::new(boot.into_iter().filter_map(&figure)) {
                samples.push(runs.median());
            }
        }
        samples
    }
}
