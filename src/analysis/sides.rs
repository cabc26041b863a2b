//! Sets up a comparison between separate runs.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::group::{name_apart, number_repeats};
use super::{
    Caveats, Comparison, Contrast, Criteria, Group, Sampling, Source, Warning, properties,
};
use crate::model::group_by;
use crate::record::Run;

/// The runs of one command-line argument.
pub struct Argument<'a> {
    pub runs: &'a [Run],
    pub directory: Option<String>,
}

#[derive(Clone)]
struct Side<'a> {
    directory: Option<String>,
    runs: Vec<&'a Run>,
}

/// Each directory is a side, and so is each file, except that files with one
/// label join. A lone argument is taken run by run.
fn sides<'a>(arguments: &[Argument<'a>]) -> Vec<Side<'a>> {
    let apart: Vec<Side<'a>> = match arguments {
        [lone] => lone.runs.iter().map(|run| Side { directory: None, runs: vec![run] }).collect(),
        _ => arguments
            .iter()
            .map(|given| Side {
                directory: given.directory.clone(),
                runs: given.runs.iter().collect(),
            })
            .collect(),
    };
    let joined = group_by(apart.iter().enumerate(), |(position, side)| {
        match (&side.directory, &side.runs[0].header.label) {
            (None, Some(label)) => Ok(label),
            _ => Err(*position),
        }
    });
    let join = |parts: &Vec<(usize, &Side<'a>)>| Side {
        directory: parts[0].1.directory.clone(),
        runs: parts.iter().flat_map(|(_, side)| side.runs.clone()).collect(),
    };
    // One label on everything names the machine, and not a side.
    if joined.len() > 1 { joined.iter().map(join).collect() } else { apart }
}

fn side_names(sides: &[Side<'_>]) -> Vec<String> {
    let namers: [fn(&Side<'_>) -> Option<String>; 4] = [
        |side| side.directory.clone().or(side.runs[0].header.label.clone()),
        |side| Some(side.runs[0].header.variants[0].machine.kernel.clone()),
        |side| side.runs[0].header.variants[0].machine.cpu.clone(),
        |side| side.runs[0].header.variants[0].build.commit.clone(),
    ];
    let mut choices =
        namers.iter().filter_map(|namer| sides.iter().map(namer).collect::<Option<Vec<_>>>());
    let by_role = || {
        number_repeats(
            (0..sides.len()).map(|position| if position == 0 { "base" } else { "new" }.into()),
        )
    };
    choices.find(|names| names.into_iter().unique().count() == sides.len()).unwrap_or_else(by_role)
}

/// One group for each machine and variant.
fn columns<'a>(name: &str, runs: &[&'a Run]) -> Vec<Group<'a>> {
    let sources = runs.iter().flat_map(|run| Source::all(run));
    let columns =
        group_by(sources, |source| (source.label(), source.hardware(), &source.variant.name));
    columns.into_iter().map(|sources| Group { name: name.into(), sources }).collect()
}

/// The one column of `base` that is on the same machine as `new`.
fn counterpart(base: &[Group<'_>], new: &Group<'_>, is_alone: bool) -> Option<usize> {
    let likenesses: [fn(Source<'_>, Source<'_>) -> bool; 4] = [
        |a, b| {
            a.variant.name == b.variant.name
                && a.hardware() == b.hardware()
                && a.label() == b.label()
        },
        |a, b| a.variant.name == b.variant.name && a.label().is_some() && a.label() == b.label(),
        |a, b| a.variant.name == b.variant.name && a.hardware() == b.hardware(),
        |a, b| a.variant.name == b.variant.name && a.run.trials.len() > 1,
    ];
    let unique = |alike: &fn(Source<'_>, Source<'_>) -> bool| {
        let found: Vec<usize> =
            (0..base.len()).filter(|&index| alike(base[index].first(), new.first())).collect();
        (found.len() == 1).then(|| found[0])
    };
    likenesses.iter().find_map(unique).or((is_alone && base.len() == 1).then_some(0))
}

/// The largest thing that comes between the sides is the sample, since all
/// within it share its luck.
fn sampling<'a>(base: &Group<'_>, new: &Group<'_>) -> (Sampling, Option<Warning<'a>>) {
    let [base_boots, new_boots] = [base, new].map(|side| {
        side.sources.iter().map(|source| source.machine().boot_id).unique().collect_vec()
    });
    let rebooted = base_boots.iter().all(|boot| !new_boots.contains(boot));
    match (base.sources.len().min(new.sources.len()), base_boots.len().min(new_boots.len())) {
        (1, _) => (Sampling::Rounds, Some(Warning::OneRun)),
        (_, 1) if rebooted => (Sampling::Runs, Some(Warning::OneBoot)),
        _ if rebooted => (Sampling::Boots, None),
        _ => (Sampling::Runs, None),
    }
}

