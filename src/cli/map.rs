//! `waitbench map`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use platform::cpu::CpuSet;

use super::output::{self, Destination};
use super::values::{spell_time, time};
use crate::analysis::Summary;
use crate::launch::{self, Local, Target, signals};
use crate::plan::{UsableCpus, plan_map};
use crate::record::{Header, SOLE_VARIANT, Writer};
use crate::report::{Format, Report};

pub const EXAMPLES: &str = "\
Examples:
  waitbench map
  waitbench map --cpus 0-63 --time 2m -o map.html";

#[derive(clap::Args)]
pub struct Arguments {
    /// The CPUs to map, as in 0,2-5
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuSet>,
    /// The budget. If it has no room for all pairs, they are sampled [default: up to 30s]
    #[arg(long, value_name = "TIME", value_parser = time::<86_400>)]
    time: Option<Duration>,
    /// The format [default: by the extension of -o, or text]
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// Write the map to this file. A *.jsonl or *.jsonl.gz gets the results, which otherwise go under results/
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn main(arguments: Arguments) -> Result<()> {
    let began = Instant::now();
    let Arguments { cpus, time, format, mut output } = arguments;
    let results = output.take_if(|path| {
        [".jsonl", ".jsonl.gz"].iter().any(|end| path.to_string_lossy().ends_with(end))
    });
    let destination = Destination::new(format, output)?;
    signals::watch()?;
    let mut targets = [Target::new(SOLE_VARIANT, Local::new()?, cpus.as_ref())];
    let usable = UsableCpus::new(targets[0].launcher.host(), cpus.as_ref()).map_err(Error::msg)?;
    let plans = [plan_map(usable, time, fastrand::u64(..1_000_000)).map_err(Error::msg)?];
    let mut command = vec!["waitbench".into(), "map".into()];
    command.extend(cpus.iter().flat_map(|cpus| ["--cpus".into(), cpus.to_string()]));
    command.extend(time.iter().flat_map(|&time| ["--time".into(), spell_time(time)]));
    let header = Header { command, cpus, ..launch::header(&plans, &targets) };
    let mut writer = Writer::create(results.as_deref(), header, launch::scrubber())?;
    let outcome = launch::conduct(&plans, &mut targets, &mut writer, began).and(writer.finish());
    output::tell(&format!("results: {}", writer.path.display()));
    outcome?;
    destination.deliver(Report::Summary(&Summary::of([&writer.run])))
}
