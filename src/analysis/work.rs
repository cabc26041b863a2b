//! Whether an op is the same work on both sides. If the scheduler lets a waker be preempted more
//! often, an op needs fewer sleeps and calls, and gets cheaper although each call may have got dearer.

use super::{Change, Contrast, Source};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::request::TrialKind;
use crate::stats::Sorted;

const RISK: f64 = 0.01;
/// Counts differ if they do so by this much per op, and by this share. Without an interval, it takes
/// the second share and a headline that has changed.
const MIN_PER_OP: f64 = 0.1;
const MIN_SHARE: f64 = 0.1;
const MIN_SHARE_OF_A_FEW: f64 = 0.2;

fn differ(base: f64, new: f64, least_share: f64) -> bool {
    (new - base).abs() >= MIN_PER_OP.max(least_share * base.min(new))
}

pub struct Shift<'a> {
    pub headline: Change<'a>,
    /// Only those that differ.
    pub calls: Option<Change<'a>>,
    pub sleeps: Option<Change<'a>>,
    /// What an op costs, and the percentage by which that has changed for each call.
    pub per_call: Option<(Metric, f64)>,
}

/// The greatest change of a headline first.
pub fn shifts<'a>(contrast: &Contrast<'a>) -> Vec<Shift<'a>> {
    let risk = RISK / contrast.matches.len() as f64;
    let mut shifts = Vec::<Shift<'a>>::new();
    for &headline in contrast.headlines() {
        let change = |metric| contrast.lone_change(headline.cases(), metric, risk);
        let if_different = |metric| {
            change(metric).filter(|count| match count.percent() {
                Some(percent) if percent.interval.is_some() => {
                    percent.excludes_zero()
                        && differ(count.view().base, count.view().new, MIN_SHARE)
                }
                _ => {
                    headline.has_changed()
                        && differ(count.view().base, count.view().new, MIN_SHARE_OF_A_FEW)
                }
            })
        };
        let calls = if_different(Metric::SyscallsPerOp);
        let sleeps = if_different(Metric::VoluntarySwitchesPerOp);
        if calls.or(sleeps).is_none()
            || shifts.last().is_some_and(|last| last.headline.case == headline.case)
        {
            continue;
        }
        let cost =
            if contrast.is_emulated() { Metric::InstructionsPerOp } else { Metric::CpuNsPerOp };
        let per_call = || {
            let calls = calls.filter(|calls| calls.view().new >= MIN_PER_OP)?;
            Some((cost, 100.0 * (change(cost)?.log()?.value - calls.log()?.value).exp_m1()))
        };
        shifts.push(Shift { headline, calls, sleeps, per_call: per_call() });
    }
    shifts.sort_by(|a, b| b.headline.size().total_cmp(&a.headline.size()));
    shifts
}

/// Whether the workers sleep more or less often beside this instrument than in the timed trials.
pub(super) fn is_disturbed_by(kind: TrialKind, source: Source<'_>, case: &CaseId) -> bool {
    let all = source.trials.details.get(case).into_iter().flat_map(|details| &details.sleeps);
    let beside = Sorted::new(all.filter(|(own, _)| *own == kind).map(|&(_, sleeps)| sleeps.into()));
    let timed = || source.sorted(case, Metric::VoluntarySwitchesPerOp);
    beside.is_some_and(|beside| {
        timed().is_some_and(|timed| differ(timed.median(), beside.median(), MIN_SHARE))
    })
}
