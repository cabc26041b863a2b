//! The median of one metric of one case, and its interval.

use super::Group;
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::stats::{Estimate, Interval, Sorted, median, risk_of_one_look};

/// Each interval is a 95% one. They describe; verdicts are for `compare`.
pub(super) const RISK: f64 = 0.05;

pub struct Figure {
    pub metric: Metric,
    pub median: Estimate,
    pub rounds: usize,
}

impl Figure {
    /// Of several runs, each is one sample. While they are too few for that, the
    /// interval spans those of the runs.
    pub fn of(group: &Group<'_>, case: &CaseId, metric: Metric) -> Option<Self> {
        let was_stopped = group.sources.iter().any(|source| source.run.header.until_settled);
        let risk = |rounds: usize| if was_stopped { risk_of_one_look(RISK, rounds) } else { RISK };
        let runs: Vec<Sorted> =
            group.sources.iter().filter_map(|source| source.sorted(case, metric)).collect();
        let mut median = median::estimate(&Sorted::new(runs.iter().map(Sorted::median))?, RISK);
        if median.interval.is_none() {
            let span = |a: Interval, b: Interval| Interval {
                low: a.low.min(b.low),
                high: a.high.max(b.high),
            };
            let own: Option<Vec<Interval>> =
                runs.iter().map(|run| median::estimate(run, risk(run.len())).interval).collect();
            median.interval = own.and_then(|own| own.into_iter().reduce(span));
        }
        Some(Self { metric, median, rounds: runs.iter().map(|run| run.len()).sum() })
    }
}
