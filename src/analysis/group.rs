//! Which trials belong together.

use std::collections::HashSet;

use platform::machine::{Fingerprint, Machine};

use super::facts;
use crate::case::CaseId;
use crate::metric::Metric;
use crate::record::{Run, SOLE_VARIANT, Sample, Trials, Variant};
use crate::stats::Sorted;
use crate::{distinct, partition};

/// One variant of one run.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub run: &'a Run,
    pub variant: &'a Variant,
    pub trials: &'a Trials,
}

/// What stays the same when a machine boots another kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hardware<'a>(&'a str, Option<&'a str>, Option<Fingerprint>);

impl<'a> Source<'a> {
    pub fn all(run: &'a Run) -> impl Iterator<Item = Self> {
        run.header.variants.iter().zip(&run.trials).map(move |(variant, trials)| Self {
            run,
            variant,
            trials,
        })
    }

    pub fn machine(self) -> &'a Machine {
        &self.variant.machine
    }

    pub fn label(self) -> Option<&'a str> {
        self.run.header.label.as_deref()
    }

    pub fn hardware(self) -> Hardware<'a> {
        let machine = self.machine();
        Hardware(&machine.arch, machine.cpu.as_deref(), machine.machine_id)
    }

    /// Sources may be pooled only if this is equal.
    pub fn identity(self) -> impl Eq + std::hash::Hash + use<'a> {
        (self.label(), &self.variant.name, self.hardware(), facts::of(self))
    }

    pub fn samples(self, case: &CaseId) -> &'a [Sample] {
        self.trials.by_case.get(case).map_or(&[], Vec::as_slice)
    }

    pub fn by_round(
        self,
        case: &CaseId,
        metric: Metric,
    ) -> impl Iterator<Item = (u32, f64)> + use<'a> {
        self.samples(case)
            .iter()
            .filter_map(move |sample| Some((sample.round, sample.metrics.get(metric)?)))
    }

    pub fn values(self, case: &CaseId, metric: Metric) -> impl Iterator<Item = f64> + use<'a> {
        self.by_round(case, metric).map(|(_, value)| value)
    }

    pub fn sorted(self, case: &CaseId, metric: Metric) -> Option<Sorted> {
        Sorted::new(self.values(case, metric))
    }

    /// Those that were measured, in the order in which they were asked for.
    pub fn cases(self) -> impl Iterator<Item = &'a CaseId> {
        let planned = self.run.experiments.iter().flat_map(|experiment| &experiment.cases);
        planned.filter(move |case| !self.samples(case).is_empty())
    }
}

/// One or more sources that are treated as one thing.
#[derive(Clone)]
pub struct Group<'a> {
    pub name: String,
    pub sources: Vec<Source<'a>>,
}

impl<'a> Group<'a> {
    /// Pools the runs that were made in the same way on the same machine.
    pub fn alike(runs: &[&'a Run]) -> Vec<Self> {
        let pools =
            partition(runs.iter().flat_map(|run| Source::all(run)), |source| source.identity());
        let names = name_apart(&pools.iter().map(|pool| pool[0]).collect::<Vec<_>>());
        names.into_iter().zip(pools).map(|(name, sources)| Self { name, sources }).collect()
    }

    pub fn first(&self) -> Source<'a> {
        self.sources[0]
    }

    pub fn cases(&self) -> Vec<&'a CaseId> {
        distinct(self.sources.iter().flat_map(|source| source.cases()))
    }

    /// A run that describes the case's scenario.
    pub fn describer(&self, case: &CaseId) -> &'a Run {
        let mut runs = self.sources.iter().map(|source| source.run);
        runs.find(|run| run.experiment(case).is_some()).unwrap_or(self.first().run)
    }

    pub fn is_emulated(&self) -> bool {
        self.sources.iter().any(|source| source.machine().emulated)
    }
}

/// A different name for each source, from the first things that tell them apart.
pub fn name_apart(sources: &[Source<'_>]) -> Vec<String> {
    let parts: [fn(Source<'_>) -> Option<String>; 5] = [
        |source| source.label().map(String::from),
        |source| Some(source.variant.name.clone()).filter(|name| name != SOLE_VARIANT),
        |source| Some(source.machine().kernel.clone()),
        |source| source.machine().cpu.clone(),
        |source| source.variant.build.commit.clone(),
    ];
    let mut names = vec![Vec::new(); sources.len()];
    for part in parts {
        let longer = names
            .iter()
            .zip(sources)
            .map(|(name, &source)| [name.clone(), Vec::from_iter(part(source))].concat());
        let longer: Vec<Vec<String>> = longer.collect();
        if distinct(&longer).len() > distinct(&names).len() {
            names = longer;
        }
    }
    let fallback = |source: Source<'_>| source.label().unwrap_or(&source.variant.name).to_owned();
    let names = names
        .iter()
        .zip(sources)
        .map(|(name, &source)| if name.is_empty() { fallback(source) } else { name.join(" ") });
    number_repeats(names)
}

pub fn number_repeats(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut taken = HashSet::new();
    let free = |name: String| {
        let mut choices =
            (1..).map(|n| if n == 1 { name.clone() } else { format!("{name} ({n})") });
        choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default()
    };
    names.into_iter().map(free).collect()
}
