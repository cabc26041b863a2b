//! Runs trials for the criterion benches, so that they measure, record and judge just as `run` does.
//!
//! It prints the metric's unit, the cases that can run and an empty line, and reads those that are wanted until its
//! input ends. It measures them in interleaved rounds, and prints a line of JSON for each and an
//! empty line. Last come the tables and the verdicts.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::output;
use super::selection::Choice;
use crate::analysis::{
    self, Argument, Comparison, Criteria, Source, Summary, explain_skips, properties,
};
use crate::launch::{self, Local, Target, signals};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::outcome::Outcome;
use crate::model::request::TrialKind;
use crate::plan::{Budget, Options, Plan, PlannedTrial, UsableCpus, length};
use crate::record::{self, Header, Run, SOLE_VARIANT, Writer};
use crate::report::{self, Block, Document, Format, Subject};
use crate::scenario;
use crate::trial::Scenario;

/// It pays for one long trial, and keeps all the benches within five minutes.
const TIME_PER_CASE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The bench's name
    #[arg(long)]
    name: String,
    /// The metric that criterion is given
    #[arg(long, value_parser = |name: &str| Metric::built_in(name).ok_or("no such metric"))]
    metric: Metric,
    /// The process that started the bench
    #[arg(long)]
    caller: u32,
    /// The file through which one bench hands the result file to the next. Without it, the cases are only listed
    #[arg(long)]
    handover: Option<PathBuf>,
    /// Where the result file goes
    #[arg(long)]
    directory: PathBuf,
    #[arg(long)]
    seconds_per_case: Option<f64>,
    /// Make this many rounds, whatever they take
    #[arg(long)]
    rounds: Option<u32>,
    /// The result file to compare with, if it exists
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Where to keep this bench's trials as a later one's baseline
    #[arg(long)]
    save: Option<PathBuf>,
    #[command(flatten)]
    choice: Choice,
}

/// What the benches of one `cargo bench` have done so far. cargo runs them one after another.
#[derive(Default, Serialize, Deserialize)]
struct Handover {
    caller: u32,
    benches: Vec<String>,
    /// From the first that measured something.
    results: Option<PathBuf>,
}

impl Handover {
    fn save(&self, path: &Path) -> Result<()> {
        write_with_parents(path, &serde_json::to_vec(self)?)
    }

    /// Once every scenario has had its bench, they are summed up.
    fn conclude(&self) -> Result<()> {
        let has_run = |scenario: &&Scenario| {
            scenario.workload().is_some() || self.benches.iter().any(|name| name == scenario.name)
        };
        let Some(path) = self.results.as_ref().filter(|_| scenario::ALL.iter().all(has_run)) else {
            return Ok(());
        };
        output::print(
            report::first_screen(&Summary::of(&record::load(path)?.runs)) + &way_to_the_rest(path),
        )
    }
}

#[derive(Serialize)]
struct Answer<'a> {
    case: &'a CaseId,
    samples: Vec<f64>,
    has_changed: bool,
}

impl Arguments {
    /// The handover of the same `cargo bench`, or else a new one, with this bench added.
    fn take_over(&self, path: &Path) -> Handover {
        let is_ours = |last: &Handover| {
            last.caller == self.caller
                && !last.benches.contains(&self.name)
                && last.results.as_ref().is_none_or(|path| path.starts_with(&self.directory))
        };
        let last = fs::read(path).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let mut handover = last.filter(is_ours).unwrap_or_default();
        handover.caller = self.caller;
        handover.benches.push(self.name.clone());
        handover
    }

    /// The file of the benches before this one, or else a new one. Also tells whether it is new.
    fn open_file(&self, earlier: Option<&Path>, header: Header) -> Result<(Writer, bool)> {
        let earlier = earlier.and_then(|path| Writer::reopen(path, launch::scrubber()).ok());
        match earlier.filter(|writer| writer.has_the_variants_of(&header)) {
            Some(writer) => Ok((writer, false)),
            None => Ok((Writer::create_in(&self.directory, header, launch::scrubber())?, true)),
        }
    }
}

fn write_with_parents(path: &Path, contents: &[u8]) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, contents))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Gives the cases that are wanted, and their number. Those that cannot run are among the former,
/// so that the record says why.
fn negotiate(plan: &Plan, target: &mut Target, metric: Metric) -> Result<(Vec<CaseId>, usize)> {
    output::print(format!("{}\n", metric.unit().name()))?;
    let mut offered = HashSet::new();
    for (index, case) in plan.cases.iter().enumerate() {
        let probe = plan.request(
            PlannedTrial { case: index, variant: 0, kind: TrialKind::Timing },
            0,
            None,
            &target.extras,
        );
        if !matches!(target.launcher.launch(&probe)?, Outcome::Skipped(_)) {
            output::print(format!("{case}\n"))?;
            offered.insert(case.to_string());
        }
    }
    output::print("\n")?;
    let wanted: HashSet<String> = io::stdin().lines().collect::<io::Result<_>>()?;
    let mut cases = plan.cases.clone();
    cases.retain(|case| wanted.contains(&case.to_string()) || !offered.contains(&case.to_string()));
    Ok((cases, wanted.len()))
}

