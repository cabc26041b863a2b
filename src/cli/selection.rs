//! The arguments that choose cases.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

use crate::model::param::{Ingredient, ValueSet, file_value};
use crate::model::primitive::Primitive;
use crate::plan::{Selection, Setting};
use crate::scenario;
use crate::trial::Scenario;
use crate::workload::pgbench;

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct CaseFlags {
    /// The scenarios [default: all but pgbench and command]
    #[arg(value_name = "SCENARIO", value_parser = scenarios())]
    scenarios: Vec<&'static Scenario>,
    /// The primitives [default: all that the named scenarios take, or else each scenario's usual ones]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = primitives())]
    primitive: Vec<Primitive>,
    /// The values of a parameter: a list, or ranges like 1-8, 0-1000:250 and 1-64:x2
    #[arg(long, value_name = "KEY=V1,V2")]
    set: Vec<Setting>,
    /// Short for --set clients=N
    #[arg(short = 'c', long, value_name = "N")]
    clients: Option<String>,
    /// Short for --set threads=N
    #[arg(short = 'j', long, value_name = "N")]
    threads: Option<String>,
}

pub fn scenarios() -> impl TypedValueParser<Value = &'static Scenario> {
    PossibleValuesParser::new(scenario::ALL.iter().map(|scenario| scenario.name))
        .try_map(|name| scenario::named(&name).ok_or("unknown"))
}

fn primitives() -> impl TypedValueParser<Value = Primitive> {
    PossibleValuesParser::new(Primitive::WAIT_SETS.iter().map(<&str>::from))
        .try_map(|name| name.parse::<Primitive>())
}

const LONGEST_FILE: usize = 32 << 10;

/// Bytes that are not UTF-8, as in a comment in Latin-1, are replaced.
pub fn read_text(path: &Path, most_bytes: usize) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(path)?);
    decoded.take(most_bytes as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= most_bytes,
        "it is longer than {} KiB\n  try: a shorter file",
        most_bytes >> 10
    );
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}

/// The contents of the file or the mix that a value names, unless it is one of the words.
fn contents_of(value: &str, key: &str, words: &[&str]) -> anyhow::Result<Option<String>> {
    let read = |name: &str| {
        if words.contains(&name) {
            return Ok(None);
        }
        let unreadable = || {
            format!("{key} is one of {} or a file, and '{name}' cannot be read", words.join(", "))
        };
        read_text(name.as_ref(), LONGEST_FILE).map(Some).with_context(unreadable)
    };
    if Path::new(value).exists() || !value.contains(['+', '@']) {
        return read(value);
    }
    let mut mix = Vec::new();
    for part in value.split('+') {
        let (name, weight) = part.rsplit_once('@').unwrap_or((part, "1"));
        let weight = weight.parse().ok().filter(|weight| (1..=1_000_000).contains(weight));
        let weight = weight.with_context(|| {
            format!("the weight in '{part}' must be a number from 1 to 1000000")
        })?;
        let contents = read(name)?;
        mix.push(Ingredient {
            weight,
            name: contents.as_deref().map_or(name.into(), file_value),
            contents,
        });
    }
    Ok(Some(serde_json::to_string(&mix)?))
}

/// Replaces each value that names a file or a mix by a name for its contents.
fn read_files(selection: &mut Selection) -> anyhow::Result<()> {
    let specs =
        selection.scenarios().into_iter().flat_map(|scenario| scenario.params).collect_vec();
    for Setting { key, values } in &mut selection.settings {
        let Some(ValueSet::WordsOrFile(words)) =
            specs.iter().find(|spec| spec.key == key).map(|spec| spec.values)
        else {
            continue;
        };
        let mut names = Vec::new();
        for value in values.split(',').map(str::trim) {
            let Some(text) = contents_of(value, key, words)? else {
                names.push(value.to_owned());
                continue;
            };
            names.push(file_value(&text));
            selection.files.insert(file_value(&text), text);
        }
        *values = names.join(",");
    }
    Ok(())
}

impl CaseFlags {
    /// Unless other scenarios are named, it is pgbench. Unless a script is named, one reads and one writes.
    pub fn default_to_pgbench(&mut self) {
        if self.scenarios.is_empty() {
            self.scenarios.push(&pgbench::SCENARIO);
        }
        if self.as_typed().names(&pgbench::SCENARIO)
            && self.set.iter().all(|one| one.key != "script")
        {
            self.set.push(Setting { key: "script".into(), values: "select-only,tpcb-like".into() });
        }
    }

    fn as_typed(&self) -> Selection {
        let short = [("clients", &self.clients), ("threads", &self.threads)];
        let short = short
            .into_iter()
            .filter_map(|(key, values)| Some(Setting { key: key.into(), values: values.clone()? }));
        let settings = self.set.iter().cloned().chain(short).collect();
        Selection {
            scenarios: self.scenarios.clone(),
            primitives: self.primitive.clone(),
            settings,
            ..Selection::default()
        }
    }

    pub fn selection(&self) -> anyhow::Result<Selection> {
        self.selection_with(|_| Ok(()))
    }

    /// `complete` adds what other arguments imply.
    pub fn selection_with(
        &self,
        complete: impl FnOnce(&mut Selection) -> anyhow::Result<()>,
    ) -> anyhow::Result<Selection> {
        let mut selection = self.as_typed();
        complete(&mut selection)?;
        read_files(&mut selection)?;
        selection.check().map_err(anyhow::Error::msg)?;
        Ok(selection)
    }

    /// The same arguments, fit to be posted.
    pub fn public_words(
        &self,
        scrubber: &crate::record::Scrubber,
        aliases: &crate::plan::Aliases,
    ) -> Vec<String> {
        let mut typed = self.as_typed();
        for Setting { key, values } in &mut typed.settings {
            let mut specs = scenario::ALL.iter().flat_map(|scenario| scenario.params);
            // A command's parameter may have any name, even that of another scenario's.
            let is_of_a_command = aliases.keys().any(|[own, _]| own == key);
            if is_of_a_command {
                *values =
                    values.split(',').map(|value| scrubber.choice(key, value.trim())).join(",");
            } else if specs
                .any(|spec| spec.key == key && matches!(spec.values, ValueSet::WordsOrFile(_)))
            {
                // A weight is no address.
                let parts = values.split_inclusive([',', '+', '@']).map(|part| {
                    match part.strip_suffix('@') {
                        Some(name) => scrubber.path(name) + "@",
                        None => scrubber.path(part),
                    }
                });
                *values = parts.collect();
            }
        }
        typed.words()
    }
}