pub fn across<'a>(arguments: &[Argument<'a>], criteria: Criteria) -> Result<Comparison<'a>> {
    let sides = sides(arguments);
    ensure!(
        sides.len() > 1,
        "there is only one run to compare\n  try: `compare BASE NEW`, or --by variant or --by primitive within it"
    );
    let mut caveats = Caveats::default();
    let named = sides.iter().zip(side_names(&sides));
    let all: Vec<Vec<Group<'_>>> =
        named.map(|(side, name)| columns(&name, &caveats.admit(side.runs.clone()))).collect();
    let machines =
        |columns: &[Group<'_>]| name_apart(&columns.iter().map(Group::first).collect::<Vec<_>>());
    let (bases, base_machines) = (&all[0], machines(&all[0]));
    let mut contrasts = Vec::new();
    for news in &all[1..] {
        let mut unused: Vec<Option<&String>> = base_machines.iter().map(Some).collect();
        for (new, own_name) in news.iter().zip(machines(news)) {
            let found = counterpart(bases, new, news.len() == 1);
            // A likeness short of the label must not take a base that has a better match.
            let is_spoken_for = |base: &Group<'_>| {
                base.first().label() != new.first().label()
                    && news.iter().any(|other| other.first().label() == base.first().label())
            };
            let Some(index) = found.filter(|&index| !is_spoken_for(&bases[index])) else {
                caveats
                    .warnings
                    .push(Warning::NoCounterpart(format!("{own_name} in {}", new.name)));
                continue;
            };
            let (base, machine) =
                (&bases[index], (bases.len().max(news.len()) > 1).then_some(own_name));
            let ((sampling, doubt), matches) =
                (sampling(base, new), caveats.match_by_id(base, new));
            contrasts.push(Contrast {
                base: base.clone(),
                new: new.clone(),
                machine,
                sampling,
                doubt,
                matches,
                changes: Vec::new(),
            });
            unused[index] = None;
        }
        caveats.warnings.extend(
            unused
                .into_iter()
                .flatten()
                .map(|name| Warning::NoCounterpart(format!("{name} in {}", bases[0].name))),
        );
    }
    if contrasts.is_empty() {
        bail!(
            "the sides have no machine or variant in common\n  try: the same --label and variant names on both sides"
        );
    }
    if contrasts.iter().all(|contrast| contrast.matches.is_empty()) {
        let example =
            |side: &Group<'_>| side.cases().first().map_or("no trial".into(), ToString::to_string);
        let Contrast { base, new, .. } = &contrasts[0];
        bail!(
            "the sides have no case in common\n  {} has {}\n  {} has {}\n  try: the same selection for both runs, or --by AXIS",
            base.name,
            example(base),
            new.name,
            example(new)
        );
    }
    let groups = all.concat();
    for group in &groups {
        let own = properties::of(group.first());
        let mixed = properties::of_group(group)
            .into_iter()
            .zip(own)
            .filter(|(all, own)| all != own)
            .map(|(property, _)| property.name);
        caveats.warn_of(mixed.collect(), |properties| Warning::Mixed {
            side: group.name.clone(),
            properties,
        });
    }
    caveats.inspect(&groups);
    Comparison::new(contrasts, None, criteria, caveats)
}
