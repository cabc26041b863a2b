//! `waitbench run`

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use platform::cpu::CpuSet;

use super::command::Commands;
use super::exit::Exit;
use super::selection::CaseFlags;
use super::values::{spell_time, time};
use super::variants::Variants;
use super::{boots, output, postgres, switches};
use crate::analysis::{self, Criteria, Gate, Summary, explain_skips};
use crate::launch::{self, Failure, Functions, Guest, OnlyNewSide, Target, signals};
use crate::model::{MIN_SAMPLES, MIN_WATCH};
use crate::plan::{Budget, Environment, Options, Plan, Selection, UsableCpus};
use crate::record::{self, Header, Run, SOLE_VARIANT, Scrubber, Writer};
use crate::report::{self, Extent, Format, Report};
use crate::workload::pgbench;

pub const EXAMPLES: &str = "\
Examples:
  waitbench run
  waitbench run clients -c 1-64:x2 -j 4 --set transport=unix,tcp --time 2m
  waitbench run pingpong --variant old=./old/waitbench --variant new=waitbench
  waitbench run --kernel old=vmlinuz-6.1 --kernel new=bzImage --accel icount --explain
  waitbench run dispatch --switch 'eevdf=sudo scxctl stop' --switch 'lavd=sudo scxctl start -s lavd'
  waitbench run latch --primitive epoll,poll --set pairs=1 --profile --counters
  waitbench run pingpong --knob /sys/kernel/debug/sched/features=TTWU_QUEUE,NO_TTWU_QUEUE
  waitbench run pgbench --postgres base=old/bin --postgres patched=new/bin -c 1-64:x2 -j 4
  waitbench run pgbench --pg-knob io_method=worker,sync --set script=mine.sql --pg-setup tables.sql
  waitbench run command --command old=./old/repro --command new=./new/repro --higher 'rps=rps: ([0-9.]+)'";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// The CPUs to use, as in 0,2-5. With --kernel, the guest gets one CPU for each
    #[arg(long, value_name = "LIST")]
    cpus: Option<CpuSet>,
    /// The budget of the whole run [default: 3s per case, within 5s and 50s, for each variant; 15s per case of a command; 12 rounds of pgbench; 20 with --switch; and more where a verdict needs it]
    #[arg(long, value_name = "TIME", value_parser = time::<{ 30 * 86_400 }>)]
    pub(super) time: Option<Duration>,
    /// Make exactly this many rounds, each with one trial of every case
    #[arg(long, value_name = "N", conflicts_with = "time", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub(super) rounds: Option<u32>,
    /// How long each trial measures, up to 10m [default: from 1ms to 25ms, as the budget allows; 2s with pgbench]. Unless it is 500ms or more, some long trials are made too
    #[arg(long, value_name = "TIME", value_parser = time::<600>)]
    trial_time: Option<Duration>,
    /// For pgbench: how long each server works before it is measured [default: 1.5s, as the budget allows]
    #[arg(long, value_name = "TIME", value_parser = time::<3600>)]
    warm_up: Option<Duration>,
    /// Drop each case once it has a verdict, and spend the time on the others
    #[arg(long)]
    until_settled: bool,
    /// Exit as `compare --gate` would. `better` and `same` need 2s of watching on each side, which --rounds then gets too
    #[arg(long)]
    pub(super) gate: bool,
    /// The least change that matters, in percent [default: 1]
    #[arg(long, value_name = "PCT", value_parser = super::compare::threshold, overrides_with = "threshold", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// How much longer a trial may take before it counts as stuck [default: 10s, or 1m for a command]
    #[arg(long, value_name = "TIME", value_parser = time::<86_400>)]
    timeout: Option<Duration>,
    /// The seed of the order of trials [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// A name for this machine or this side, since the file holds no host name
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Also count system calls, cycles, instructions and cache misses, in trials of their own
    #[arg(long)]
    counters: bool,
    /// Also sample each case with perf, in six trials of its own. That takes about 4s per case and variant. Under --accel icount, count each kernel function's instructions
    #[arg(long)]
    profile: bool,
    /// Also split the wakeups of pingpong, wakeup and dispatch into their parts, in six trials of their own
    #[arg(long)]
    trace: bool,
    /// Settle the verdicts, and use every instrument on the cases that changed
    #[arg(long)]
    pub(super) explain: bool,

    /// Print every row and table, in place of the short review
    #[arg(long)]
    full: bool,
    /// Record all that was typed, and quote short SQL files, in place of only what is known to be fit to post
    #[arg(long)]
    hide_nothing: bool,
    /// The result file, which must not exist: *.jsonl, *.jsonl.gz, or - for standard output [default: a new one under results/]
    #[arg(short, long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(result_path))]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub(super) choice: CaseFlags,
    #[command(flatten)]
    pub(super) variants: Variants,
    #[command(flatten)]
    pub(super) commands: Commands,
    /// For a review, its own words, fit to be posted.
    #[arg(skip)]
    pub(super) review: Option<Vec<String>>,
}

