//! `waitbench compare`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::exit::Exit;
use super::output::Destination;
use crate::analysis::{self, Argument, Comparison, Criteria, Gate};
use crate::model::metric::Metric;

use crate::record::{Experiment, Run};
use crate::report::{self, Report};

pub const EXAMPLES: &str = "\
Examples:
  waitbench compare run.jsonl --full
  waitbench compare before.jsonl after.jsonl
  waitbench compare results/6.1.0 results/6.12.0 --gate
  waitbench compare --by primitive run.jsonl -o changes.png";

#[derive(clap::Args)]
pub struct Arguments {
    /// BASE and then each NEW: a file, or a directory of runs. Files that share a label are one side
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Compare within the files, along variant, primitive, a parameter or a knob. Its first value is the base [default: the only kind of side in one file]
    #[arg(long, value_name = "AXIS")]
    by: Option<String>,
    /// The least change that matters, in percent [default: that of the run, or 1]
    #[arg(long, value_name = "PCT", value_parser = threshold, allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// Judge only these metrics. Where neither direction is better, a rise counts as worse
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metric: Vec<String>,
    /// Exit with 1 if something is worse or only the new side has a fault, and with 125 if the data could not have shown it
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

/// A metric may be typed as a file names it, or as a report does.
fn metric_names(typed: &[String], runs: &[&Run]) -> Result<Vec<String>> {
    let declared =
        runs.iter().flat_map(|run| &run.experiments).flat_map(Experiment::declared_metrics);
    let known = declared.chain(Metric::BUILT_IN.iter().copied()).unique().collect_vec();
    let mut names = Vec::new();
    for name in typed {
        let is_printed = |metric: &&Metric| {
            let printed = [metric.short_name(), report::metric_name(**metric, "pgbench")];
            printed.iter().any(|own| {
                own.replace('-', " ").eq_ignore_ascii_case(&name.replace(['-', '_'], " "))
            })
        };
        let Some(metric) =
            known.iter().find(|metric| metric.name() == name).or(known.iter().find(is_printed))
        else {
            bail!(
                "--metric cannot be '{name}'\n  try: a name as a report prints it, or one of {}",
                known.iter().join(", ")
            );
        };
        names.push(metric.to_string());
    }
    Ok(names)
}

/// One run is compared along what it was made to compare, or along the only thing that varies in it.
fn only_axis<'a>(runs: &[&'a Run]) -> Option<&'a str> {
    let [run] = runs else { return None };
    if run.trials.len() > 1 || run.header.sides.is_some() {
        return Some(run.header.axis());
    }
    analysis::axes(runs).into_iter().exactly_one().ok()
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
        let has_trials =
            loaded.runs.iter().any(|run| run.trial_count() > 0 || !run.faults.is_empty());
        ensure!(
            has_trials,
            "{} holds no finished trial\n  try: `waitbench report` on it, which says why",
            path.display()
        );
    }
    let runs = loaded.iter().flat_map(|loaded| &loaded.runs).collect_vec();
    let metrics = metric_names(&arguments.metric, &runs)?;
    let recorded = Criteria::of(runs.iter().copied()).threshold;
    let criteria = Criteria { threshold: arguments.threshold.unwrap_or(recorded), metrics };
    let comparison = match arguments.by.as_deref().or(only_axis(&runs)) {
        Some(axis) => analysis::by_axis(axis, runs, criteria)?,
        None => {
            let given = loaded.iter().zip(&arguments.files).enumerate();
            let given = given.map(|(position, (loaded, path))| Argument {
                runs: &loaded.runs,
                directory: loaded.is_directory.then(|| directory_name(path, position)),
            });
            analysis::across(&given.collect::<Vec<_>>(), criteria)?
        }
    };
    arguments.destination.deliver(Report::Comparison(&comparison))?;
    Ok(if arguments.gate { gate(&comparison) } else { Exit::Success })
}

pub fn gate(comparison: &Comparison<'_>) -> Exit {
    match Gate::of(comparison) {
        Gate::Pass => Exit::Success,
        Gate::Worse => Exit::Worse,
        Gate::CannotTell(reason) => {
            super::output::tell(&format!("The gate cannot tell. {reason}"));
            Exit::CannotTell
        }
    }
}
