//! The arguments of the scenario `command`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ArgMatches;
use itertools::Itertools;

use super::side::Side;
use super::values::{named, plain_words, spell_flags};
use crate::launch::Target;
use crate::model::case::is_word;
use crate::model::metric::{Better, Metric};
use crate::model::param::{Param, Spec, ValueSet};
use crate::plan::{Selection, Setting};
use crate::record::Scrubber;
use crate::trial::{Scenario, Workload};
use crate::workload::command::words::keys;
use crate::workload::command::{COMMAND, Choice, Named, Pattern, Program, SCENARIO};
use crate::workload::program;

/// `compare --by` has its own meaning for these.
const RESERVED_KEYS: [&str; 2] = ["primitive", "variant"];

#[derive(clap::Args)]
#[command(next_help_heading = "Commands")]
pub struct Commands {
    /// A command to measure, which is given to no shell. {KEY} in it stands for each value of --set KEY. The first is the base
    #[arg(long, value_name = "NAME=COMMAND", value_parser = command)]
    command: Vec<Named>,
    /// A command that runs untimed before each
    #[arg(long, value_name = "COMMAND", value_parser = |text: &str| plain_words(text).map(|words| Named { name: "--prepare".into(), words }))]
    prepare: Option<Named>,
    /// A metric of which more is better: the first group of the last match in the output. The first pattern is the headline
    #[arg(long, value_name = "NAME=REGEX", value_parser = |text: &str| pattern(text, Better::Higher))]
    higher: Vec<Pattern>,
    /// The same, where less is better
    #[arg(long, value_name = "NAME=REGEX", value_parser = |text: &str| pattern(text, Better::Lower))]
    lower: Vec<Pattern>,
    /// A further file, directory or program that the commands need in a guest
    #[arg(long, value_name = "PATH")]
    carry: Vec<PathBuf>,
    /// Both kinds, in the order in which they were typed.
    #[arg(skip)]
    patterns: Vec<Pattern>,
}

fn plainly_named(text: &str) -> Result<(String, &str), String> {
    let (name, rest) = named(text)?;
    if is_word(&name) {
        Ok((name, rest))
    } else {
        Err("write NAME=..., with a name of letters, digits and -_.".into())
    }
}

fn command(text: &str) -> Result<Named, String> {
    let (name, command) = plainly_named(text)?;
    Ok(Named { name, words: plain_words(command)? })
}

fn pattern(text: &str, better: Better) -> Result<Pattern, String> {
    let (name, regex) = plainly_named(text)?;
    if Metric::built_in(&name).is_some() {
        return Err(format!("{name} is a metric of waitbench's own; choose another name"));
    }
    let pattern = Pattern { name, better, regex: regex.into() };
    pattern.compile().map(|_| pattern)
}

impl Commands {
    pub fn order_patterns(&mut self, typed: &ArgMatches) {
        let positions =
            ["higher", "lower"].into_iter().flat_map(|flag| typed.indices_of(flag)).flatten();
        let all = positions
            .zip(self.higher.iter().chain(&self.lower))
            .sorted_by_key(|&(position, _)| position);
        self.patterns = all.map(|(_, pattern)| pattern.clone()).collect();
    }