/// Refuses a name that promises something other than a result file.
fn result_path(path: PathBuf) -> Result<PathBuf, &'static str> {
    let is_packed = |extension: &OsStr| {
        record::UNPACKERS.iter().any(|(known, _)| extension.eq_ignore_ascii_case(known))
    };
    match Format::of(&path) {
        None if path.extension().is_some_and(is_packed) => {
            Err("only gzip is written; try: -o NAME.jsonl.gz")
        }
        None | Some(Format::Text | Format::Json) => Ok(path),
        Some(_) => Err(
            "`run` writes results, and not a report; try: -o run.jsonl, and then `waitbench report run.jsonl -o` with this name",
        ),
    }
}

impl Arguments {
    fn budget(&self) -> Option<Budget> {
        let of_switches = (!self.variants.switches.is_empty()).then_some(switches::USUAL_BUDGET);
        self.rounds.map(Budget::Rounds).or(self.time.map(Budget::Time)).or(of_switches)
    }

    fn options(&self, targets: &[Target]) -> Options {
        let saves_switches = !self.variants.switches.is_empty() && self.rounds.is_none();
        Options {
            budget: self.budget(),
            time_per_case: None,
            trial_time: self.trial_time,
            warm_up: self.warm_up,
            timeout: self.timeout,
            until_settled: self.until_settled || saves_switches,
            gate: self.gate,
            has_sides: targets.len() > 1 || self.commands.sides(targets).is_some(),
            boot_time: targets.iter().map(|target| target.launcher.boot_time()).sum(),
            explain: self.explain,
            trace: self.trace,
            counters: self.counters,
            profile: self.profile,
            environment: self.variants.environment(),
            seed: self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)),
        }
    }

    pub(super) fn scrubber(&self) -> Scrubber {
        if self.hide_nothing { Scrubber::default() } else { launch::scrubber() }
    }

    /// Finds the mistakes that show before anything is built or booted.
    pub(super) fn selection(&self) -> Result<Selection> {
        if let Some(path) =
            self.output.as_ref().filter(|path| path.is_file() && path.as_os_str() != "-")
        {
            bail!(
                "{} exists, and a result is never overwritten\n  try: another -o",
                path.display()
            );
        }
        let mut selection = self
            .choice
            .selection_with(|selection| self.commands.complete(selection, &self.scrubber()))?;
        ensure!(
            self.warm_up.is_none() || selection.names(&pgbench::SCENARIO),
            "--warm-up concerns only the scenario pgbench\n  try: --prepare for a command, or a longer --trial-time"
        );
        self.variants.check(&selection)?;
        self.variants.narrow(&mut selection);
        Ok(selection)
    }

    fn functions(&self) -> Functions {
        match (self.profile, self.explain) {
            (true, _) => Functions::Required,
            (false, true) => Functions::IfPossible,
            (false, false) => Functions::Unwanted,
        }
    }

    /// The command that repeats the run. It is rebuilt, because the one that was typed holds paths.
    fn public_command(&self, seed: u64, scrubber: &Scrubber, selection: &Selection) -> Vec<String> {
        let flags = [
            ("--cpus", self.cpus.as_ref().map(ToString::to_string)),
            ("--time", self.time.map(spell_time)),
            ("--rounds", self.rounds.map(|rounds| rounds.to_string())),
            ("--trial-time", self.trial_time.map(spell_time)),
            ("--warm-up", self.warm_up.map(spell_time)),
            ("--threshold", self.threshold.map(|percent| percent.to_string())),
            ("--seed", Some(seed.to_string())),
        ];
        let mut words = [
            vec!["waitbench".into()],
            self.review.clone().unwrap_or(vec!["run".into()]),
            self.choice.public_words(scrubber, &selection.aliases),
            self.commands.public_words(scrubber),
            self.variants.public_words(scrubber),
        ]
        .concat();
        let switches = [
            ("--until-settled", self.until_settled),
            ("--gate", self.gate && self.review.is_none()),
            ("--counters", self.counters),
            ("--profile", self.profile),
            ("--trace", self.trace),
            ("--explain", self.explain && self.review.is_none()),
        ];
        words.extend(switches.into_iter().filter(|&(_, is_on)| is_on).map(|(flag, _)| flag.into()));
        words.extend(
            flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten(),
        );
        words
    }
}

