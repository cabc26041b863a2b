//! The arguments that choose cases.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::model::primitive::Primitive;
use crate::plan::{Selection, Setting};
use crate::scenario::{self, Scenario};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Choice {
    /// The scenarios [default: all]
    #[arg(value_name = "SCENARIO", value_parser = scenarios())]
    scenarios: Vec<&'static Scenario>,
    /// The primitives [default: all]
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
    PossibleValuesParser::new(Primitive::VARIANTS).try_map(|name| name.parse::<Primitive>())
}

impl Choice {
    pub fn selection(&self) -> anyhow::Result<Selection> {
        let short = [("clients", &self.clients), ("threads", &self.threads)];
        let short = short
            .into_iter()
            .filter_map(|(key, values)| Some(Setting { key: key.into(), values: values.clone()? }));
        let settings = self.set.iter().cloned().chain(short).collect();
        let selection = Selection {
            scenarios: self.scenarios.clone(),
            primitives: self.primitive.clone(),
            settings,
        };
        selection.check().map_err(anyhow::Error::msg)?;
        Ok(selection)
    }
}
