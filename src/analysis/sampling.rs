//! What one sample is.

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

    pub(super) fn samples(self, group: &Group<'_>, case: &CaseId, metric: Metric) -> Vec<f64> {
        let sources = group.sources.iter();
        let median = |source: &Source<'_>| Some(source.sorted(case, metric)?.median());
        match self {
            Self::PairedRounds | Self::Rounds => {
                sources.flat_map(|source| source.values(case, metric)).collect()
            }
            Self::Runs => sources.filter_map(median).collect(),
            Self::Boots => {
                let boots = group_by(sources, |source| source.machine().boot_id).into_iter();
                boots
                    .filter_map(|boot| {
                        Some(Sorted::new(boot.into_iter().filter_map(median))?.median())
                    })
                    .collect()
            }
        }
    }
}