pub fn main(arguments: &Arguments) -> Result<Exit> {
    match measure(arguments) {
        Err(error) if arguments.gate && error.is::<OnlyNewSide>() => {
            output::tell(&format!("error: {error:#}"));
            Ok(Exit::Worse)
        }
        outcome => outcome,
    }
}

fn measure(arguments: &Arguments) -> Result<Exit> {
    let mut began = Instant::now();
    let scrubber = arguments.scrubber();
    let selection = arguments.selection()?;
    if arguments.profile
        && matches!(arguments.variants.environment(), Environment::Guest | Environment::Emulator)
    {
        output::tell(&format!("warning: there will be no profile, since {}", Guest::NO_PERF));
    }
    signals::watch()?;
    let sides = arguments.variants.sides(&scrubber)?;
    let servers = arguments.variants.servers.choice()?;
    let timeout = arguments.timeout.unwrap_or(Plan::TIMEOUT);
    if let Some(budget) = arguments.budget().filter(|_| !arguments.variants.switches.is_empty()) {
        output::tell(&switches::announce(budget, sides.len(), &selection));
    }
    let mut targets = arguments.variants.start(
        &sides,
        arguments.cpus.as_ref(),
        timeout,
        arguments.functions(),
    )?;
    for (side, target) in sides.iter().zip(&mut targets) {
        if selection.names(&pgbench::SCENARIO) {
            postgres::equip(target, servers.clone(), side)?;
        }
        arguments.commands.equip(
            target,
            side,
            arguments.threshold.unwrap_or(Criteria::USUAL_THRESHOLD),
            &selection,
        )?;
    }
    let options = arguments.options(&targets);
    let plan = |targets: &[Target], cases: Option<Vec<_>>, options: &Options| {
        let machines = targets.iter().map(usable).collect::<Result<Vec<_>>>()?;
        let cases = cases.map_or_else(|| selection.cases(&machines), Ok).map_err(Error::msg)?;
        Plan::all(cases, &machines, options).map_err(Error::msg)
    };
    let mut chosen = None;
    let is_all_ours = selection.scenarios.iter().all(|scenario| scenario.workload().is_none());
    if arguments.review.is_some()
        && options.environment == Environment::InstructionCounter
        && is_all_ours
    {
        let all = plan(&targets, None, &Options { budget: None, ..options })?.remove(0);
        output::tell(&format!(
            "Trying {} cases, to find those that run the patch",
            all.cases.len()
        ));
        chosen = Some(launch::survey(&all, &mut targets)?);
        began = Instant::now();
    }
    let mut plans = plan(&targets, chosen, &options)?;
    check_verdicts(&options, &plans)?;
    for plan in &mut plans {
        plan.files.clone_from(&selection.files);
        plan.aliases.clone_from(&selection.aliases);
        launch::prepare(plan, &mut targets)?;
    }
    arguments.variants.servers.refuse_alike(&targets)?;

    let header = Header {
        command: arguments.public_command(options.seed, &scrubber, &selection),
        explains: arguments.explain,
        label: arguments.label.clone(),
        threshold: arguments.threshold,
        cpus: arguments.cpus.clone(),
        sides: arguments.commands.sides(&targets),
        ..launch::header(&plans, &targets)
    };
    let mut writer = Writer::create(arguments.output.as_deref(), header, scrubber)?;
    let outcome = launch::conduct(&plans, &mut targets, &mut writer, began);
    drop(targets);
    let outcome = outcome.and(writer.finish());
    let exit = conclude(&writer, outcome, arguments)?;
    if arguments.time.is_some_and(|time| began.elapsed() > time.mul_f64(1.2)) {
        output::tell(&format!(
            "warning: the run took {:.1?}, which is more than --time allows, since no trial or boot is cut short",
            began.elapsed()
        ));
    }
    Ok(exit)
}

