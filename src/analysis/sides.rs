//! Sets up a comparison between separate runs.

use std::collections::HashSet;
use std::iter::once;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::group::{name_apart, number_repeats};
use super::identity::{Identity, split_by_settings};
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
    choices.find(|names| names.iter().all_unique()).unwrap_or_else(by_role)
}

/// One group for each machine, variant and choice of settings.
fn columns<'a>(name: &str, runs: &[&'a Run]) -> Vec<Group<'a>> {
    let sources = runs.iter().flat_map(|run| Source::all(run));
    let columns =
        group_by(sources, |source| (source.label(), source.hardware(), &source.variant.name));
    let columns =
        columns.into_iter().flat_map(|column| split_by_settings(column, |&source| once(source)));
    columns.map(|sources| Group { name: name.into(), sources }).collect()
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
        let mut found: Vec<usize> =
            (0..base.len()).filter(|&index| alike(base[index].first(), new.first())).collect();
        if found.len() > 1 {
            found.retain(|&index| {
                base[index].first().machine().settings.agree(&new.first().machine().settings)
            });
        }
        (found.len() == 1).then(|| found[0])
    };
    likenesses.iter().find_map(unique).or((is_alone && base.len() == 1).then_some(0))
}

/// Whether either side ran both before and after the other. Runs that began in the same second
/// tell nothing.
fn ran_in_turn(base: &Group<'_>, new: &Group<'_>) -> bool {
    let [base, new] = [base, new]
        .map(|side| side.sources.iter().map(|source| &source.run.header.started).collect_vec());
    base.iter().max() >= new.iter().min() && new.iter().max() >= base.iter().min()
}

/// If the machine was rebooted between the sides, each boot counts as one sample, however many
/// runs it made. Otherwise each run does, unless a side has only one.
fn sampling<'a>(base: &Group<'_>, new: &Group<'_>) -> (Sampling, Vec<Warning<'a>>) {
    let [base_boots, new_boots] = [base, new].map(|side| {
        side.sources.iter().map(|source| source.machine().boot_id).unique().collect_vec()
    });
    let rebooted = base_boots.iter().all(|boot| !new_boots.contains(boot));
    let not_in_turn = (!ran_in_turn(base, new)).then_some(Warning::NotInTurn);
    let (sampling, doubt) =
        match (base.sources.len().min(new.sources.len()), base_boots.len().min(new_boots.len())) {
            (1, _) => (Sampling::Rounds, Some(Warning::OneRun)),
            (_, 1) if rebooted => (Sampling::Runs, Some(Warning::OneBoot)),
            _ if rebooted => (Sampling::Boots, not_in_turn),
            _ => (Sampling::Runs, not_in_turn),
        };
    let mut lengths =
        base.sources.iter().chain(&new.sources).map(|source| source.run.header.trial_time_ns);
    (
        sampling,
        doubt
            .into_iter()
            .chain((!lengths.all_equal()).then_some(Warning::TrialTimesDiffer))
            .collect(),
    )
}

/// A run would agree with itself, whatever the truth.
fn refuse_shared_runs(sides: &[Side<'_>]) -> Result<()> {
    let keys = |run| Source::all(run).map(|source| (&source.run.header.run, Identity::of(source)));
    let in_base: HashSet<_> = sides[0].runs.iter().copied().flat_map(keys).collect();
    let mut others = sides[1..].iter().flat_map(|side| &side.runs).copied().flat_map(keys);
    ensure!(
        !others.any(|key| in_base.contains(&key)),
        "the same run is on both sides\n  try: separate runs for BASE and NEW, or --by AXIS within one"
    );
    Ok(())
}

pub fn across<'a>(arguments: &[Argument<'a>], criteria: Criteria) -> Result<Comparison<'a>> {
    let sides = sides(arguments);
    ensure!(
        sides.len() > 1,
        "there is only one run to compare\n  try: `compare BASE NEW`, or --by variant or --by primitive within it"
    );
    refuse_shared_runs(&sides)?;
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
            let ((sampling, doubts), matches) =
                (sampling(base, new), caveats.match_by_id(base, new));
            contrasts.push(Contrast {
                base: base.clone(),
                new: new.clone(),
                machine,
                sampling,
                doubts,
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
        let each = group.sources.iter().map(|&source| properties::of(source)).collect_vec();
        let is_mixed = |index: &usize| {
            !each.iter().map(|own| &own[*index]).filter(|own| own.is_known).all_equal()
        };
        let mixed = (0..each[0].len()).filter(is_mixed).map(|index| each[0][index].name);
        caveats.warn_of(mixed.collect(), |properties| Warning::Mixed {
            side: group.name.clone(),
            properties,
        });
    }
    caveats.inspect(&groups);
    Comparison::new(contrasts, None, criteria, caveats)
}
