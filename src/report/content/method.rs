//! How a comparison was made, what it did not see, and what would settle its open rows.

use std::time::Duration;

use itertools::Itertools;

use super::number;
use crate::analysis::{Change, Comparison, Contrast, Sampling, Shortfall, Verdict, Watch};

/// Nobody will wait for more, so the advice is then to ask for less.
const MOST_MORE_TIME: Duration = Duration::from_secs(2 * 3600);
const MOST_MORE_SAMPLES: usize = 200;

/// Such as "3" or "3 to 5".
fn range<T: Ord + Copy>(values: impl Iterator<Item = T>, spell: impl Fn(T) -> String) -> String {
    let Some((least, most)) = values.minmax().into_option() else { return String::new() };
    [spell(least), spell(most)].iter().dedup().join(" to ")
}

pub fn paragraph(comparison: &Comparison<'_>) -> String {
    let has = |sampling| comparison.contrasts.iter().any(|contrast| contrast.sampling == sampling);
    let sample = |contrast: &Contrast<'_>| match contrast.sampling {
        Sampling::PairedRounds => "interleaved rounds, paired",
        Sampling::Rounds => {
            "the rounds of one run, with times compared at the best tenth of each side"
        }
        Sampling::Runs => "whole runs",
        Sampling::Boots => "whole boots",
    };
    let mut sentences = vec![format!(
        "Samples: {}; {} per side.",
        comparison.contrasts.iter().map(sample).unique().join(" or "),
        range(comparison.changes().map(|change| change.samples), |size| size.to_string()),
    )];
    if has(Sampling::PairedRounds) {
        sentences.push("A change is the pairs' median.".into());
    }
    if comparison.contrasts.iter().any(Contrast::stopped_when_settled) {
        sentences.push("Each case ran until it was settled, which its interval allows for.".into());
    }
    if let Some(least) = comparison.caveats.runs.iter().find_map(|run| run.header.least_watch) {
        let time = number::time(Duration::from_nanos(least.time_ns));
        sentences.push(format!("None was called the same before {time} of watching."));
    }
    if !has(Sampling::Rounds) {
        sentences.push("Confidence: 95% for all rows at once.".into());
    }
    for metric in comparison
        .changes()
        .map(|change| change.metric)
        .filter(|metric| metric.better().is_none())
        .unique()
    {
        sentences.push(format!("{metric} has no better direction, so a rise is called worse."));
    }
    sentences.push(format!("Threshold: {}%.", comparison.criteria.threshold));
    if !says_same(comparison) {
        sentences.extend(what_was_watched(comparison));
    }
    sentences.extend(advice(comparison));
    sentences.join(" ")
}

fn says_same(comparison: &Comparison<'_>) -> bool {
    comparison.headlines().any(|change| change.verdict == Verdict::Same)
}

/// `same` is a claim about what was watched, so that comes right after it.
pub fn limits_of_same(comparison: &Comparison<'_>) -> Option<String> {
    let watched = what_was_watched(comparison).filter(|_| says_same(comparison))?;
    Some(watched + " What is rarer, or begins later, was not seen.")
}

/// An emulator's times say nothing.
fn what_was_watched(comparison: &Comparison<'_>) -> Option<String> {
    let mut watches = Vec::new();
    for contrast in comparison.contrasts.iter().filter(|contrast| !contrast.is_emulated()) {
        watches.extend(contrast.matches.iter().map(|&cases| Watch::of(contrast.sides(cases))));
    }
    let which = if watches.len() > 1 { "Each case" } else { "Each side" };
    let longest = watches.iter().map(|watch| watch.longest_trial).max()?;
    let mut text = format!(
        "{which} was watched for {}, and the longest trial took {}",
        range(watches.iter().map(|watch| watch.time), number::time),
        number::time(longest),
    );
    let (long, short): (Vec<&Watch>, Vec<&Watch>) =
        watches.iter().partition(|watch| watch.long_trials > 0);
    if !long.is_empty() && !short.is_empty() {
        let times = range(short.iter().map(|watch| watch.longest_trial), number::time);
        text += &format!(" in {} and {times} in the others", number::count(long.len(), "case"));
    }
    Some(text + ".")
}

fn is_within_reach(need: Shortfall) -> bool {
    match need {
        Shortfall::Time(time) => time <= MOST_MORE_TIME,
        Shortfall::Samples(samples) => samples <= MOST_MORE_SAMPLES,
    }
}

/// The threshold within which the row is known to be the same.
fn reach(change: &Change<'_>) -> Option<f64> {
    let interval = change.percent?.interval?;
    Some(interval.high.max(-interval.low).ceil())
}

/// What should settle the open headline rows.
fn advice(comparison: &Comparison<'_>) -> Vec<String> {
    let Some(contrast) =
        comparison.contrasts.iter().find(|contrast| contrast.sampling != Sampling::Rounds)
    else {
        return Vec::new();
    };
    let open = comparison.headlines().filter_map(|change| Some((change.shortfall?, change)));
    let (near, far): (Vec<_>, Vec<_>) =
        open.sorted_by_key(|&(need, _)| need).partition(|&(need, _)| is_within_reach(need));
    let amount = |need| match need {
        Shortfall::Time(time) => format!("{} more", number::rough_time(time.as_secs())),
        Shortfall::Samples(samples) => {
            format!("{samples} more {} a side", contrast.sampling.noun())
        }
    };
    let mut sentences = Vec::new();
    if let Some(&(most, _)) = near.last() {
        let which = if far.is_empty() {
            "the inconclusive rows".into()
        } else {
            format!("{} of the inconclusive rows", near.len())
        };
        let mut sentence = format!("To be settled, {which} need about {}", amount(most));
        let half = amount(near[(near.len() - 1) / 2].0);
        if half != amount(most) {
            sentence += &format!(", and half of them {half}");
        }
        if contrast.sampling == Sampling::PairedRounds {
            let trial_time = Duration::from_nanos(contrast.new.first().run.header.trial_time_ns);
            sentence += &format!(", with trials of {trial_time:?}");
        }
        sentences.push(sentence + ".");
    }
    if let Some(widest) = far.iter().filter_map(|(_, change)| reach(change)).reduce(f64::max) {
        sentences.push(format!(
            "For {} more time will not do: run only those cases, pinned and on a quieter machine, or accept --threshold {widest}.",
            number::count(far.len(), "noisy row"),
        ));
    }
    sentences
}
