//! What the trials of a run under way say about how it should go on.

use itertools::Itertools;

use super::question::Question;
use super::view;
use super::{Change, Contrast, Criteria, Doubt, Source, Verdict, by_axis, figure};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::needs::{Needs, Prospect, Together};
use crate::model::request::{Rung, TrialKind};
use crate::record::Run;
use crate::stats::{median, risk_of_one_look};

/// With sides, a case is settled once `compare` would give a verdict on it. Without, once its
/// median is known to within the threshold.
pub fn needs(run: &Run) -> Needs {
    let criteria = Criteria::of([run]);
    let mut needs = Needs::default();
    if run.trials.len() == 1 && run.header.sides.is_none() {
        let source = Source::at(run, 0);
        for case in source.cases() {
            if reach(source, case).is_some_and(|reach| reach <= criteria.threshold) {
                needs.settled.insert(case.clone());
            }
            needs.to_explain.push(vec![case.clone()]);
        }
        return needs;
    }
    let Ok(comparison) = by_axis(run.header.axis(), [run], criteria) else { return needs };
    let mut rows = Vec::new();
    for contrast in &comparison.contrasts {
        for row in contrast.changes.iter().filter(|row| row.must_be_steady()) {
            if let Some(rung) = next_rung(contrast, row) {
                let own = needs.rungs.entry(row.case.clone()).or_insert(rung);
                *own = rung.max(*own);
            }
            rows.push(row);
        }
    }
    let size = |row: &Change<'_>| {
        row.decision.disagreement.map_or(0.0, |[_, longer]| longer.log.value.abs()).max(row.size())
    };
    rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    needs.to_watch = rows.iter().filter_map(|row| Some((together(row), prospect(row)?))).collect();

    rows.retain(|row| row.is_headline());
    needs.settled = rows.iter().flat_map(|row| together(row)).collect();
    let is_open = |row: &Change<'_>| {
        row.verdict() == Verdict::Inconclusive && !row.decision.doubt.is_some_and(Doubt::is_a_fault)
    };
    for row in rows.iter().filter(|row| is_open(row)) {
        for case in row.cases() {
            needs.settled.remove(case);
        }
    }

    // The greatest change of every scenario comes before any scenario's second.
    rows.retain(|row| row.has_changed());
    let by_scenario = group_by(rows, |row| row.case.scenario());
    let ranked = by_scenario.into_iter().flat_map(|own| own.into_iter().enumerate());
    needs.to_explain =
        ranked.sorted_by_key(|&(rank, _)| rank).map(|(_, row)| together(row)).collect();
    needs
}

fn together(row: &Change<'_>) -> Together {
    row.cases().into_iter().dedup().cloned().collect()
}

/// What long trials may bring, if the row waits for any.
fn prospect(row: &Change<'_>) -> Option<Prospect> {
    let [_, longer] = row.decision.disagreement.unwrap_or([*row.view(); 2]);
    // A total that is not steady needs more short trials.
    let needs_long_trials = match row.decision.doubt? {
        Doubt::Unwatched => true,
        Doubt::Unsteady => longer.trials.is_long(),
        Doubt::Faulty | Doubt::FaultyBase | Doubt::Unreached => false,
    };
    if row.verdict() == Verdict::Worse || !needs_long_trials {
        return None;
    }
    let percent = row.view().percent();
    if row.rule.read(percent) == Verdict::Better || row.may_leak() {
        Some(Prospect::Verdict)
    } else if row.rule.rules_out_a_loss(percent) {
        Some(Prospect::NoLoss)
    } else {
        (longer.trials.is_long() && longer.log.interval.is_none()).then_some(Prospect::Unknown)
    }
}

/// The length doubles once the longest trials have proved that they differ from the next shorter.
fn next_rung<'a>(contrast: &Contrast<'a>, row: &Change<'a>) -> Option<Rung> {
    let views = Question::of(contrast, row).views(figure::RISK);
    let [shorter, longest] = &view::two_longest(&views)?;
    let TrialKind::Long(rung) = longest.trials else { return None };
    let is_proved = longest.log.map(|log| log - shorter.log.value).excludes_zero();
    Some(if is_proved && !row.rule.agree(shorter, longest) { rung.next() } else { rung })
}

/// How far the headline's interval reaches from its median, in percent.
fn reach(source: Source<'_>, case: &CaseId) -> Option<f64> {
    let headline = source.run.experiment(case)?.headline();
    let logs = source.sorted(case, headline)?.map(|value| view::log(headline, value));
    let found = median::estimate(&logs, risk_of_one_look(figure::RISK, logs.len()));
    let relative = view::in_percent(found.map(|log| log - found.value)).interval?;
    Some(relative.high.max(-relative.low))
}