pub fn serve(arguments: &Arguments) -> Result<()> {
    let mut targets = [Target::new(SOLE_VARIANT, Local::new()?, None)];
    let host = targets[0].launcher.host().clone();
    let machines = [UsableCpus::new(&host, None).map_err(Error::msg)?];
    let seed = fastrand::u64(..1_000_000);
    let plan = |cases, budget, trial_time| {
        let options = Options {
            budget,
            time_per_case: Some(TIME_PER_CASE),
            trial_time: Some(trial_time),
            seed,
            ..Options::default()
        };
        Plan::all(cases, &machines, &options).map_err(Error::msg)
    };
    let cases = arguments.choice.selection()?.cases(&machines).map_err(Error::msg)?;
    let probes = plan(cases, Some(Budget::Rounds(1)), length::SHORTEST)?;
    let (cases, wanted) = negotiate(&probes[0], &mut targets[0], arguments.metric)?;
    let Some(handover_path) = &arguments.handover else { return output::print("\n") };
    let mut handover = arguments.take_over(handover_path);
    if wanted == 0 {
        output::print("\n")?;
        handover.save(handover_path)?;
        return handover.conclude();
    }
    signals::watch()?;
    let mut budget = arguments.rounds.map(Budget::Rounds);
    if let (None, Some(seconds)) = (budget, arguments.seconds_per_case) {
        budget = Some(Budget::Time(Duration::try_from_secs_f64(seconds * wanted as f64)?));
    }
    // The length does not follow the budget, so that any run can be any other's baseline.
    let plans = plan(cases, budget, length::USUAL)?;
    let header = Header {
        command: vec!["cargo".into(), "bench".into()],
        ..launch::header(&plans, &targets)
    };
    let (mut writer, is_first) = arguments.open_file(handover.results.as_deref(), header)?;
    handover.results = Some(writer.path.clone());
    handover.save(handover_path)?;
    let start = writer.length();
    launch::conduct(&plans, &mut targets, &mut writer, Instant::now())?;

    let own_file = writer.excerpt(start)?;
    let own = record::read("this bench", &own_file[..])?;
    let baseline = match &arguments.baseline {
        Some(path) if path.exists() => Some(record::load(path)?),
        _ => None,
    };
    let comparison =
        baseline.as_ref().map(|baseline| judge(&baseline.runs, &own, arguments.metric));
    answer(
        &own[0],
        arguments.metric,
        comparison.as_ref().and_then(|comparison| comparison.as_ref().ok()),
    )?;
    output::print(tables(&own[0], &writer.path, is_first))?;
    match &comparison {
        Some(Ok(comparison)) => {
            output::print(Subject::Comparison(comparison).render(Format::Text)?)?
        }
        Some(Err(error)) => output::print(format!("No verdict against the baseline: {error}\n"))?,
        None => {}
    }
    arguments.save.as_ref().map_or(Ok(()), |path| write_with_parents(path, &own_file))?;
    if is_first { Ok(()) } else { handover.conclude() }
}

fn judge<'a>(baseline: &'a [Run], own: &'a [Run], metric: Metric) -> Result<Comparison<'a>> {
    let sides = [("baseline", baseline), ("this run", own)]
        .map(|(name, runs)| Argument { runs, directory: Some(name.into()) });
    analysis::across(&sides, Criteria { metrics: vec![metric.to_string()], ..Criteria::of(own) })
}

fn answer(run: &Run, metric: Metric, comparison: Option<&Comparison<'_>>) -> Result<()> {
    let changes = comparison.into_iter().flat_map(Comparison::changes);
    let changed: HashSet<&CaseId> =
        changes.filter(|change| change.has_changed()).map(|change| change.case).collect();
    for source in Source::all(run) {
        for case in source.cases() {
            let answer = Answer {
                case,
                samples: source.values(case, metric).collect(),
                has_changed: changed.contains(case),
            };
            output::print(serde_json::to_string(&answer)? + "\n")?;
        }
    }
    output::print("\n")
}

fn tables(run: &Run, path: &Path, with_machine: bool) -> String {
    let summary = Summary::of([run]);
    let mut blocks = Vec::new();
    if with_machine {
        blocks.push(report::machine_block(&properties::Records::of(&[&summary.groups[0]]).shared));
    }
    blocks.extend(report::brief_tables(&summary));
    let skips = explain_skips(summary.caveats.distinct_skips())
        .into_iter()
        .map(|line| format!("Skipped {line}."));
    let warnings =
        summary.caveats.distinct_warnings().into_iter().map(|warning| warning.text(false));
    blocks.push(Block::List(warnings.chain(skips).collect()));
    report::text::render(&Document { title: String::new(), blocks }) + &way_to_the_rest(path)
}

fn way_to_the_rest(path: &Path) -> String {
    let path = path.display();
    format!(
        "\nThe trials are in {path}\nFor the whole report: cargo run --release -- report {path}\n\n"
    )
}
