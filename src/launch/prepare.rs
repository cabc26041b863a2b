//! Has the workloads get ready, so that what is missing shows before anything is measured.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use nix::unistd::{AccessFlags, access};

use super::{Failure, OnlyNewSide, SetupError, Target};
use crate::model::outcome::Outcome;
use crate::model::request::TrialKind;
use crate::plan::{Options, Plan, PlannedTrial};
use crate::record::SOLE_VARIANT;
use crate::scenario;

pub fn prepare(plan: &mut Plan, targets: &mut [Target]) -> Result<()> {
    let Options { profile, trace, explain, .. } = plan.options;
    let is_plain =
        !(profile || trace || explain) && scenario::workload_of(&plan.cases[0]).is_none();
    for target in targets.iter().filter(|target| !target.launcher.host().knows_all_requests) {
        ensure!(
            is_plain && target.extras.knobs.is_empty(),
            "{}that release would pass over a part of what was asked\n  try: this release there too",
            place(target)
        );
    }
    let mut earlier_sides = Vec::new();
    for (variant, target) in targets.iter_mut().enumerate() {
        let mut lacks = Vec::new();
        let mut is_ready = false;
        for (case, id) in plan.cases.iter().enumerate() {
            if scenario::workload_of(id).is_none() {
                continue;
            }
            match prepare_one(
                plan,
                PlannedTrial { case, variant, kind: TrialKind::Timing },
                target,
                &earlier_sides,
            )? {
                Some(reason) => lacks.push(reason),
                None => is_ready = true,
            }
        }
        target.launcher.rest();
        earlier_sides.extend(target.prepared.values().find_map(|one| one.scratch.clone()));
        if let Some(reason) = lacks.first()
            && !is_ready
            && !target.is_remote
        {
            bail!("{}{reason}", place(target));
        }
    }
    if targets.len() > 1 {
        for case in 0..plan.cases.len() {
            choose_turns(plan, case, targets);
        }
    }
    Ok(())
}

/// The sides take short turns if all of them can, and the report says which it was.
fn choose_turns(plan: &mut Plan, case: usize, targets: &mut [Target]) {
    let id = &plan.cases[case];
    let mut obstacle = None;
    for target in targets.iter() {
        match target.prepared.get(id).and_then(|one| one.turns.clone()) {
            _ if target.switch.is_some() => obstacle = Some("between the switches".into()),
            _ if plan.options.environment.has_turns() => obstacle = Some("in the guests".into()),
            _ if !target.knobs.is_empty() => obstacle = Some("since a knob holds for all".into()),
            None => obstacle = Some("since not every side can take turns".into()),
            Some(own) => obstacle = own.err().or(obstacle),
        }
    }
    let Some(base) = targets[0].prepared.get_mut(id).filter(|base| base.turns.is_some()) else {
        return;
    };
    let scratch = base.scratch.as_ref().filter(|path| access(*path, AccessFlags::W_OK).is_ok());
    let sentence = match (obstacle, scratch) {
        (Some(obstacle), _) => format!("The sides had whole windows {obstacle}."),
        (None, None) => "The sides had whole windows, since they are not on this machine.".into(),
        (None, Some(scratch)) => {
            plan.take_turns(case, scratch.join("turns"));
            "The sides were up together, and took short turns.".into()
        }
    };
    base.description.sentences.push(sentence);
}

fn place(target: &Target) -> String {
    if target.name == SOLE_VARIANT { String::new() } else { format!("variant {}: ", target.name) }
}

/// Gives the reason if the case cannot run there.
fn prepare_one(
    plan: &Plan,
    trial: PlannedTrial,
    target: &mut Target,
    earlier_sides: &[PathBuf],
) -> Result<Option<String>> {
    let mut request = plan.request(trial, 0, target.cpus.clone(), &target.extras);
    request.extras.prepares = true;
    request.extras.earlier_sides = earlier_sides.into();
    match target.launcher.launch(&request)? {
        Outcome::Measured(measured) => {
            let preparation = measured.preparation.unwrap_or_default();
            target.prepared.insert(request.case, preparation);
            Ok(None)
        }
        Outcome::Spoiled(_) => Ok(None),
        Outcome::Skipped(reason) => Ok(Some(reason)),
        Outcome::Failed { reason, output, is_refusal: true, .. } => {
            bail!("{}{}", place(target), SetupError { reason, output })
        }
        Outcome::Failed { reason, output, .. } => {
            let case = request.case.to_string();
            if trial.variant == 0 {
                return Err(Failure { what: place(target) + &case, reason, output }.into());
            }
            Err(Failure { what: case, reason, output })
                .context(OnlyNewSide(format!("variant {}", target.name)))
        }
    }
}

/// Those of the workloads, each under its variant's name unless all have it.
pub(super) fn alerts(targets: &[Target]) -> Vec<String> {
    let own =
        |target: &Target| target.prepared.values().flat_map(|one| one.alerts.clone()).collect_vec();
    let mut alerts = Vec::new();
    for target in targets {
        for alert in own(target) {
            let is_common = targets.iter().all(|other| own(other).contains(&alert));
            alerts.push(if is_common { alert } else { format!("{}: {alert}", target.name) });
        }
    }
    // A command that leads to another waitbench may change anything unseen.
    let base = &targets[0];
    for new in &targets[1..] {
        let is_seen = !base.is_remote
            && !new.is_remote
            && !new.prepared.is_empty()
            && base.source == new.source;
        let is_alike = base.facts() == new.facts() && base.knobs == new.knobs;
        let [one, other] = [base, new].map(|target| &target.launcher.host().machine);
        let both_reboot = base.launcher.reboots() && new.launcher.reboots();
        if both_reboot && is_alike && one.boots_like(other) && one.machine_id == other.machine_id {
            alerts.push(format!(
                "{} and {} have booted the same kernel, with the same options. Check that each switch boots its own",
                base.name, new.name
            ));
        }
        if is_seen && is_alike && one.boot_id == other.boot_id {
            alerts.push(format!(
                "{} and {} are identical, in their programs and their settings. Check that the change was built and installed",
                base.name, new.name
            ));
        }
    }
    alerts.into_iter().unique().collect()
}
