//! What was tested, on what and how, and the way to do it again.

use std::time::Duration;

use itertools::Itertools;

use super::number::{self, count};
use super::priority::Priority;
use crate::analysis::Records;
use crate::analysis::properties::{Properties, Role};
use crate::analysis::{
    Caveats, Comparison, Contrast, Criteria, MARGIN, Sampling, Shortfall, Watch,
};
use crate::model::MIN_SAMPLES;
use crate::model::case::CaseId;
use crate::model::preparation::{Description, Quote};
use crate::record::HIDDEN;
use crate::report::Report;
use crate::report::document::Block;

/// Nobody will wait for more, so the advice is then to lower the noise.
const MAX_MORE_TIME: Duration = Duration::from_secs(2 * 3600);
const MAX_MORE_SAMPLES: usize = 200;

/// Such as "3" or "3 to 5".
fn range<T: Ord + Copy>(values: impl Iterator<Item = T>, spell: impl Fn(T) -> String) -> String {
    let Some((least, most)) = values.minmax().into_option() else { return String::new() };
    [spell(least), spell(most)].iter().dedup().join(" to ")
}

pub fn properties_block(properties: &Properties) -> Block {
    let present = properties
        .iter()
        .filter(|(_, one)| one.items.as_ref().is_none_or(|items| !items.is_empty()));
    Block::Properties(present.map(|(name, property)| (name.clone(), property.text())).collect())
}

/// The machine, and then what each side has of its own.
pub fn machine(report: Report<'_, '_>) -> Vec<(Priority, String)> {
    let groups = report.groups();
    let Records { shared, own } = Records::of(&groups);
    let mut phrases = Vec::new();
    for (name, property) in &shared {
        match (property.text(), property.role) {
            (text, _) if text == "none" || text == "unknown" => {}
            (text, Role::Machine) => phrases.push(text),
            (text, Role::Chosen | Role::Patch | Role::Outcome) => {
                phrases.push(format!("{name} {text}"))
            }
            (_, Role::Side | Role::Detail) => {}
        }
    }
    let mut lines = Vec::new();
    let mut add = |role, line: String| {
        let is_kept = lines.len() < 2 || role == Role::Patch;
        lines.push((if is_kept { Priority::Always } else { Priority::High }, line + "."));
    };
    if !phrases.is_empty() {
        add(Role::Machine, phrases.join("; "));
    }
    for (name, property) in
        own.iter().take(1).flatten().filter(|(_, property)| property.role != Role::Detail)
    {
        let each = groups.iter().zip(&own).map(|(group, own)| (&group.name, own[name].text()));
        let each = each.unique().filter(|(_, text)| text != "none");
        // A side may be named after all that it differs in.
        if each.clone().any(|(side, text)| !text.ends_with(side)) {
            let each = each.map(|(side, text)| format!("{side} has {text}")).join(", ");
            add(property.role, format!("{name}: {each}"));
        }
    }
    // Between separate runs, a difference may be what was meant or may be a mistake.
    if let Report::Comparison(Comparison { axis: None, .. }) = report {
        let details = own[0]
            .iter()
            .filter(|(_, property)| property.role == Role::Detail)
            .map(|(name, _)| name)
            .join(", ");
        if !details.is_empty() {
            add(Role::Detail, format!("The sides also differ in {details}"));
        }
    }
    lines
}

fn description(caveats: &Caveats<'_>) -> Description {
    let experiments = caveats.runs.iter().flat_map(|run| &run.experiments);
    Description::of_all(experiments.map(|experiment| &experiment.description))
}

