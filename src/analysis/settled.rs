//! What the trials of a run under way say about how it should go on.

use std::collections::HashMap;

use itertools::Itertools;

use super::contrast::Question;
use super::second_look::SecondLook;
use super::{Basis, Criteria, Importance, Source, Verdict, axis, by_axis, figure, judge};
use crate::model::case::CaseId;
use crate::model::{Standing, group_by};
use crate::record::Run;
use crate::stats::{median, sequential};

/// With variants, a case is settled once `compare` would give a verdict on it. Without, once its
/// median is known to within the threshold.
pub fn standings(run: &Run) -> HashMap<CaseId, Standing> {
    let criteria = Criteria::of([run]);
    let mut standings = HashMap::new();
    if run.trials.len() == 1 && run.header.sides.is_none() {
        let source = Source::at(run, 0);
        for case in source.cases() {
            if reach(source, case).is_some_and(|reach| reach <= criteria.threshold) {
                standings.insert(case.clone(), Standing::Settled);
            }
        }
        return standings;
    }
    let Ok(comparison) = by_axis(run.header.axis(), [run], criteria) else { return standings };
    let by_case =
        comparison.headlines().flat_map(|change| change.cases().map(|case| (case, change)));
    for own in group_by(by_case, |&(case, _)| case) {
        let case = own[0].0.clone();
        let mut rows: Vec<_> = own.into_iter().map(|(_, change)| change).collect();
        rows.retain(|row| row.verdict == Verdict::Inconclusive);
        if rows.is_empty() {
            standings.insert(case, Standing::Settled);
        } else if rows.iter().all(|row| row.is_doubted || row.basis == Basis::LongTrials) {
            standings.insert(case, Standing::NeedsWatching);
        }
    }
    standings
}

/// How far the headline's interval reaches from its median, in percent.
fn reach(source: Source<'_>, case: &CaseId) -> Option<f64> {
    let headline = source.run.experiment(case)?.headline();
    let logs = source.sorted(case, headline)?.map(|value| judge::log(headline, value));
    let found = median::estimate(&logs, sequential::risk_at(logs.len(), figure::RISK));
    let relative = judge::in_percent(found.map(|log| log - found.value)).interval?;
    Some(relative.high.max(-relative.low))
}

/// How much the long trials of a case need following up: zero if they agree with the short ones,
/// or have proved that they do not.
pub fn suspicion(run: &Run, case: &CaseId) -> f64 {
    /// No report gives one case less than about this.
    const RISK: f64 = 1e-4;

    let Some(experiment) = run.experiment(case) else { return 0.0 };
    let question = Question {
        cases: [case; 2],
        metric: experiment.headline(),
        importance: Importance::Headline,
    };
    let threshold = Criteria::of([run]).threshold;
    let mut greatest: f64 = 0.0;
    for contrast in axis::of_variants(run) {
        let Some(median) = contrast.answer(question, Basis::Median, figure::RISK, threshold) else {
            continue;
        };
        let dissent = SecondLook { contrast: &contrast, risk: RISK, threshold }.dissent(&median);
        if let Some(dissent) =
            dissent.filter(|one| !one.decides && one.other.basis == Basis::LongTrials)
        {
            greatest = greatest.max(dissent.other.size() * (dissent.other.samples as f64).sqrt());
        }
    }
    greatest
}

/// The cases that have changed, each with its base. The greatest change of every scenario comes
/// before any scenario's second. In a run without sides, it is all of them.
pub fn worth_explaining(run: &Run) -> Vec<Vec<CaseId>> {
    let Ok(comparison) = by_axis(run.header.axis(), [run], Criteria::of([run])) else {
        return Source::at(run, 0).cases().map(|case| vec![case.clone()]).collect();
    };
    let changed = comparison.headlines().filter(|change| change.has_changed());
    let changed =
        changed.sorted_by(|a, b| b.size().total_cmp(&a.size())).unique_by(|change| change.case);
    let ranked = group_by(changed, |change| change.case.scenario())
        .into_iter()
        .flat_map(|own| own.into_iter().enumerate());
    ranked
        .sorted_by_key(|&(rank, _)| rank)
        .map(|(_, change)| change.cases().map(Clone::clone).into())
        .collect()
}
