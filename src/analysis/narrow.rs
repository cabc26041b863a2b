//! Servers in their steady state are few, and seldom prove a small change by themselves. Glimpses are many,
//! but miss what is slow to begin. So they may complete the proof of a change that the steady servers
//! show too. They never make a row `same`, and never give it its size.

use super::contrast::Question;
use super::{Basis, Change, Contrast, Verdict, judge};
use crate::stats::Estimate;

const LEAST_STEADY_PAIRS: usize = 6;
/// The steady servers' own interval must leave out zero at this risk.
const STEADY_RISK: f64 = 0.2;

/// The steady estimate with an interval that covers both, if that of the glimpses allows for it.
fn agreed(steady: Estimate, glimpsed: Estimate) -> Option<Estimate> {
    let mut both = steady.interval?;
    let other = glimpsed.interval?;
    if !(other.low..=other.high).contains(&steady.value) {
        return None;
    }
    both.low = both.low.min(other.low);
    both.high = both.high.max(other.high);
    Some(Estimate { value: steady.value, interval: Some(both) })
}

/// Gives nothing if the row stays as it is.
pub(super) fn narrowed<'a>(
    contrast: &Contrast<'a>,
    row: &Change<'a>,
    risk: f64,
    threshold: f64,
) -> Option<Change<'a>> {
    if !row.is_headline()
        || row.verdict != Verdict::Inconclusive
        || row.samples < LEAST_STEADY_PAIRS
    {
        return None;
    }
    let question = Question::of(row);
    let glimpses = contrast.answer(question, Basis::Glimpses, risk, threshold)?;
    let percent = agreed(contrast.at_one_look(question, STEADY_RISK)?, glimpses.percent?)?;
    let verdict = judge::verdict(percent, threshold, row.metric.better()?);
    let narrowed_by = Some((glimpses.samples, glimpses.percent?));
    let narrowed = Change { percent: Some(percent), verdict, shortfall: None, narrowed_by, ..*row };
    verdict.is_change().then_some(narrowed)
}
