//! Runs trials for the criterion benches, so that they measure, record and judge just as `run` does.
//!
//! It prints the metric's unit, the cases that can run and an empty line, and reads those that are wanted until its
//! input ends. It measures them in interleaved rounds, and prints a line of JSON for each and an
//! empty line. The last bench sums them all up.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};

use super::selection::CaseFlags;
use super::{boots, output};
use crate::analysis::{self, Argument, Comparison, Criteria, Source, Summary};
use crate::launch::{self, Local, Target, signals};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::model::outcome::Outcome;
use crate::model::request::TrialKind;
use crate::plan::{Budget, Options, Plan, PlannedTrial, UsableCpus, length};
use crate::record::{self, Header, Run, SOLE_VARIANT, Writer};
use crate::report::{Extent, Format, Report};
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
    choice: CaseFlags,
}

/// What the benches of one `cargo bench` have done so far. cargo runs them one after another.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Handover {
    caller: u32,
    /// The first is `all` if every bench is to run.
    benches: Vec<String>,
    /// From the first that measured something.
    results: Option<PathBuf>,
    /// Each bench's, as it was before it was replaced.
    baselines: Vec<String>,
}

impl Handover {
    fn save(&self, path: &Path) -> Result<()> {
        write_with_parents(path, &serde_json::to_vec(self)?)
    }

    /// Those of one `cargo bench` become one run again.
    fn baseline(&self) -> Result<Vec<Run>> {
        let mut text = String::new();
        let files = self.baselines.iter().filter_map(|file| file.split_once('\n'));
        for alike in group_by(files, |&(header, _)| header) {
            text += &format!("{}\n", alike[0].0);
            text.extend(alike.iter().map(|&(_, lines)| lines));
        }
        if text.is_empty() { Ok(Vec::new()) } else { record::read("the baseline", text.as_bytes()) }
    }

    /// Sums up all the benches so far, unless more are known to follow.
    fn conclude(&self, has_named_baseline: bool) -> Result<()> {
        let has_run = |scenario: &&Scenario| {
            scenario.workload().is_some() || self.benches.iter().any(|name| name == scenario.name)
        };
        let is_last = self.benches[0] != "all" || scenario::ALL.iter().all(has_run);
        let Some(path) = self.results.as_ref().filter(|_| is_last) else { return Ok(()) };
        let own = record::load(path)?.runs;
        let baseline = self.baseline()?;
        let extent = Extent::default();
        let pile = path.parent().filter(|_| !has_named_baseline);
        if let Some(text) = pile.and_then(|pile| boots::review(&own[0], pile)) {
            output::print(text?)?;
        } else if let Ok(comparison) = judge(&baseline, &own, Vec::new()) {
            output::print(Report::Comparison(&comparison).render(Format::Text, &extent)?)?;
        } else {
            output::print(Report::Summary(&Summary::of(&own)).render(Format::Text, &extent)?)?;
        }
        output::print(format!(
            "\nFor every figure: cargo run --release -- report {} --full\n\n",
            path.display()
        ))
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

    /// The file of the benches before this one, or else a new one.
    fn open_file(&self, earlier: Option<&Path>, header: Header) -> Result<Writer> {
        let earlier = earlier.and_then(|path| Writer::reopen(path, launch::scrubber()).ok());
        match earlier.filter(|writer| writer.has_the_variants_of(&header)) {
            Some(writer) => Ok(writer),
            None => Writer::create_in(&self.directory, header, launch::scrubber()),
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
        return if handover.benches[0] == "all" {
            handover.conclude(arguments.save.is_none())
        } else {
            Ok(())
        };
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
    let mut writer = arguments.open_file(handover.results.as_deref(), header)?;
    handover.results = Some(writer.path.clone());
    handover.save(handover_path)?;
    let start = writer.length();
    launch::conduct(&plans, &mut targets, &mut writer, Instant::now())?;

    let own_file = writer.excerpt(start)?;
    let own = record::read("this bench", &own_file[..])?;
    let text = arguments.baseline.as_ref().and_then(|path| fs::read_to_string(path).ok());
    let baseline =
        text.as_ref().map(|text| record::read("the baseline", text.as_bytes())).transpose()?;
    let comparison =
        judge(baseline.as_deref().unwrap_or_default(), &own, vec![arguments.metric.to_string()]);
    answer(&own[0], arguments.metric, comparison.as_ref().ok())?;
    handover.baselines.extend(text);
    handover.save(handover_path)?;
    arguments.save.as_ref().map_or(Ok(()), |path| write_with_parents(path, &own_file))?;
    handover.conclude(arguments.save.is_none())
}

fn judge<'a>(baseline: &'a [Run], own: &'a [Run], metrics: Vec<String>) -> Result<Comparison<'a>> {
    ensure!(!baseline.is_empty(), "there is no baseline");
    let sides = [("baseline", baseline), ("this run", own)]
        .map(|(name, runs)| Argument { runs, directory: Some(name.into()) });
    analysis::across(&sides, Criteria { metrics, ..Criteria::of(own) })
}

fn answer(run: &Run, metric: Metric, comparison: Option<&Comparison<'_>>) -> Result<()> {
    let changes = comparison.into_iter().flat_map(Comparison::changes);
    let changed: HashSet<&CaseId> =
        changes.filter(|change| change.has_changed()).map(|change| change.case).collect();
    for source in Source::all(run) {
        for case in source.cases() {
            let answer = Answer {
                case,
                samples: source.values(case, metric),
                has_changed: changed.contains(case),
            };
            output::print(serde_json::to_string(&answer)? + "\n")?;
        }
    }
    output::print("\n")
}
