//! Sets up a comparison within runs, along one axis. Its first value is the base.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::group::name_apart;
use super::{Caveats, Comparison, Contrast, Criteria, Group, Sampling, Source, Warning};
use crate::case::CaseId;
use crate::record::Run;
use crate::scenario::ceiling_of;
use crate::{distinct, partition};

const VARIANT: &str = "variant";

pub fn by_axis<'a>(
    axis: &str,
    runs: impl IntoIterator<Item = &'a Run>,
    criteria: Criteria,
) -> Result<Comparison<'a>> {
    let mut caveats = Caveats::default();
    let runs = caveats.admit(runs);
    let groups = Group::alike(&runs);
    let contrasts = match axis {
        VARIANT => between_variants(&runs, &mut caveats),
        _ => groups
            .iter()
            .flat_map(|group| within(group, axis, groups.len() > 1, &mut caveats))
            .collect(),
    };
    if contrasts.iter().all(|contrast| contrast.matches.is_empty()) {
        let values = distinct(groups.iter().flat_map(Group::cases).flat_map(CaseId::axes));
        let axes =
            partition(values, |&(axis, _)| axis).into_iter().filter(|values| values.len() > 1);
        let mut axes: Vec<&str> = axes.map(|values| values[0].0).collect();
        axes.extend(runs.iter().any(|run| run.trials.len() > 1).then_some(VARIANT));
        axes.retain(|&other| other != axis);
        let remedy = match axes.is_empty() {
            true => "a run with several values of it, or `compare BASE NEW` across files".into(),
            false => format!("--by with one of {}", axes.join(", ")),
        };
        bail!("no two measured cases differ in '{axis}' alone\n  try: {remedy}");
    }
    caveats.inspect(&groups);
    Comparison::new(contrasts, Some(axis), criteria, caveats)
}

/// The sides must have their sources from the same runs, in the same order.
fn paired<'a>(
    base: Group<'a>,
    new: Group<'a>,
    machine: Option<String>,
    matches: Vec<[&'a CaseId; 2]>,
) -> Contrast<'a> {
    let interleaved = base.sources.iter().all(|source| source.run.header.interleaved);
    let (sampling, doubt) = if interleaved {
        (Sampling::PairedRounds, None)
    } else {
        (Sampling::Rounds, Some(Warning::Unpaired))
    };
    Contrast { base, new, machine, sampling, doubt, matches, changes: Vec::new() }
}

fn between_variants<'a>(runs: &[&'a Run], caveats: &mut Caveats<'a>) -> Vec<Contrast<'a>> {
    let setups = partition(runs.iter().copied(), |run| {
        Source::all(run).map(Source::identity).collect::<Vec<_>>()
    });
    let names = name_apart(
        &setups.iter().filter_map(|runs| Source::all(runs[0]).next()).collect::<Vec<_>>(),
    );
    let mut contrasts = Vec::new();
    for (runs, name) in setups.iter().zip(names) {
        let sides =
            partition(runs.iter().flat_map(|run| Source::all(run)), |source| &source.variant.name);
        let sides: Vec<Group<'_>> = sides
            .into_iter()
            .map(|sources| Group { name: sources[0].variant.name.clone(), sources })
            .collect();
        if sides.len() == 1 {
            caveats.warnings.push(Warning::NoCounterpart(name.clone()));
        }
        for new in &sides[1..] {
            let (machine, matches) =
                ((setups.len() > 1).then(|| name.clone()), caveats.match_by_id(&sides[0], new));
            contrasts.push(paired(sides[0].clone(), new.clone(), machine, matches));
        }
    }
    contrasts
}

fn within<'a>(
    group: &Group<'a>,
    axis: &str,
    named: bool,
    caveats: &mut Caveats<'a>,
) -> Vec<Contrast<'a>> {
    let mut matches: Vec<[&CaseId; 2]> = Vec::new();
    let cases = group.cases();
    let on_axis = cases.iter().copied().filter(|case| case.get(axis).is_some());
    for scenario in partition(on_axis, |case| case.scenario()) {
        let (bases, others): (Vec<&CaseId>, Vec<_>) =
            scenario.iter().copied().partition(|case| case.get(axis) == scenario[0].get(axis));
        let counterpart = |new: &'a CaseId| {
            Some([bases.iter().copied().find(|base| differ_only_in(axis, base, new))?, new])
        };
        matches.extend(others.into_iter().filter_map(counterpart));
    }
    let matched: HashSet<&CaseId> = matches.iter().flatten().copied().collect();
    for case in cases.into_iter().filter(|case| !matched.contains(case)) {
        caveats.skip(case, format!("no case differs from it in {axis} alone"));
    }
    let side = |case: &CaseId| {
        let value = case.get(axis).unwrap_or_default();
        let name = if axis == "primitive" { value.into() } else { format!("{axis}={value}") };
        Group { name, sources: group.sources.clone() }
    };
    let by_values = partition(matches, |cases| cases.map(|case| case.get(axis))).into_iter();
    by_values
        .map(|matches| {
            paired(
                side(matches[0][0]),
                side(matches[0][1]),
                named.then(|| group.name.clone()),
                matches,
            )
        })
        .collect()
}

/// A key that one of them lacks does not count, nor does a value that the axis has clamped.
fn differ_only_in(axis: &str, base: &CaseId, new: &CaseId) -> bool {
    let clamped = |key: &str, small: &CaseId, large: &CaseId| {
        small.number(key) == small.number(axis)
            && small.number(key) < large.number(key)
            && ceiling_of(small, key) == Some(axis)
    };
    base.axes().all(|(key, value)| {
        key == axis
            || new.get(key).is_none_or(|other| other == value)
            || clamped(key, base, new)
            || clamped(key, new, base)
    })
}
