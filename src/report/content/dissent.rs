//! Where the totals, the long trials or the glimpses add something to the medians.

use std::time::Duration;

use super::number::{self, count, with_interval};
use crate::analysis::{Basis, Change, Contrast, Dissent, Stalls, Watch};

fn size(change: &Change<'_>) -> String {
    change.percent.map_or(number::ABSENT.into(), with_interval)
}

fn describe_stalls(side: &str, Stalls { all, cost }: Stalls) -> String {
    let time = |nanoseconds| number::time(Duration::from_nanos(nanoseconds));
    match all.count {
        0 => format!("{side} had no stall"),
        _ => format!(
            "{side} had {} of {} on average and {} at most, {} in all, which adds {}% to its time",
            count(all.count as usize, "stall"),
            time(all.total_ns / all.count),
            time(all.longest_ns),
            time(all.total_ns),
            number::span(100.0 * cost, 100.0 * cost),
        ),
    }
}

pub fn narrowing(row: &Change<'_>) -> Option<String> {
    let (pairs, glimpsed) = row.narrowed_by?;
    Some(format!(
        "{}: the {} pairs of steady trials give the size, but are too few for proof. {pairs} pairs of \
         short windows agree, with {}, and have narrowed the interval.",
        row.case,
        row.samples,
        with_interval(glimpsed)
    ))
}

pub fn describe(contrast: &Contrast<'_>, dissent: &Dissent<'_>) -> String {
    let Dissent { median, other, decides, stalls } = dissent;
    let mut text =
        format!("{}: {} changed by {} ", median.case, median.metric.short_name(), size(median));
    if other.basis == Basis::LongTrials {
        let length = number::time(Watch::of(contrast.sides(other.cases())).longest_trial);
        text += &format!(
            "in short trials, but by {} in {} of {length}.",
            size(other),
            count(other.samples, "long trial")
        );
    } else {
        text += &format!("in the median, but by {} in total.", size(other));
    }
    text += match (decides, other.basis) {
        (true, Basis::LongTrials) => " The long trials decide.",
        (true, _) => " The total decides.",
        (false, _) => " That may be chance, so the row stays open; more --time would tell.",
    };
    if let Some([base, new]) = *stalls {
        text += &format!(
            " {}; {}.",
            describe_stalls(&contrast.new.name, new),
            describe_stalls(&contrast.base.name, base)
        );
    }
    text
}
