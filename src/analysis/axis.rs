//! Sets up a comparison within runs, along one axis. Its first value is the base.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use itertools::Itertools;

use super::group::name_apart;
use super::{
    Caveats, Comparison, Contrast, Criteria, Group, Sampling, Source, Warning, properties,
};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::record::{Experiment, Run};

const VARIANT: &str = "variant";

/// Those along which something in the runs varies.
pub fn axes<'a>(runs: &[&'a Run]) -> Vec<&'a str> {
    let values = runs.iter().flat_map(|run| &run.cases).flat_map(CaseId::axes).unique();
    let varying = group_by(values, |&(axis, _)| axis).into_iter().filter(|values| values.len() > 1);
    let mut axes: Vec<&str> = varying.map(|values| values[0].0).collect();
    axes.extend(runs.iter().any(|run| run.trials.len() > 1).then_some(VARIANT));
    axes
}

pub fn by_axis<'a>(
    axis: &str,
    runs: impl IntoIterator<Item = &'a Run>,
    criteria: Criteria,
) -> Result<Comparison<'a>> {
    let mut caveats = Caveats::default();
    let runs = caveats.admit(runs);
    let groups = Group::alike(&runs);
    // The values of a knob are variants.
    let is_a_knob = |run: &&Run| {
        let mut parts = run.header.variants.iter().flat_map(|variant| variant.name.split(','));
        parts.any(|part| {
            part.split_once('=').is_some_and(|(key, _)| axis.rsplit('/').next() == Some(key))
        })
    };
    let axis = if runs.iter().any(is_a_knob) { VARIANT } else { axis };
    let contrasts = match axis {
        VARIANT => between_variants(&runs, &mut caveats),
        _ => groups
            .iter()
            .flat_map(|group| within(group, axis, groups.len() > 1, &mut caveats))
            .collect(),
    };
    if contrasts.iter().all(|contrast| contrast.matches.is_empty()) {
        let mut axes = axes(&runs);
        axes.retain(|&other| other != axis);
        let remedy = if axes.is_empty() {
            "a run with several values of it, or `compare BASE NEW` across files".into()
        } else {
            format!("--by with one of {}", axes.join(", "))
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
        (
            Sampling::Rounds,
            Some(Warning::provisional("rounds that were not interleaved cannot be paired")),
        )
    };
    Contrast {
        base,
        new,
        machine,
        sampling,
        doubts: Vec::from_iter(doubt),
        matches,
        changes: Vec::new(),
    }
}

fn between_variants<'a>(runs: &[&'a Run], caveats: &mut Caveats<'a>) -> Vec<Contrast<'a>> {
    let setups = properties::pools(runs.iter().copied(), |run| Source::all(run).collect());
    let names = name_apart(
        &setups.iter().filter_map(|runs| Source::all(runs[0]).next()).collect::<Vec<_>>(),
    );
    let mut contrasts = Vec::new();
    for (runs, name) in setups.iter().zip(names) {
        let sides =
            group_by(runs.iter().flat_map(|run| Source::all(run)), |source| &source.variant.name);
        let sides: Vec<Group<'_>> = sides
            .into_iter()
            .map(|sources| Group { name: sources[0].variant.name.clone(), sources })
            .collect();
        if sides.len() == 1 {
            caveats.warnings.push(Warning::left_out(&name));
        }
        for new in &sides[1..] {
            let machine = (setups.len() > 1).then(|| name.clone());
            let matches = caveats.match_by_id(&sides[0], new);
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
    let value = |case| group.experiment(case).value(case, axis);
    for mut scenario in group_by(cases.iter().copied(), |case| case.scenario()) {
        if scenario.iter().any(|case| case.get(axis).is_some()) {
            scenario.retain(|&case| value(case).is_some());
            matches.extend(counterparts(group.experiment(scenario[0]), axis, &scenario));
        }
    }
    let matched: HashSet<&CaseId> = matches.iter().flatten().copied().collect();
    for case in cases.into_iter().filter(|case| !matched.contains(case)) {
        caveats.skip(case, format!("no case differs from it in {axis} alone"));
    }
    let side = |case| {
        let value = value(case).unwrap_or_default();
        let name = if axis == "primitive" { value.into() } else { format!("{axis}={value}") };
        Group { name, sources: group.sources.clone() }
    };
    let by_values = group_by(matches, |cases| cases.map(value)).into_iter();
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

/// Pairs each case with the one that has the first value on the axis, and differs in nothing else.
fn counterparts<'a>(
    experiment: &'a Experiment,
    axis: &str,
    cases: &[&'a CaseId],
) -> Vec<[&'a CaseId; 2]> {
    let on_axis = |case| experiment.value(case, axis);
    let (bases, others): (Vec<&CaseId>, Vec<_>) =
        cases.iter().copied().partition(|&case| on_axis(case) == on_axis(cases[0]));
    let is_clamped = |key: &str| experiment.ceiling(key) == Some(axis);
    // Only what both primitives have can differ.
    let rest = |case: &'a CaseId, other_primitive: &str| {
        let counts = |key: &str| {
            key != axis && !is_clamped(key) && experiment.concerns(key, other_primitive)
        };
        case.axes().filter(|(key, _)| counts(key)).sorted().collect_vec()
    };
    // A value that the axis has clamped is no difference.
    let agrees = |base: &CaseId, new: &CaseId| {
        let yields = |key: &str, small: &CaseId, large: &CaseId| {
            small.number(key) == small.number(axis) && small.number(key) < large.number(key)
        };
        let mut clamped = base.params().filter(|(key, _)| is_clamped(key));
        clamped.all(|(key, value)| {
            new.get(key) == Some(value) || yields(key, base, new) || yields(key, new, base)
        })
    };
    let mut indexes = HashMap::new();
    let find = |new: &'a CaseId| {
        let base_primitive =
            if axis == "primitive" { cases[0].primitive() } else { new.primitive() };
        let index = indexes.entry(new.primitive()).or_insert_with(|| {
            bases.iter().copied().into_group_map_by(|base| rest(base, new.primitive()))
        });
        Some([
            index
                .get(&rest(new, base_primitive))?
                .iter()
                .copied()
                .find(|base| agrees(base, new))?,
            new,
        ])
    };
    others.into_iter().filter_map(find).collect()
}