/// Says at the start what a comparison will not be able to tell. A few rounds still show whether it runs.
fn check_verdicts(options: &Options, plans: &[Plan]) -> Result<()> {
    ensure!(
        options.has_sides || !options.gate,
        "--gate needs two sides\n  try: --variant, --kernel, --knob, --postgres or --command, or `compare --gate` on the results"
    );
    if matches!(options.budget, Some(Budget::Rounds(rounds)) if (rounds as usize) < MIN_SAMPLES) {
        let message = format!("a verdict needs {MIN_SAMPLES} rounds\n  try: more --rounds");
        ensure!(!options.gate, message);
        if options.has_sides {
            output::tell(&format!("warning: {message}"));
        }
    } else if options.has_sides && !plans.iter().all(Plan::can_watch) {
        output::tell(&format!(
            "warning: this budget can show only what is worse, since `better` and `same` need each side watched for {MIN_WATCH:?}\n  try: more --time, or --gate beside --rounds"
        ));
    }
    Ok(())
}

fn usable(target: &Target) -> Result<UsableCpus<'_>> {
    let place = if target.name == SOLE_VARIANT {
        String::new()
    } else {
        format!("variant {}: ", target.name)
    };
    UsableCpus::new(target.launcher.host(), target.cpus.as_ref())
        .map_err(|reason| Error::msg(place + &reason))
}

fn conclude(writer: &Writer, outcome: Result<()>, arguments: &Arguments) -> Result<Exit> {
    let Arguments { gate: has_gate, full, .. } = *arguments;
    let run = &writer.run;
    let path = writer.path.display();
    let comparison = analysis::by_axis(run.header.axis(), [run], Criteria::of([run]));
    if let Err(error) = outcome {
        output::tell(&format!("{} finished trials are kept in {path}", run.trial_count()));
        let is_worse = comparison.as_ref().is_ok_and(|found| Gate::of(found) == Gate::Worse);
        if !(has_gate && is_worse && error.is::<Failure>()) {
            return Err(error);
        }
        output::tell(&format!("error: {error:#}"));
    }
    if run.trial_count() == 0 && run.faults.is_empty() {
        if let Some(spoiled) = run.spoiled.first() {
            return Err(Failure {
                what: "no trial gave a sample".into(),
                reason: spoiled.reason.clone(),
                output: String::new(),
            }
            .into());
        }
        if !writer.is_standard_output() {
            std::fs::remove_file(&writer.path)?;
        }
        bail!(
            "nothing that was asked for can run here{}\n  try: `waitbench doctor`, which shows what can",
            reasons(run)
        );
    }
    let extent = Extent { full, ..Extent::default() };
    let (text, rest) = match &comparison {
        Ok(comparison) => {
            (Report::Comparison(comparison).render(Format::Text, &extent)?, "compare")
        }
        Err(_) => (Report::Summary(&Summary::of([run])).render(Format::Text, &extent)?, "report"),
    };
    if writer.is_standard_output() {
        output::tell(&String::from_utf8_lossy(&text));
    } else {
        let pile = boots::pile(run, &writer.path, arguments.output.is_none());
        let of_boots =
            pile.filter(|_| comparison.is_err() && !full).and_then(|pile| boots::review(run, pile));
        output::print(of_boots.unwrap_or(Ok(text))?)?;
        output::tell(&format!("results: {path}"));
    }
    if io::stdout().is_terminal() && !writer.is_standard_output() {
        let command = format!("waitbench {rest} {}", report::quote(&path.to_string()));
        output::tell(&format!(
            "For the rest: {command} --full\nAdd -o NAME.html for every row and plot, or -o NAME.png for a picture."
        ));
    }
    Ok(match comparison {
        _ if !has_gate => Exit::Success,
        Ok(comparison) => super::compare::gate(&comparison),
        Err(error) => {
            output::tell(&format!("The gate cannot tell: {error}"));
            Exit::CannotTell
        }
    })
}

fn reasons(run: &Run) -> String {
    let skips = run.skipped.iter().map(|skipped| (&skipped.case, &*skipped.reason));
    explain_skips(skips).iter().map(|line| format!("\n  {line}")).collect()
}