/// A side that an older release has measured may have had fewer checks, or none.
fn checked(caveats: &Caveats<'_>) -> Option<String> {
    let sides =
        caveats.runs.iter().flat_map(|run| &run.trials).filter(|side| !side.by_case.is_empty());
    let sides = sides.map(|side| &side.checked).collect_vec();
    let mut names = Vec::new();
    for check in sides.iter().copied().flatten().sorted().dedup() {
        let is_everywhere = sides.iter().all(|side| side.contains(check));
        names.push(format!("{check}{}", if is_everywhere { "" } else { " (not on every side)" }));
    }
    let is_clean = caveats.runs.iter().all(|run| run.faults.is_empty());
    let finding = if is_clean { "Checked, and clean" } else { "Checked" };
    (!names.is_empty()).then(|| format!("{finding}: {}.", names.join(", ")))
}

/// `better` and `same` are claims about what was watched. An emulator's times say nothing.
fn samples(comparison: &Comparison<'_>) -> Option<String> {
    let rows = comparison
        .contrasts
        .iter()
        .flat_map(|contrast| contrast.headlines().map(move |row| (contrast, row)));
    let watches = rows.map(|(contrast, row)| Watch::of(contrast.sides(row.cases()))).collect_vec();
    let samples = range(watches.iter().map(|watch| watch.trials), |count| count.to_string());
    let pairs = if samples == "1" { "pair" } else { "pairs" };
    let contrast = &comparison.contrasts[0];
    let mut text = match contrast.sampling {
        Sampling::PairedRounds => {
            format!("{samples} {pairs} of {} in random order", contrast.new.first().noun())
        }
        Sampling::Rounds => format!("{samples} trials a side"),
        whole => format!(
            "{} {} a side",
            range(comparison.headlines().map(|row| row.view().samples), |count| count.to_string()),
            whole.noun()
        ),
    };
    let longest = watches.iter().map(|watch| watch.longest_trial).max()?;
    if !contrast.is_emulated() {
        let watched = range(watches.iter().map(|watch| watch.time), number::time);
        text += &format!(", watched for {watched}, at most {} at a stretch", number::time(longest));
    }
    Some(text + ".")
}

/// What should settle half of the open headlines.
fn advice(comparison: &Comparison<'_>) -> Option<String> {
    let contrasts = comparison.contrasts.iter();
    let open = contrasts
        .flat_map(|contrast| contrast.headlines().filter_map(|row| contrast.shortfall(row)));
    let open = open.sorted().collect_vec();
    let which = if open.len() > 1 { "half of the unclear rows" } else { "the unclear row" };
    Some(match *open.get(open.len().checked_sub(1)? / 2)? {
        Shortfall::Time(time) if time <= MAX_MORE_TIME => {
            format!("About {} more should settle {which}.", number::rough_time(time.as_secs()))
        }
        Shortfall::Samples(samples) if samples <= MAX_MORE_SAMPLES => {
            format!(
                "About {samples} more {} a side should settle {which}.",
                comparison.contrasts[0].sampling.noun()
            )
        }
        _ => format!("To settle {which}, use fewer cases, pinned and on a quieter machine."),
    })
}

