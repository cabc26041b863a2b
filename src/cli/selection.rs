//! The arguments that choose cases.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

use crate::model::param::{ValueSet, file_value};
use crate::model::primitive::Primitive;
use crate::plan::{Selection, Setting};
use crate::scenario;
use crate::trial::Scenario;

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Choice {
    /// The scenarios [default: all but pgbench]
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

/// It travels to each trial on its command line.
const LONGEST_FILE: usize = 32 << 10;

/// Replaces each value that names a file by a name for its contents.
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
            if words.contains(&value) {
                names.push(value.to_owned());
                continue;
            }
            let decode = |file| {
                DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
            };
            let text = File::open(value)
                .and_then(|file| io::read_to_string(decode(file).take(LONGEST_FILE as u64 + 1)));
            let text = text.with_context(|| {
                format!(
                    "{key} is one of {} or a file, and '{value}' cannot be read",
                    words.join(", ")
                )
            })?;
            ensure!(
                text.len() <= LONGEST_FILE,
                "{value} is longer than {} KiB\n  try: a shorter {key}",
                LONGEST_FILE >> 10
            );
            let text = text.replace("\r\n", "\n");
            names.push(file_value(&text));
            selection.files.insert(file_value(&text), text);
        }
        *values = names.join(",");
    }
    Ok(())
}

impl Choice {
    fn as_typed(&self) -> Selection {
        let short = [("clients", &self.clients), ("threads", &self.threads)];
        let short = short
            .into_iter()
            .filter_map(|(key, values)| Some(Setting { key: key.into(), values: values.clone()? }));
        let settings = self.set.iter().cloned().chain(short).collect();
        Selection {
            files: BTreeMap::new(),
            scenarios: self.scenarios.clone(),
            primitives: self.primitive.clone(),
            settings,
        }
    }

    pub fn selection(&self) -> anyhow::Result<Selection> {
        let mut selection = self.as_typed();
        read_files(&mut selection)?;
        selection.check().map_err(anyhow::Error::msg)?;
        Ok(selection)
    }

    /// The same arguments, fit to be posted.
    pub fn public_words(&self, scrubber: &crate::record::Scrubber) -> Vec<String> {
        let scrub =
            |word: String| if word.contains(['/', '.']) { scrubber.setting(&word) } else { word };
        self.as_typed().words().into_iter().map(scrub).collect()
    }
}
