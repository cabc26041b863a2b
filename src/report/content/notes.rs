//! Sentences that explain a comparison's rows: their cause, a change in the op itself, views that
//! differ, and the turns of a sweep.

use std::time::Duration;

use itertools::Itertools;

use super::labels::{Labels, metric_name, spell};
use super::ledgers;
use super::number::{self, count, percent, with_interval};
use crate::analysis::sweep::Turn;
use crate::analysis::work::Shift;
use crate::analysis::{Change, Contrast, Doubt, Sides, Statistic, View, stalls};
use crate::model::details::Topic;
use crate::model::metric::Unit;
use crate::model::outcome::Pauses;

const MAX_NAMES: usize = 3;
/// A function with less of the change is not its cause.
const MIN_SHARE: f64 = 0.1;

/// The calls that have changed, and the functions that have moved most in the direction of the whole.
pub fn causes(sides: &Sides<'_, '_>) -> Vec<String> {
    let mut sentences = Vec::new();
    let calls =
        sides.ledger(&Topic::SystemCalls).into_iter().flat_map(|calls| calls.ranked().entries);
    let calls =
        calls.filter(|call| !call.is_noise && call.change().abs() >= 0.1).take(MAX_NAMES + 1);
    let calls = calls
        .map(|call| format!("{}() {:.2} to {:.2}", call.name, call.amounts[0], call.amounts[1]))
        .join(", ");
    sentences.extend((!calls.is_empty()).then(|| format!("Calls per op: {calls}.")));
    if let Some(functions) = ledgers::functions(sides) {
        let shares =
            functions.entries.iter().map(|one| (one, one.change() / functions.sum.change()));
        let mut causes = shares
            .filter(|&(one, share)| !one.is_noise && share >= MIN_SHARE)
            .take(MAX_NAMES)
            .peekable();
        sentences.push(match causes.peek() {
            _ if functions.sum.is_noise => "The CPU's work did not change beyond noise.".into(),
            None => "The change lies in no single function.".into(),
            Some(_) => {
                let mut names =
                    causes.map(|(one, share)| format!("{} ({:.0}%)", one.name, 100.0 * share));
                format!("The change lies in {}.", names.join(", "))
            }
        });
    }
    sentences
}

pub fn shift(shift: &Shift<'_>) -> String {
    let mut counts = Vec::new();
    for (name, change) in [("calls", shift.calls), ("sleeps", shift.sleeps)] {
        if let Some([base, new]) =
            change.map(|one| one.figures().map(|value| number::value(Unit::Count, value, 3)))
        {
            counts.push(format!("{name} went from {base} to {new}"));
        }
    }
    let mut text = format!("An op is not the same work: {}.", counts.join(", and "));
    if let Some((cost, change)) = shift.per_call {
        text += &format!(" Per call, {} changed by {}%.", cost.short_name(), percent(change));
    }
    let Change { base_case, case, .. } = shift.headline;
    if shift.sleeps.is_some()
        && base_case == case
        && case.get("workers").is_some()
        && case.get("policy").is_none()
    {
        text += " To compare the paths alone on Linux, try --set policy=batch.";
    }
    text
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
    let Pauses { count: number, total_ns, longest_ns } = stalls;
    if number == 0 {
        return format!("{side} had no stall");
    }
    format!(
        "{side} had {} of up to {}, {} in all",
        count(number as usize, "stall"),
        time(longest_ns),
        time(total_ns)
    )
}

/// Chance alone gives hints that views differ, so only those are told that have decided a row or stand in its way.
pub fn differing_views<'a>(contrast: &Contrast<'a>, row: &Change<'a>) -> Option<String> {
    let [briefer, longer] = row.decision.disagreement.filter(|_| row.must_be_steady())?;
    let outcome = match (row.decision.has_taken_over, row.view().trials.is_long()) {
        (true, true) => "The long trials decide.",
        (true, false) => "The total decides.",
        _ if row.decision.doubt == Some(Doubt::Unsteady)
            && row.rule.rules_out_a_loss(row.view().percent()) =>
        {
            "More --time may make them agree."
        }
        _ => return None,
    };
    let name = metric_name(row.metric, row.case.scenario());
    let mut text =
        format!("Its {name} changed by {}, but by {}. {outcome}", size(&briefer), size(&longer));
    if let Some([base, new]) = stalls::of(contrast, row) {
        text += &format!(
            " {}; {}.",
            describe_stalls(&contrast.new.name, new),
            describe_stalls(&contrast.base.name, base)
        );
    }
    Some(text)
}

/// A sweep that only loses has no turn.
pub fn turn<'s>(turn: &Turn<'_, 's>, labels: &Labels<'s>) -> Option<String> {
    let at = |change: &Change<'s>| {
        let place = labels.position(change.case).into_iter().filter(|&(axis, _)| axis == turn.axis);
        format!("{} ({}%)", spell(place), percent(change.view().percent().value))
    };
    let reversal =
        turn.loss.map_or("no reversal shown".into(), |loss| format!("reverses at {}", at(loss)));
    let line = turn.line.iter().map(|&axis| format!(" with {}", spell([axis]))).join("");
    Some(format!("peak gain{line} at {}; {reversal}.", at(turn.peak_gain?)))
}
