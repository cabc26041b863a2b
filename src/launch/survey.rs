//! Chooses the cases for the review of a kernel, by one trial of each case on each side.

use std::collections::BTreeSet;

use anyhow::Result;
use indexmap::IndexSet;
use itertools::Itertools;

use super::Target;
use super::guests::side_by_side;
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::TrialKind;
use crate::plan::{Plan, PlannedTrial};

/// How many cases it takes for their faults, for the changed functions, for how they differ, and at the least.
const FAULTY: usize = 2;
const COVERING: usize = 4;
const DIFFERING: usize = 5;
const MIN_CASES: usize = 6;
/// One trial may differ by this logarithm by chance.
const MIN_DIFFERENCE: f64 = 0.05;
const MAX_NAMES: usize = 6;
const METRICS: [Metric; 5] = [
    Metric::InstructionsPerOp,
    Metric::LatencyP50Ns,
    Metric::Fairness,
    Metric::WakeupsPerOp,
    Metric::SlabGrowthBytesPerOp,
];

/// Gives the cases to measure, and notes in each target what has become of its changed functions.
pub fn survey(plan: &Plan, targets: &mut [Target]) -> Result<Vec<CaseId>> {
    let mut turns = Vec::new();
    for (variant, target) in targets.iter_mut().enumerate() {
        let trials = (0..plan.cases.len()).map(|case| PlannedTrial {
            case,
            variant,
            kind: TrialKind::Timing,
        });
        let requests = trials.map(|trial| plan.request(trial, 0, None, &target.extras)).collect();
        turns.push((target, requests));
    }
    let outcomes = side_by_side(turns)?;
    let changed: BTreeSet<String> =
        targets.iter().flat_map(|target| target.changed.clone()).flatten().collect();
    for (target, outcomes) in targets.iter_mut().zip(&outcomes).skip(1) {
        describe(target, outcomes, plan.cases.len());
    }
    Ok(choose(&plan.cases, &outcomes, &changed)
        .into_iter()
        .sorted()
        .map(|case| plan.cases[case].clone())
        .collect())
}

fn measured(outcomes: &[Outcome], case: usize) -> Option<&Measurement> {
    if let Outcome::Measured(measured) = outcomes.get(case)? { Some(measured) } else { None }
}

/// The share of a function in the instructions of a case.
fn share(outcomes: &[Outcome], case: usize, function: &str) -> f64 {
    let Some(functions) = measured(outcomes, case).map(|one| &one.details.functions) else {
        return 0.0;
    };
    functions
        .get(function)
        .map_or(0.0, |own| (own[0] / functions.values().map(|all| all[0]).sum::<f32>()).into())
}

fn describe(target: &mut Target, outcomes: &[Outcome], cases: usize) {
    let has_counts = (0..cases)
        .filter_map(|case| measured(outcomes, case))
        .any(|one| !one.details.functions.is_empty());
    let Some(changed) = target.changed.as_ref().filter(|_| has_counts) else { return };
    let (ran, others): (Vec<_>, Vec<_>) =
        changed.iter().partition(|name| (0..cases).any(|case| share(outcomes, case, name) > 0.0));
    let list = |names: &[&String]| match names.len().saturating_sub(MAX_NAMES) {
        0 => names.iter().join(", "),
        more => format!("{} and {more} more", names[..MAX_NAMES].iter().join(", ")),
    };
    let name = &target.name;
    // After a hang, the later cases have not had their trial.
    let is_whole = outcomes.len() == cases;
    target.misses_its_patch = is_whole && ran.is_empty();
    let mut parts = Vec::new();
    parts.extend(changed.is_empty().then(|| format!("{name} changes the code of no function")));
    parts.extend(
        (!ran.is_empty())
            .then(|| format!("Of the functions that {name} changes, these ran: {}", list(&ran))),
    );
    parts.extend((is_whole && !others.is_empty()).then(|| {
        format!("No op of {cases} cases ran these that {name} changes: {}", list(&others))
    }));
    target.note = Some(parts.join(". ")).filter(|note| !note.is_empty());
}

