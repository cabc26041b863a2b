//! Which trials belong together.

use itertools::Itertools;
use platform::settings::Setting;
use strum::VariantArray;

use super::{Source, properties};
use crate::model::case::CaseId;
use crate::model::number_repeats;
use crate::record::{Experiment, FaultLine, Run, SOLE_VARIANT};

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
            properties::pools(runs.iter().flat_map(|run| Source::all(run)), |&one| vec![one]);
        let names = name_apart(&pools.iter().map(|pool| pool[0]).collect::<Vec<_>>());
        names.into_iter().zip(pools).map(|(name, sources)| Self { name, sources }).collect()
    }

    pub fn first(&self) -> Source<'a> {
        self.sources[0]
    }

    /// When its latest run began.
    pub fn started(&self) -> &'a str {
        self.sources.iter().map(|source| &*source.run.header.started).max().unwrap_or_default()
    }

    pub fn cases(&self) -> Vec<&'a CaseId> {
        self.sources.iter().flat_map(|source| source.cases()).unique().collect_vec()
    }

    /// The case must be one of the group's.
    pub fn experiment(&self, case: &CaseId) -> &'a Experiment {
        let found = self.sources.iter().find_map(|source| source.run.experiment(case));
        found.expect("a run's cases come from its experiments")
    }

    pub fn faults(&self) -> impl Iterator<Item = &'a FaultLine> {
        self.sources.iter().flat_map(|source| source.faults())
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
        |source| source.waitbench(),
    ];
    let parts = parts.map(|part| sources.iter().map(|&source| part(source)).collect_vec());
    let settings = Setting::VARIANTS.iter().map(|&setting| {
        let name: &str = setting.into();
        let part = |source: &Source<'_>| {
            Some(format!("{name}={}", source.machine().settings.get(setting)?))
        };
        sources.iter().map(part).collect_vec()
    });
    let mut names = vec![Vec::new(); sources.len()];
    for part in parts.into_iter().chain(settings) {
        let longer = names
            .iter()
            .zip(part)
            .map(|(name, part)| [name.clone(), Vec::from_iter(part)].concat());
        let longer: Vec<Vec<String>> = longer.collect();
        if longer.iter().unique().count() > names.iter().unique().count() {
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