pub fn sentences(report: Report<'_, '_>) -> Vec<(Priority, String)> {
    let caveats = report.caveats();
    let mut all = Vec::new();
    let mut add =
        |priority, texts: Vec<String>| all.extend(texts.into_iter().map(|text| (priority, text)));
    match report {
        Report::Summary(summary) => {
            let rounds =
                range(summary.entries.iter().map(|entry| entry.figures[0].rounds), |count| {
                    count.to_string()
                });
            let runs = count(caveats.runs.len(), "run");
            let noun = report.groups().first().map_or("trials", |group| group.first().noun());
            let text = format!(
                "Medians per op over the {noun} ({rounds} a case), each a fresh process, from {runs}."
            );
            add(Priority::Always, Vec::from_iter((!rounds.is_empty()).then_some(text)));
        }
        Report::Comparison(comparison) => {
            add(Priority::Always, Vec::from_iter(samples(comparison)));
            let threshold = comparison.criteria.threshold;
            if threshold != Criteria::USUAL_THRESHOLD {
                add(Priority::High, vec![format!("The threshold is {threshold}%.")]);
            }
            if comparison.contrasts.iter().any(Contrast::is_provisional) {
                add(
                    Priority::Low,
                    vec![format!(
                        "The margin allows for either side being {MARGIN} times too slow by luck."
                    )],
                );
            }
            let undirected = comparison
                .changes()
                .map(|row| row.metric)
                .filter(|one| one.better().is_none())
                .unique();
            add(
                Priority::High,
                undirected
                    .map(|metric| {
                        format!("{metric} has no better direction, so a rise is called worse.")
                    })
                    .collect(),
            );
            add(Priority::Low, Vec::from_iter(advice(comparison)));
        }
    }
    add(Priority::Always, Vec::from_iter(checked(caveats)));
    add(Priority::High, description(caveats).sentences);
    all.extend(machine(report));
    all
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

/// The commands that repeat the runs, or that make a provisional answer firm, and the words that lead to them.
pub fn next_command(report: Report<'_, '_>) -> (String, Vec<Vec<String>>) {
    if let Report::Comparison(comparison) = report
        && let Some(contrast) = comparison.contrasts.iter().find(|one| one.is_provisional())
    {
        return way_to_a_firm_answer(contrast);
    }
    let commands = report
        .caveats()
        .runs
        .iter()
        .map(|run| run.header.words().to_vec())
        .unique()
        .take(2)
        .collect_vec();
    let has_gaps = commands.iter().flatten().any(|word| word.contains(HIDDEN));
    (
        if has_gaps {
            format!("To repeat it ({HIDDEN} is what only --hide-nothing keeps):")
        } else {
            "To repeat it:".into()
        },
        commands,
    )
}

fn way_to_a_firm_answer(contrast: &Contrast<'_>) -> (String, Vec<Vec<String>>) {
    let [base, new] = [contrast.base.first(), contrast.new.first()];
    let mut run = new.run.header.words().to_vec();
    // That of `cargo bench`, or of another program.
    if run.get(1).is_none_or(|word| word != "run") {
        let scenarios =
            contrast.matches.iter().map(|cases| cases[1]).map(CaseId::scenario).unique();
        run = words("waitbench run");
        run.extend(scenarios.exactly_one().map(String::from));
    }
    if base.machine().boot_id == new.machine().boot_id && new.run.trials.len() == 1 {
        run.extend(words("--variant base=OLD --variant new=NEW"));
        return (
            "To make it firm, measure both in one run. OLD and NEW each start a waitbench:".into(),
            vec![run],
        );
    }
    run.extend(words("-o SIDE/N.jsonl"));
    let advice = format!("To make it firm, run each side {MIN_SAMPLES} times or more, in turn:");
    (advice, vec![run, words("waitbench compare base new")])
}

pub fn in_full(report: Report<'_, '_>) -> Vec<Block> {
    let caveats = report.caveats();
    let groups = report.groups();
    let Records { shared, own } = Records::of(&groups);
    let method = sentences(report).into_iter().map(|(_, text)| text).join(" ");
    let mut blocks = vec![Block::Heading("Method".into()), Block::Paragraph(method)];
    blocks.extend([Block::Heading("Machine".into()), properties_block(&shared)]);
    for (group, own) in groups.iter().zip(&own).filter(|(_, own)| !own.is_empty()) {
        let own = own.iter().map(|(name, property)| (name.clone(), property.text()));
        blocks.extend([Block::Subheading(group.name.clone()), Block::Properties(own.collect())]);
    }
    let Description { quotes, commands, .. } = description(caveats);
    if !commands.is_empty() {
        blocks.extend([Block::Heading("By hand".into()), Block::Commands(commands)]);
    }
    for Quote { name, lines, .. } in quotes {
        blocks.extend([Block::Subheading(name), Block::Quote(lines)]);
    }
    let runs = caveats.runs.iter().unique_by(|run| run.header.words());
    let commands = runs.map(|run| run.header.command.clone());
    blocks.extend([Block::Heading("To reproduce".into()), Block::Commands(commands.collect())]);
    blocks
}
