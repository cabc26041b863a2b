//! How a comparison was made, what it did not see, and what would settle its open rows.

use std::time::Duration;

use itertools::Itertools;

use super::number;
use crate::analysis::{Comparison, Contrast, MARGIN, Sampling, Shortfall, Verdict, Watch};
use crate::model::MIN_SAMPLES;
use crate::model::case::CaseId;
use crate::report::document::Block;

/// Nobody will wait for more, so the advice is then to lower the noise.
const MOST_MORE_TIME: Duration = Duration::from_secs(2 * 3600);
const MOST_MORE_SAMPLES: usize = 200;

/// Such as "3" or "3 to 5".
fn range<T: Ord + Copy>(values: impl Iterator<Item = T>, spell: impl Fn(T) -> String) -> String {
    let Some((least, most)) = values.minmax().into_option() else { return String::new() };
    [spell(least), spell(most)].iter().dedup().join(" to ")
}

pub fn paragraph(comparison: &Comparison<'_>) -> String {
    if comparison.changes().next().is_none() {
        return "No case was measured on both sides.".into();
    }
    let sample = |contrast: &Contrast<'_>| match contrast.sampling {
        Sampling::PairedRounds => "interleaved rounds, paired",
        Sampling::Rounds => "the rounds of one run",
        Sampling::Runs => "whole runs",
        Sampling::Boots => "whole boots",
    };
    let mut sentences = vec![format!(
        "Samples: {}; {} per side.",
        comparison.contrasts.iter().map(sample).unique().join(" or "),
        range(comparison.changes().map(|change| change.view().samples), |size| size.to_string()),
    )];
    if comparison.contrasts.iter().any(Contrast::stopped_when_settled) {
        sentences.push("Each case ran until it was settled, which its interval allows for.".into());
    }
    if comparison.contrasts.iter().any(Contrast::is_provisional) {
        sentences.push(format!(
            "Provisional intervals allow for either side being {MARGIN} times too slow by luck."
        ));
    } else {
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
    if !has_good_news(comparison) {
        sentences.extend(what_was_watched(comparison));
    }
    sentences.extend(advice(comparison));
    sentences.join(" ")
}

fn has_good_news(comparison: &Comparison<'_>) -> bool {
    comparison.headlines().any(|change| matches!(change.verdict(), Verdict::Same | Verdict::Better))
}

/// `better` and `same` are claims about what was watched, so that comes right after them.
pub fn limits_of_good_news(comparison: &Comparison<'_>) -> Option<String> {
    let watched = what_was_watched(comparison).filter(|_| has_good_news(comparison))?;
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
        watches.iter().partition(|watch| watch.has_long_trials);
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

/// What should settle the open headline rows.
fn advice(comparison: &Comparison<'_>) -> Vec<String> {
    let mut open = Vec::new();
    for contrast in &comparison.contrasts {
        open.extend(
            contrast.headlines().filter_map(|row| Some((contrast.shortfall(row)?, contrast))),
        );
    }
    open.sort_by_key(|&(need, _)| need);
    let Some(&(_, contrast)) = open.first() else { return Vec::new() };
    let (near, far): (Vec<_>, Vec<_>) =
        open.into_iter().partition(|&(need, _)| is_within_reach(need));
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
    if !far.is_empty() {
        sentences.push(format!(
            "For {} more time will not do, unless the change is large: run only those cases, pinned and on a quieter machine.",
            number::count(far.len(), "noisy row"),
        ));
    }
    sentences
}

/// For a provisional comparison.
pub fn way_to_a_firm_answer(comparison: &Comparison<'_>) -> Vec<Block> {
    let Some(contrast) = comparison.contrasts.iter().find(|one| one.is_provisional()) else {
        return Vec::new();
    };
    let [base, new] = [contrast.base.first(), contrast.new.first()];
    let mut run =
        new.run.header.command.iter().take_while(|word| *word != "--seed").cloned().collect_vec();
    // That of `cargo bench`, or of another program.
    if run.get(1).is_none_or(|word| word != "run") {
        let cases = || contrast.matches.iter().map(|cases| cases[1]);
        run = vec!["waitbench".into(), "run".into()];
        run.extend(cases().map(|case| case.scenario().into()).unique());
        run.extend(["--primitive".into(), cases().map(CaseId::primitive).unique().join(",")]);
    }
    let with =
        |words: &[&str]| run.iter().cloned().chain(words.iter().map(|&word| word.into())).collect();
    let can_be_variants =
        base.machine().boot_id == new.machine().boot_id && new.run.trials.len() == 1;
    let (text, commands) = if can_be_variants {
        (
            "To make it firm, measure both sides in one run. OLD and NEW are the commands that start a waitbench on each:".into(),
            vec![with(&["--variant", "base=OLD", "--variant", "new=NEW"])],
        )
    } else {
        (
            format!(
                "To make it firm, run each side {MIN_SAMPLES} times or more, in turn, into a directory of its own:"
            ),
            vec![
                with(&["-o", "SIDE/N.jsonl"]),
                ["waitbench", "compare", "base", "new"].map(String::from).into(),
            ],
        )
    };
    vec![Block::Paragraph(text), Block::Commands(commands)]
}
