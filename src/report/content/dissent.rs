//! Where the totals or the long trials say something else than the typical trial.

use std::time::Duration;

use super::number::{self, count, with_interval};
use crate::analysis::{Change, Contrast, Doubt, Statistic, View, stalls};
use crate::model::outcome::Pauses;

/// Among many rows, chance alone gives hints. So only those are told that stand in a row's way.
pub fn is_news(row: &Change<'_>, is_among_many: bool) -> bool {
    let Some([_, longer]) = row.decision.dissent.filter(|_| row.must_be_steady()) else {
        return false;
    };
    let is_outside = row.view().log.map(|log| log - longer.log.value).excludes_zero();
    row.decision.has_taken_over
        || row.rule.rules_out_a_loss(row.view().percent())
        || (is_outside && !is_among_many)
}

fn size(view: &View) -> String {
    let size = with_interval(view.percent());
    let length = number::time(view.length);
    match (view.trials.is_long(), view.statistic) {
        (false, Statistic::Typical) => format!("{size} in the median"),
        (false, Statistic::Total) => format!("{size} in total"),
        (true, Statistic::Typical) => {
            format!("{size} in {} of {length}", count(view.samples, "long trial"))
        }
        (true, Statistic::Total) => format!("{size} in all long trials of {length}"),
    }
}

fn describe_stalls(side: &str, stalls: Pauses) -> String {
    let time = |nanoseconds| number::time(Duration::from_nanos(nanoseconds));
    match stalls.count {
        0 => format!("{side} had no stall"),
        _ => format!(
            "{side} had {} of {} on average and {} at most, {} in all",
            count(stalls.count as usize, "stall"),
            time(stalls.total_ns / stalls.count),
            time(stalls.longest_ns),
            time(stalls.total_ns),
        ),
    }
}

pub fn describe<'a>(contrast: &Contrast<'a>, row: &Change<'a>) -> Option<String> {
    let [briefer, longer] = row.decision.dissent?;
    let name = row.metric.short_name();
    let mut text =
        format!("{}: {name} changed by {}, but by {}.", row.case, size(&briefer), size(&longer));
    text += match (row.view().trials.is_long(), row.decision.has_taken_over) {
        (true, true) => " The long trials decide.",
        (false, true) => " The total decides.",
        (_, false) => " That may be chance.",
    };
    if row.withheld() == Some(Doubt::Unsteady) {
        text += " The row stays open until they agree, which more --time may bring.";
    }
    if let Some([base, new]) = stalls::of(contrast, row) {
        text += &format!(
            " {}; {}.",
            describe_stalls(&contrast.new.name, new),
            describe_stalls(&contrast.base.name, base)
        );
    }
    Some(text)
}
