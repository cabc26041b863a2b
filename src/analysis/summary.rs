//! A median and its interval for each metric of each case.

use itertools::Itertools;
use strum::VariantArray;

use super::causes::Side;
use super::{Caveats, Group};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::record::Run;
use crate::stats::{Estimate, Interval, Sorted, median, sequential};

/// Each interval is a 95% one. They describe; verdicts are for `compare`.
pub(super) const RISK: f64 = 0.05;

pub struct Figure {
    pub metric: Metric,
    pub median: Estimate,
    pub rounds: usize,
}

/// One case in one group.
pub struct Entry<'a> {
    pub case: &'a CaseId,
    pub group: usize,
    pub figures: Vec<Figure>,
}

impl Entry<'_> {
    pub fn figure(&self, metric: Metric) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.metric == metric)
    }
}

pub struct Summary<'a> {
    pub groups: Vec<Group<'a>>,
    pub entries: Vec<Entry<'a>>,
    pub caveats: Caveats<'a>,
}

impl<'a> Summary<'a> {
    pub fn sides(&self) -> impl Iterator<Item = Side<'_, 'a>> {
        self.entries.iter().map(|entry| Side { group: &self.groups[entry.group], case: entry.case })
    }
    pub fn of(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut caveats = Caveats::default();
        let groups = Group::alike(&caveats.admit(runs));
        let mut entries = Vec::new();
        for case in groups.iter().flat_map(Group::cases).unique() {
            let has_it = |group: &Group<'_>| {
                group.sources.iter().any(|source| !source.samples(case).is_empty())
            };
            for (index, group) in groups.iter().enumerate().filter(|(_, group)| has_it(group)) {
                let figures: Vec<_> = Metric::VARIANTS
                    .iter()
                    .filter_map(|&metric| Figure::of(group, case, metric))
                    .collect();
                entries.extend((!figures.is_empty()).then_some(Entry {
                    case,
                    group: index,
                    figures,
                }));
            }
        }
        caveats.inspect(&groups);
        caveats.count_rounds(
            entries
                .iter()
                .filter(|entry| entry.figures[0].median.interval.is_none())
                .map(|entry| entry.case),
        );
        Self { groups, entries, caveats }
    }
}

impl Figure {
    /// Of several runs, each is one sample. While they are too few for that, the
    /// interval spans those of the runs.
    pub fn of(group: &Group<'_>, case: &CaseId, metric: Metric) -> Option<Self> {
        let was_stopped = group.sources.iter().any(|source| source.run.header.until_settled);
        let risk =
            |rounds: usize| if was_stopped { sequential::risk_at(rounds, RISK) } else { RISK };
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
