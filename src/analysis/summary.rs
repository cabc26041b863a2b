//! The figures of every case in some runs.

use itertools::Itertools;

use super::{Caveats, Figure, Group};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::record::Run;

/// The fewest that give a median its 95% interval.
const MIN_ROUNDS: usize = 6;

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
    pub fn of_scenario(&self, scenario: &str) -> Vec<&Entry<'a>> {
        self.entries.iter().filter(|entry| entry.case.scenario() == scenario).collect()
    }

    pub fn of(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut caveats = Caveats::default();
        let groups = Group::alike(&caveats.admit(runs));
        Self::of_groups(groups, caveats)
    }

    /// Without pooling, and in the order of time.
    pub fn of_each(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut caveats = Caveats::default();
        let mut groups = Vec::new();
        for Group { name, sources } in Group::alike(&caveats.admit(runs)) {
            groups.extend(
                sources
                    .into_iter()
                    .map(|source| Group { name: name.clone(), sources: vec![source] }),
            );
        }
        groups.sort_by_key(|group| &group.first().run.header.started);
        Self::of_groups(groups, caveats)
    }

    fn of_groups(groups: Vec<Group<'a>>, mut caveats: Caveats<'a>) -> Self {
        let mut entries = Vec::new();
        for case in groups.iter().flat_map(Group::cases).unique() {
            let has_it = |group: &Group<'_>| {
                group.sources.iter().any(|source| !source.samples(case).is_empty())
            };
            for (index, group) in groups.iter().enumerate().filter(|(_, group)| has_it(group)) {
                let metrics = group.experiment(case).all_metrics().into_iter();
                let figures: Vec<_> =
                    metrics.filter_map(|metric| Figure::of(group, case, metric)).collect();
                if !figures.is_empty() {
                    entries.push(Entry { case, group: index, figures });
                }
            }
        }
        caveats.inspect(&groups);
        let too_few = entries.iter().filter(|entry| entry.figures[0].median.interval.is_none());
        let remedy = format!("Make at least {MIN_ROUNDS}, with --rounds or more --time");
        let too_few = too_few.map(|entry| entry.case).collect();
        caveats.warn_of_too_few("rounds", too_few, &remedy);
        Self { groups, entries, caveats }
    }
}
