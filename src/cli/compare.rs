//! `waitbench compare`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use super::exit::Exit;
use super::output::Destination;
use crate::analysis::{self, Argument, Criteria, GateResult};
use crate::model::metric::Metric;

use crate::report::Subject;

pub const EXAMPLES: &str = "\
Examples:
  waitbench compare before.jsonl after.jsonl
  waitbench compare results/6.1.0 results/6.12.0 --gate
  waitbench compare --by primitive run.jsonl -o changes.png";

#[derive(clap::Args)]
pub struct Arguments {
    /// BASE and then each NEW: a file, or a directory of runs. Files that share a label are one side
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Compare within the files, along primitive, variant or a parameter. Its first value is the base
    #[arg(long, value_name = "AXIS")]
    by: Option<String>,
    /// The least change that matters, in percent [default: that of the run, or 1]
    #[arg(long, value_name = "PCT", value_parser = threshold, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Judge only these metrics
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = metrics(), hide_possible_values = true)]
    metric: Vec<Metric>,
    /// Exit with 1 if something is worse, and with 125 if the data could not have shown it
    #[arg(long)]
    gate: bool,
    #[command(flatten)]
    destination: Destination,
}

pub fn threshold(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent| (0.0..=1e6).contains(percent))
        .ok_or("write a percentage that is not negative, such as 2 or 0.5")
}

fn metrics() -> impl TypedValueParser<Value = Metric> {
    let judged = Metric::VARIANTS.iter().filter(|metric| metric.better().is_some());
    PossibleValuesParser::new(judged.map(<&str>::from)).try_map(|name| name.parse::<Metric>())
}

/// Its last part alone, because the rest may name a user. If that does too, it is its role.
fn directory_name(path: &Path, position: usize) -> String {
    let whole =
        if path.file_name().is_some() { std::path::absolute(path) } else { path.canonicalize() };
    let name = whole.ok().and_then(|whole| crate::launch::scrubber().directory_name(&whole));
    name.unwrap_or(if position == 0 { "base" } else { "new" }.into())
}

pub fn main(arguments: Arguments) -> Result<Exit> {
    let loaded = super::output::load(&arguments.files)?;
    for (loaded, path) in loaded.iter().zip(&arguments.files) {
        let has_trials = loaded.runs.iter().any(|run| run.trial_count() > 0);
        anyhow::ensure!(
            has_trials,
            "{} holds no finished trial\n  try: `waitbench report` on it, which says why",
            path.display()
        );
    }
    let recorded = Criteria::of(loaded.iter().flat_map(|loaded| &loaded.runs)).threshold;
    let criteria =
        Criteria { threshold: arguments.threshold.unwrap_or(recorded), metrics: arguments.metric };
    let comparison = match &arguments.by {
        Some(axis) => {
            analysis::by_axis(axis, loaded.iter().flat_map(|loaded| &loaded.runs), criteria)?
        }
        None => {
            let given = loaded.iter().zip(&arguments.files).enumerate();
            let given = given.map(|(position, (loaded, path))| Argument {
                runs: &loaded.runs,
                directory: loaded.is_directory.then(|| directory_name(path, position)),
            });
            analysis::across(&given.collect::<Vec<_>>(), criteria)?
        }
    };
    arguments.destination.deliver(Subject::Comparison(&comparison))?;
    Ok(match comparison.gate() {
        GateResult::Worse if arguments.gate => Exit::Worse,
        GateResult::CannotTell if arguments.gate => Exit::CannotTell,
        _ => Exit::Success,
    })
}
