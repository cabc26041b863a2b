//! Has the workloads get ready, so that what is missing shows before anything is measured.

use anyhow::{Result, bail};

use super::{Failure, Target};
use crate::model::outcome::Outcome;
use crate::model::request::TrialKind;
use crate::plan::{Plan, PlannedTrial};
use crate::record::SOLE_VARIANT;
use crate::scenario;

pub fn prepare(plan: &Plan, targets: &mut [Target]) -> Result<()> {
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
            )? {
                Some(reason) => lacks.push(reason),
                None => is_ready = true,
            }
        }
        if let Some(reason) = lacks.first()
            && !is_ready
            && !target.is_remote
        {
            bail!("{}{reason}", place(target));
        }
    }
    Ok(())
}

fn place(target: &Target) -> String {
    if target.name == SOLE_VARIANT { String::new() } else { format!("variant {}: ", target.name) }
}

/// Gives the reason if the case cannot run there.
fn prepare_one(plan: &Plan, trial: PlannedTrial, target: &mut Target) -> Result<Option<String>> {
    let mut request = plan.request(trial, 0, target.cpus.clone(), &target.extras);
    request.extras.prepares = true;
    match target.launcher.launch(&request)? {
        Outcome::Measured(measured) => {
            target.preparation.facts.extend(measured.preparation.unwrap_or_default().facts);
            Ok(None)
        }
        Outcome::Spoiled(_) => Ok(None),
        Outcome::Skipped(reason) => Ok(Some(reason)),
        Outcome::Failed { reason, output } => {
            Err(Failure { what: format!("{}{}", place(target), request.case), reason, output }
                .into())
        }
    }
}
