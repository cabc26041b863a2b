//! Which cases of a run under way need no further trial.

use std::collections::HashSet;

use super::{Criteria, Importance, Source, Verdict, by_axis, judge};
use crate::model::case::CaseId;
use crate::record::Run;
use crate::stats::{median, sequential};

/// With variants, those that `compare` would give a verdict on. Without, those whose median is
/// known to within the threshold.
pub fn settled(run: &Run) -> HashSet<CaseId> {
    let criteria = Criteria::of([run]);
    if let [source] = Source::all(run).collect::<Vec<_>>()[..] {
        let is_settled = |case: &CaseId| {
            let logs = source.sorted(case, run.experiment(case)?.headline())?.map(judge::log);
            let found =
                median::estimate(&logs, sequential::risk_at(logs.len(), super::figure::RISK));
            let relative = judge::in_percent(found.map(|log| log - found.value)).interval?;
            Some(relative.high.max(-relative.low) <= criteria.threshold)
        };
        return source.cases().filter(|case| is_settled(case) == Some(true)).cloned().collect();
    }
    let Ok(comparison) = by_axis("variant", [run], criteria) else { return HashSet::new() };
    let headlines =
        || comparison.changes().filter(|change| change.importance == Importance::Headline);
    let open: HashSet<_> = headlines()
        .filter(|change| change.verdict == Verdict::Inconclusive)
        .map(|change| change.case)
        .collect();
    headlines().map(|change| change.case).filter(|case| !open.contains(case)).cloned().collect()
}