fn difference(base: &Measurement, new: &Measurement) -> f64 {
    let mut largest = 0.0;
    for metric in METRICS {
        let floor = metric.noise(base.ops as f64).map_or(0.01, |noise| 2.0 * noise);
        if let (Some(base), Some(new)) = (base.metrics.get(metric), new.metrics.get(metric)) {
            largest = (new.max(floor) / base.max(floor)).ln().abs().max(largest);
        }
    }
    largest
}

/// `sides` have an outcome for each case, up to one that has failed.
fn choose(cases: &[CaseId], sides: &[Vec<Outcome>], changed: &BTreeSet<String>) -> IndexSet<usize> {
    let (base, news) = (&sides[0], &sides[1..]);
    let ranked = |score: &dyn Fn(&[Outcome], usize) -> f64, least: f64| {
        let scores = (0..cases.len())
            .map(|case| (news.iter().map(|new| score(new, case)).fold(0.0, f64::max), case));
        scores
            .filter(|&(score, _)| score > least)
            .sorted_by(|a, b| b.0.total_cmp(&a.0))
            .map(|(_, case)| case)
            .collect_vec()
    };
    let is_faulty = |new: &[Outcome], case: usize| match new.get(case) {
        Some(Outcome::Measured(measured)) => {
            measured.faults.iter().any(|fault| !fault.before_trial)
        }
        outcome => matches!(outcome, Some(Outcome::Failed { .. })),
    };
    let mut chosen: IndexSet<usize> =
        ranked(&|new, case| is_faulty(new, case).into(), 0.0).into_iter().take(FAULTY).collect();

    let best_for_each = changed
        .iter()
        .filter_map(|name| ranked(&|new, case| share(new, case, name), 0.0).first().copied());
    chosen.extend(best_for_each.unique().take(COVERING));

    // What a function does before the timed part may show only in a case whose ops never run it.
    let running = ranked(&|new, case| changed.iter().map(|name| share(new, case, name)).sum(), 0.0);
    let is_related = |case: &usize| {
        running.is_empty()
            || running.iter().any(|&other| cases[other].primitive() == cases[*case].primitive())
    };
    let differs = |new: &[Outcome], case| {
        measured(base, case)
            .zip(measured(new, case))
            .map_or(0.0, |(base, new)| difference(base, new))
    };
    let differing = ranked(&differs, MIN_DIFFERENCE).into_iter().filter(is_related);
    chosen.extend(
        differing
            .unique_by(|&case| (cases[case].scenario(), cases[case].primitive()))
            .take(DIFFERING),
    );

    let any = ranked(&|new, case| measured(new, case).is_some().into(), 0.0);
    for &case in if running.is_empty() { &any } else { &running }
        .iter()
        .unique_by(|&&case| cases[case].scenario())
    {
        if chosen.len() < MIN_CASES {
            chosen.insert(case);
        }
    }
    // A few cases are what the user has named.
    if cases.len() <= MIN_CASES || chosen.is_empty() { (0..cases.len()).collect() } else { chosen }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_are_chosen_for_the_changed_functions_for_what_differs_near_them_and_for_faults() {
        let names = [
            "setup/epoll",
            "herd/epoll",
            "herd/poll",
            "lock/futex",
            "idle/poll",
            "fanin/poll",
            "timer/futex",
        ];
        let cases = names.map(|name| name.parse().unwrap());
        let trial = |instructions, function: &str| {
            let mut measured = Measurement { ops: 100, ..Measurement::default() };
            measured.set(Metric::InstructionsPerOp, instructions);
            measured.details.functions.insert(function.into(), [instructions as f32, 1.0]);
            Outcome::Measured(measured.into())
        };
        let base = names.map(|_| trial(100.0, "other")).into();
        let mut new = Vec::from(
            [(101.0, "patched"), (200.0, "other"), (300.0, "other"), (100.0, "other")]
                .map(|(count, name)| trial(count, name)),
        );
        new.push(Outcome::failed("it hung"));
        let chosen = choose(&cases, &[base, new], &["patched".into()].into());
        assert_eq!(
            chosen.iter().map(|&case| names[case]).collect_vec(),
            ["idle/poll", "setup/epoll", "herd/epoll"]
        );
    }
}
