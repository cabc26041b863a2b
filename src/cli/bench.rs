//! Runs trials for the criterion benches, so that they measure and record just
//! as `run` does.
//!
//! It prints the cases that can run and an empty line. Then it answers each
//! case id with the metrics of one trial. When its input ends, it prints the
//! tables of what was measured.

use std::fs;
use std::io::{self, BufRead};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::output;
use super::selection::Choice;
use crate::analysis::{Summary, explain_skips, properties};
use crate::launch::{Local, Runner, Target, header};
use crate::model::case::CaseId;
use crate::model::outcome::Outcome;
use crate::model::request::Request;
use crate::model::request::TrialKind;
use crate::plan::{Plan, PlannedTrial, UsableCpus};
use crate::record::{Header, Line, SOLE_VARIANT, Writer};
use crate::report::{self, Block, Document};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The bench's name
    #[arg(long)]
    name: String,
    /// The process that started the bench
    #[arg(long)]
    caller: u32,
    /// The file through which one bench hands the result file to the next
    #[arg(long)]
    baton: PathBuf,
    /// Where the result file goes
    #[arg(long)]
    directory: PathBuf,
    #[command(flatten)]
    choice: Choice,
}

/// cargo runs its benches one after another, in the order of their names.
#[derive(Serialize, Deserialize)]
struct OpenResult {
    name: String,
    caller: u32,
    results: PathBuf,
}

impl Arguments {
    /// Goes on with the file of the same `cargo bench`, if it has one yet.
    fn inherit(&self, header: &Header) -> Option<Writer> {
        let baton: OpenResult = serde_json::from_slice(&fs::read(&self.baton).ok()?).ok()?;
        let follows = baton.caller == self.caller
            && baton.name < self.name
            && baton.results.starts_with(&self.directory);
        follows
            .then(|| Writer::reopen(&baton.results).ok())?
            .filter(|writer| writer.run.header.variants == header.variants)
    }

    fn hand_on(&self, writer: &Writer) -> Result<()> {
        let baton = OpenResult {
            name: self.name.clone(),
            caller: self.caller,
            results: writer.path.clone(),
        };
        self.baton.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(&self.baton, serde_json::to_vec(&baton)?)?)
    }
}

fn step(case: usize) -> PlannedTrial {
    PlannedTrial { case, variant: 0, kind: TrialKind::Timing }
}

pub fn serve(arguments: &Arguments) -> Result<()> {
    let mut targets = [Target::new(SOLE_VARIANT, Local::new()?, None)];
    let machines = [UsableCpus::new(targets[0].launcher.host(), None).map_err(Error::msg)?];
    let cases = arguments.choice.selection()?.cases(&machines).map_err(Error::msg)?;
    let (trial_time, timeout) =
        (humantime::parse_duration(Plan::TRIAL_TIME)?, humantime::parse_duration(Plan::TIMEOUT)?);
    let plan = Plan { cases, trial_time, timeout, seed: 0 };

    let mut unable = Vec::new();
    for (index, case) in plan.cases.iter().enumerate() {
        let probe =
            Request { duration: Duration::from_millis(1), ..plan.request(step(index), 0, None) };
        match targets[0].launcher.launch(&probe)? {
            Outcome::Skipped(_) => unable.push(index),
            _ => output::print(format!("{case}\n"))?,
        }
    }
    output::print("\n")?;
    let mut requests = io::stdin().lock().lines().peekable();
    if requests.peek().is_none() {
        return Ok(());
    }

    let began = Instant::now();
    let header =
        Header { command: vec!["cargo".into(), "bench".into()], ..header(&plan, &targets) };
    let earlier = arguments.inherit(&header);
    let is_first = earlier.is_none();
    let mut writer = earlier.map_or_else(|| Writer::create_in(&arguments.directory, header), Ok)?;
    arguments.hand_on(&writer)?;
    let done = |case| {
        writer.run.trials[0]
            .by_case
            .get(case)
            .and_then(|samples| samples.last())
            .map_or(0, |last| last.round + 1)
    };
    let mut rounds: Vec<u32> = plan.cases.iter().map(done).collect();
    let mut runner = Runner::new(&plan, &mut targets, &mut writer)?;
    for index in unable {
        runner.perform(step(index), rounds[index])?;
    }
    for request in requests {
        let case: CaseId = request?.parse().map_err(Error::msg)?;
        let index = plan.cases.iter().position(|known| *known == case).context("no such case")?;
        // A spoiled trial is made again.
        let metrics = (0..3).find_map(|_| runner.perform(step(index), rounds[index]).transpose());
        output::print(
            serde_json::to_string(
                &metrics.with_context(|| format!("{case} could not be measured"))??,
            )? + "\n",
        )?;
        rounds[index] += 1;
    }
    writer.append(&Line::End { wall_ns: began.elapsed().as_nanos() as u64 })?;
    output::print(tables(&writer, &plan, is_first))
}

fn tables(writer: &Writer, plan: &Plan, with_machine: bool) -> String {
    let (summary, scenario) = (Summary::of([&writer.run]), plan.cases[0].scenario());
    let mut blocks = Vec::from_iter(
        with_machine.then(|| report::machine_block(&properties::of(summary.groups[0].first()))),
    );
    blocks.extend(report::brief_tables(&summary, scenario));
    let skips = summary
        .caveats
        .distinct_skips()
        .into_iter()
        .filter(|(case, _)| case.scenario() == scenario);
    blocks.push(Block::List(
        explain_skips(skips).iter().map(|line| format!("Skipped {line}.")).collect(),
    ));
    let (text, path) =
        (report::text::render(&Document { title: String::new(), blocks }), writer.path.display());
    format!(
        "{text}\nThe trials (not interleaved) are in {path}\nFor the whole report: cargo run --release -- report {path}\n\n"
    )
}
