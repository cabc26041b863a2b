//! What a result file says before its first trial.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use anyhow::Result;
use itertools::Itertools;

use super::Target;
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::host::Host;
use crate::model::metric::Metric;
use crate::model::preparation::Description;
use crate::plan::Plan;
use crate::record::{Experiment, Header, Line, Variant};
use crate::scenario;

/// The header of a new run, as far as its plans and its targets know it.
pub fn header(plans: &[Plan], targets: &[Target]) -> Header {
    // A workload describes its own lengths.
    let is_own = |plan: &&Plan| scenario::workload_of(&plan.cases[0]).is_none();
    let plan = plans.iter().find(is_own).unwrap_or(&plans[0]);
    Header {
        run: format!("{:016x}", RandomState::new().hash_one(())),
        started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        seed: plan.options.seed,
        interleaved: true,
        trial_time_ns: plan.lengths.timed.as_nanos() as u64,
        until_settled: plan.options.until_settled,
        variants: targets.iter().map(variant).collect(),
        alerts: super::prepare::alerts(targets),
        ..Header::default()
    }
}

fn variant(target: &Target) -> Variant {
    let Host { mut build, mut machine, .. } = target.launcher.host().clone();
    if let Some(tuned) = &target.tuned {
        machine.take_tunables(tuned.clone());
    }
    build.facts = target.facts();
    build.facts.extend(&target.source);
    build.misses_its_patch = target.misses_its_patch;
    build.knobs.clone_from(&target.knobs);
    build.switch = target.switch;
    Variant { name: target.name.clone(), build, machine }
}

pub(super) fn lines(plans: &[Plan], targets: &[Target]) -> Result<Vec<Line>> {
    let counts_instructions = targets[0].launcher.host().machine.counts_instructions;
    let mut lines = Vec::new();
    let prepared =
        |case: &CaseId| targets.iter().filter_map(|target| target.prepared.get(case)).collect_vec();
    let own_headline = |case: &CaseId| prepared(case).iter().find_map(|one| one.headline.clone());
    let cases = plans.iter().flat_map(|plan| &plan.cases);
    for cases in group_by(cases, |case| (case.scenario(), own_headline(case))) {
        let scenario = scenario::of(cases[0])?;
        let preparations = cases.iter().flat_map(|case| prepared(case)).collect_vec();
        let mut headline = own_headline(cases[0]).unwrap_or(scenario.headline.to_string());
        if counts_instructions && !scenario::is_about_lateness(cases[0]) {
            headline = Metric::InstructionsPerOp.to_string();
        }
        lines.push(Line::Scenario(Experiment {
            name: scenario.name.into(),
            op: scenario.op.into(),
            headline,
            cases: cases.into_iter().cloned().collect(),
            params: scenario.params.iter().map(Into::into).collect(),
            metrics: preparations.first().map(|first| first.metrics.clone()).unwrap_or_default(),
            description: Description::of_all(preparations.iter().map(|one| &one.description)),
        }));
    }
    lines.extend(targets.iter().filter_map(|target| target.note.clone()).map(Line::Note));
    for reason in
        targets.iter().filter_map(|target| target.launcher.host().cannot_pin.as_ref()).unique()
    {
        lines.push(Line::Note(format!(
            "Workers ran unpinned where pinning is impossible: {reason}"
        )));
    }
    Ok(lines)
}
