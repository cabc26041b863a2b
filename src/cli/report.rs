//! `waitbench report`

use std::path::PathBuf;

use anyhow::Result;

use super::output::Destination;
use crate::analysis::Summary;

use crate::report::{Format, Report};

#[derive(clap::Args)]
pub struct Arguments {
    /// Result files, plain or gzipped; a directory of them; or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let loaded = super::output::load(&arguments.files)?;
    let runs = loaded.iter().flat_map(|loaded| &loaded.runs);
    let is_history = arguments.destination.format()? == Format::Csv
        && loaded.iter().any(|loaded| loaded.is_directory);
    let summary = if is_history { Summary::of_each(runs) } else { Summary::of(runs) };
    arguments.destination.deliver(Report::Summary(&summary))
}
