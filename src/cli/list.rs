//! `waitbench list`

use anyhow::{Error, Result};

use super::output;
use super::selection::CaseFlags;
use super::side::Side;
use super::variants::Variants;
use crate::launch::{self, Functions, signals};
use crate::model::param::{Spec, ValueSet};
use crate::model::primitive::Primitive;
use crate::plan::{Plan, UsableCpus};
use crate::scenario;
use crate::trial::Scenario;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: CaseFlags,
    #[command(flatten)]
    pub variants: Variants,
}

/// Case ids stand alone on their lines, and all else is a comment. They are those of the first side.
pub fn main(arguments: &Arguments) -> Result<()> {
    let Arguments { choice, variants } = arguments;
    let mut selection = choice.selection()?;
    variants.check(&selection)?;
    variants.narrow(&mut selection);
    signals::watch()?;
    // A list is not worth a reboot.
    let base = Side { switch: None, ..variants.sides(&launch::scrubber())?.swap_remove(0) };
    let targets = variants.start(&[base], None, Plan::TIMEOUT, Functions::Unwanted)?;
    let machines = [UsableCpus::new(targets[0].launcher.host(), None).map_err(Error::msg)?];
    let cases = selection.cases(&machines).map_err(Error::msg)?;
    let mut paragraphs = Vec::new();
    for cases in cases.chunk_by(|a, b| a.scenario() == b.scenario()) {
        let scenario = scenario::of(&cases[0])?;
        let mut text = format!("# {}: {}\n", scenario.name, scenario.op);
        text.extend(
            scenario.params.iter().map(|spec| format!("#   {}\n", describe(scenario, spec))),
        );
        for case in cases {
            text += &match machines[0].admit(case) {
                Ok(_) => format!("{case}\n"),
                Err(reason) => format!("# skipped {case} ({reason})\n"),
            };
        }
        paragraphs.push(text);
    }
    output::print(paragraphs.join("\n"))
}

fn describe(scenario: &Scenario, spec: &Spec) -> String {
    let values = match spec.values {
        ValueSet::Words(words) => words.join(", "),
        ValueSet::Any => "any word".into(),
        ValueSet::WordsOrFile(words) => words.join(", ") + ", or a file",
        ValueSet::Numbers { least, most, word: None } => format!("{least} to {most}"),
        ValueSet::Numbers { least, most, word: Some(word) } => {
            format!("{word}, or {least} to {most}")
        }
    };
    let taken = Primitive::WAIT_SETS.iter().filter(|&&primitive| scenario.takes(primitive));
    let (concerned, others): (Vec<&Primitive>, Vec<_>) =
        taken.partition(|&&primitive| (spec.concerns)(primitive));
    let names: Vec<&str> = concerned.into_iter().map(Into::into).collect();
    let only =
        if others.is_empty() { String::new() } else { format!("; for {}", names.join(", ")) };
    format!("{}: {} ({values}{only})", spec.key, spec.about)
}