    /// Gives the scenario the commands as values, and a parameter for each setting that one of them uses.
    pub fn complete(&self, selection: &mut Selection, scrubber: &Scrubber) -> Result<()> {
        if self.command.is_empty() {
            let is_unused =
                self.prepare.is_none() && self.patterns.is_empty() && self.carry.is_empty();
            ensure!(
                is_unused && !selection.names(&SCENARIO),
                "there is no command to measure\n  try: waitbench run command --command NAME=COMMAND"
            );
            return Ok(());
        }
        let names = self.command.iter().map(|command| &*command.name.clone().leak()).collect_vec();
        ensure!(
            names.iter().all_unique(),
            "two commands have the same name\n  try: a name of its own for each"
        );
        ensure!(
            self.patterns.iter().map(|pattern| &pattern.name).all_unique(),
            "two patterns have the same name\n  try: a name of its own for each"
        );
        let mut params = SCENARIO.params.to_vec();
        for spec in params.iter_mut().filter(|spec| spec.key == COMMAND.spec.key) {
            *spec = Spec {
                values: ValueSet::Words(names.clone().leak()),
                ..spec.preset(names.join(",").leak())
            };
        }
        let all_words =
            || self.command.iter().chain(&self.prepare).flat_map(|command| &command.words);
        for key in selection.settings.iter().map(|setting| &setting.key).sorted().dedup() {
            let is_free = is_word(key)
                && !RESERVED_KEYS.contains(&&**key)
                && params.iter().all(|spec| spec.key != key);
            if is_free && all_words().flat_map(|word| keys(word)).any(|(own, _)| own == key) {
                params.push(Param::any(key.clone().leak(), "", "").spec);
            }
        }
        for (key, _) in all_words().flat_map(|word| keys(word)).filter(|&(_, is_sure)| is_sure) {
            ensure!(
                params.iter().any(|spec| spec.key == key),
                "{{{key}}} in a command has no value\n  try: --set {key}=VALUES, or a space before the }} if the braces are the program's own"
            );
        }
        let is_free =
            |key: &str| params[SCENARIO.params.len()..].iter().any(|spec| spec.key == key);
        for Setting { key, values } in selection.settings.iter_mut().filter(|one| is_free(&one.key))
        {
            let mut public = Vec::new();
            for value in values.split(',').map(str::trim) {
                let is_range = value.split_once('-').is_some_and(|(from, to)| {
                    [from, to].iter().all(|end| end.parse::<u32>().is_ok())
                });
                if is_word(value) && !is_range && scrubber.choice(key, value) != value {
                    let alias = format!("hidden{}", selection.aliases.len() + 1);
                    selection.aliases.insert([key.clone(), alias.clone()], value.into());
                    public.push(alias);
                } else {
                    public.push(value.into());
                }
            }
            *values = public.join(",");
        }
        selection.scenarios.retain(|scenario| scenario.name != SCENARIO.name);
        selection
            .scenarios
            .push(Box::leak(Box::new(Scenario { params: params.leak(), ..SCENARIO })));
        Ok(())
    }

    pub fn equip(
        &self,
        target: &mut Target,
        side: &Side,
        threshold: f64,
        selection: &Selection,
    ) -> Result<()> {
        let carried = self.carry.iter().map(std::path::absolute).try_collect()?;
        let choice = Choice {
            commands: self.command.clone(),
            prepare: self.prepare.clone(),
            patterns: self.patterns.clone(),
            threshold,
            carried,
            private_values: selection.aliases.values().cloned().collect(),
            directory: side.directory.clone(),
        };
        if !self.command.is_empty() {
            target.extras.choose(Program.name(), &choice)?;
        }
        Ok(())
    }

    /// The parameter that makes the sides, if the commands do.
    pub fn sides(&self, targets: &[Target]) -> Option<String> {
        (self.command.len() > 1 && targets.len() == 1).then(|| COMMAND.spec.key.into())
    }

    /// The same arguments, fit to be posted.
    pub fn public_words(&self, scrubber: &Scrubber) -> Vec<String> {
        let public = |one: &Named| scrubber.command(&one.words, program::exists);
        let mut flags = vec![
            (
                "--command",
                self.command.iter().map(|one| format!("{}={}", one.name, public(one))).collect(),
            ),
            ("--prepare", self.prepare.iter().map(public).collect()),
            (
                "--carry",
                self.carry.iter().map(|path| scrubber.path(&path.to_string_lossy())).collect(),
            ),
        ];
        for Pattern { name, better, regex } in &self.patterns {
            let flag = if *better == Better::Higher { "--higher" } else { "--lower" };
            flags.push((flag, vec![format!("{name}={}", scrubber.hide(regex))]));
        }
        spell_flags(flags)
    }
}
