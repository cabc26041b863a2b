//! Carries out a plan, and writes down what comes of each trial.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use itertools::Itertools;
use platform::machine::{Fingerprint, Machine};

use super::guests::Turn;
use super::progress::Progress;
use super::{Failure, Target, guests, preamble, signals, turns};
use crate::analysis::{self, properties};
use crate::model::details::Details;
use crate::model::fault::{Check, Fault, FaultKind};
use crate::model::group_by;
use crate::model::host::Host;
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::{Meeting, Request, TrialKind};
use crate::plan::{Environment, Plan, PlannedTrial, Scheduler, Step};
use crate::record::{FaultLine, Line, Omission, SOLE_VARIANT, TrialLine, Writer};
use crate::workload::command;

/// After this many spoiled trials in a row, the cause is not going away.
const MAX_SPOILED: usize = 20;

struct Runner<'a> {
    /// The scheduler whose turn it is comes first.
    schedulers: Vec<Scheduler<'a>>,
    targets: &'a mut [Target],
    writer: &'a mut Writer,
    /// Lines that need saying once only.
    said: HashSet<String>,
    /// What each variant was checked for, and whether a trial's line has said so.
    checked: Vec<BTreeMap<Check, bool>>,
    /// What a program has first printed beside each of its numbers.
    units: BTreeMap<String, String>,
    /// The last record of each variant's machine that the file has.
    machines: Vec<Machine>,
    /// The number of the turn that each side is having, where the sides take whole turns.
    turn: Option<u32>,
    spoiled_in_a_row: usize,
    /// Among those. If only instruments fail, the run goes on without them.
    has_had_timed_ones_spoiled: bool,
    began: Instant,
    /// Time spent suspended, which the budget does not pay for.
    lost: Duration,
}

/// The budget has been running since `began`.
pub fn conduct(
    plans: &[Plan],
    targets: &mut [Target],
    writer: &mut Writer,
    began: Instant,
) -> Result<()> {
    for line in preamble::lines(plans, targets)? {
        writer.append(line)?;
    }
    let first_round = writer.run.next_round();
    let schedule = |plan| Scheduler::new(plan, first_round, began.elapsed().mul_f64(plan.share));
    Runner {
        schedulers: plans.iter().map(schedule).collect(),
        checked: vec![BTreeMap::new(); targets.len()],
        machines: targets.iter().map(|target| target.launcher.host().machine.clone()).collect(),
        turn: None,
        targets,
        writer,
        said: HashSet::new(),
        units: BTreeMap::new(),
        spoiled_in_a_row: 0,
        has_had_timed_ones_spoiled: false,
        began,
        lost: Duration::ZERO,
    }
    .run()
}

impl<'a> Runner<'a> {
    fn spent(&self) -> Duration {
        self.began.elapsed().saturating_sub(self.lost)
    }

    fn plan(&self) -> &'a Plan {
        self.schedulers[0].plan
    }

    /// The plan that is furthest behind goes on.
    fn run(mut self) -> Result<()> {
        let progress = Progress::new();
        for _ in 0..self.schedulers.len() {
            self.check_contracts()?;
            self.schedulers.rotate_left(1);
        }
        while !self.schedulers.is_empty() {
            self.schedulers.sort_by(|a, b| a.progress().1.total_cmp(&b.progress().1));
            progress.show(self.schedulers[0].progress(), self.spent());
            let before = self.spent();
            let judge = || analysis::needs(&self.writer.run);
            let batch = self.schedulers[0].next(judge).map_err(Error::msg)?;
            if batch.is_empty() {
                for trial in self.schedulers[0].never_tried() {
                    self.skip(
                        trial,
                        "the time was up before its first trial; try: more --time".into(),
                    )?;
                }
                self.schedulers.remove(0);
                continue;
            }
            if self.plan().options.environment.has_turns() {
                self.turn = Some(self.turn.map_or(0, |last| last + 1));
            }
            self.perform_all(&batch)?;
            let taken = self.spent().saturating_sub(before);
            self.schedulers[0].has_done(&batch, taken);
        }
        self.writer.append(Line::End { wall_ns: self.spent().as_nanos() as u64 })
    }

    fn check_contracts(&mut self) -> Result<()> {
        let mut batch = Vec::new();
        for (variant, target) in self.targets.iter().enumerate() {
            let host = target.launcher.host();
            for cases in self.plan().checks().iter().filter(|_| host.knows_all_requests) {
                if !host.lacks.contains_key(self.plan().cases[cases[0]].primitive()) {
                    let trial = PlannedTrial { case: cases[0], variant, kind: TrialKind::Checking };
                    batch.push(Step { trial, round: 0 });
                }
            }
        }
        if !batch.is_empty() {
            let before = self.spent();
            self.perform_all(&batch)?;
            let taken = self.spent().saturating_sub(before);
            self.schedulers[0].has_done(&batch, taken);
        }
        Ok(())
    }

    /// After a side's fault the other sides still make that trial, which shows whether they have it too.
    fn perform_all(&mut self, batch: &[Step]) -> Result<()> {
        let PlannedTrial { case, kind, .. } = batch[0].trial;
        if let Some(meeting) = self.plan().turns.get(&case).filter(|_| kind == TrialKind::Timing) {
            return self.perform_in_turns(batch, meeting);
        }
        if self.plan().options.environment == Environment::InstructionCounter {
            return self.perform_side_by_side(batch);
        }
        let mut failure = None;
        for turn in batch.chunk_by(|a, b| a.trial.variant == b.trial.variant) {
            for &step in turn {
                let is_alike = |(failed, _): &(PlannedTrial, Error)| {
                    let has_both = |cases: &Vec<usize>| {
                        cases.contains(&failed.case) && cases.contains(&step.trial.case)
                    };
                    failed.kind == step.trial.kind && self.plan().groups.iter().any(has_both)
                };
                if failure.as_ref().is_none_or(is_alike) {
                    match self.perform(step) {
                        Err(error) if error.is::<Failure>() && self.writer.run.has_failed() => {
                            _ = failure.get_or_insert((step.trial, error))
                        }
                        other => other?,
                    }
                }
            }
            self.targets[turn[0].trial.variant].launcher.rest();
        }
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The steps of each variant, and its target with their requests.
    fn by_variant(&mut self, batch: &[Step]) -> (Vec<Vec<Step>>, Vec<Turn<'_>>) {
        let steps =
            batch.iter().copied().filter(|step| !self.schedulers[0].is_given_up(step.trial));
        let steps =
            group_by(steps.sorted_by_key(|step| step.trial.variant), |step| step.trial.variant);
        let requests = steps
            .iter()
            .map(|own| own.iter().map(|&step| self.request(step)).collect())
            .collect_vec();
        let has_steps = |variant: usize| steps.iter().any(|own| own[0].trial.variant == variant);
        let targets =
            self.targets.iter_mut().enumerate().filter(|&(variant, _)| has_steps(variant));
        let turns = targets.map(|(_, target)| target).zip(requests).collect();
        (steps, turns)
    }

    fn perform_side_by_side(&mut self, batch: &[Step]) -> Result<()> {
        let (steps, turns) = self.by_variant(batch);
        let mut result = Ok(());
        for (steps, outcomes) in steps.into_iter().zip(guests::side_by_side(turns)?) {
            for (step, outcome) in steps.into_iter().zip(outcomes) {
                result = result.and(self.record(step, outcome, false));
            }
        }
        result
    }

    fn perform_in_turns(&mut self, batch: &[Step], meeting: &Meeting) -> Result<()> {
        let (steps, trials) = self.by_variant(batch);
        let trials =
            trials.into_iter().map(|(target, mut requests)| (target, requests.remove(0))).collect();
        signals::take_resumed();
        let began = Instant::now();
        let outcomes = turns::launch_together(trials, meeting)?;
        let was_suspended = self.was_suspended_since(began);
        let mut result = Ok(());
        for (step, outcome) in steps.concat().into_iter().zip(outcomes) {
            result = result.and(self.record(step, outcome, was_suspended));
        }
        result
    }

    /// Notes where a turn's record differs from the first. It gives the record, unless the file has it.
    fn inspect(&mut self, variant: usize, now: Option<Machine>) -> Result<Option<Box<Machine>>> {
        let Some(now) = now.filter(|now| *now != self.machines[variant]) else { return Ok(None) };
        let Host { machine: first, build, .. } = self.targets[variant].launcher.host();
        let [first, own] = [first, &now].map(|machine| properties::of_host(machine, build));
        for (name, property) in own.iter().filter(|&(name, own)| first[name] != *own) {
            let side = &self.targets[variant].name;
            let [first, own] = [first[name].text(), property.text()];
            self.say_once(Line::Note(format!(
                "The turns of {side} differ in {name}: {own} in some, and {first} in the first"
            )))?;
        }
        self.machines[variant] = now.clone();
        Ok(Some(now.into()))
    }

    fn say_once(&mut self, line: Line) -> Result<()> {
        if self.said.insert(format!("{line:?}")) { self.writer.append(line) } else { Ok(()) }
    }

    fn omission(&self, trial: PlannedTrial, metric: Option<String>, reason: String) -> Omission {
        let case = self.plan().cases[trial.case].clone();
        Omission { case, variant: self.targets[trial.variant].name.clone(), metric, reason }
    }

    /// Runs and records one trial.
    fn perform(&mut self, step: Step) -> Result<()> {
        signals::check()?;
        if self.schedulers[0].is_given_up(step.trial) {
            return Ok(());
        }
        let request = self.request(step);
        signals::take_resumed();
        let began = Instant::now();
        let outcome = self.targets[step.trial.variant].launcher.launch(&request)?;
        let was_suspended = self.was_suspended_since(began);
        self.record(step, outcome, was_suspended)
    }

    fn request(&self, Step { trial, round }: Step) -> Request {
        let target = &self.targets[trial.variant];
        self.plan().request(trial, round, target.cpus.clone(), &target.extras)
    }

    fn was_suspended_since(&mut self, began: Instant) -> bool {
        let was_suspended = signals::take_resumed();
        if was_suspended {
            self.lost += began.elapsed();
        }
        was_suspended
    }

    fn record(&mut self, step: Step, outcome: Outcome, was_suspended: bool) -> Result<()> {
        let outcome = vet(outcome, was_suspended)?;
        if !matches!(outcome, Outcome::Spoiled(_)) {
            self.spoiled_in_a_row = 0;
        }
        match outcome {
            Outcome::Measured(measured) => self.keep(step, *measured),
            Outcome::Skipped(reason) => self.skip(step.trial, reason),
            Outcome::Spoiled(reason) => self.spoil(step.trial, reason),
            Outcome::Failed { reason, output, is_refusal: true, .. } => {
                self.refuse(step.trial, reason, output)
            }
            Outcome::Failed { reason, output, kind, .. } => {
                self.fail(step.trial, Fault::new(kind, reason), output)
            }
        }
    }

    fn keep(&mut self, Step { trial, round }: Step, measured: Measurement) -> Result<()> {
        let mut units = BTreeMap::new();
        for (metric, unit) in measured.units {
            let first = self.units.entry(metric.clone()).or_insert_with(|| unit.clone());
            if *first != unit {
                let output = format!("'{first}' and '{unit}'");
                return self.refuse(trial, command::changed_unit(&metric), output);
            }
            if !self.writer.run.trials[trial.variant].units.contains_key(&metric) {
                units.insert(metric, Fingerprint::of(unit).short());
            }
        }
        for fault in measured.faults {
            self.record_fault(trial, fault)?;
        }
        for check in measured.checked {
            self.checked[trial.variant].entry(check).or_default();
        }
        if let Some(note) = measured.note {
            self.say_once(Line::Note(note))?;
        }
        for (metric, reason) in measured.absent {
            self.say_once(Line::Absent(self.omission(trial, Some(metric), reason)))?;
        }
        let Details { stacks, parts, calls, .. } = &measured.details;
        if measured.metrics.is_empty() && stacks.is_empty() && parts.is_empty() && calls.is_empty()
        {
            self.schedulers[0].give_up(trial);
            return Ok(());
        }
        let mut checked = Vec::new();
        for (&check, is_said) in &mut self.checked[trial.variant] {
            if !std::mem::replace(is_said, true) {
                checked.push(check);
            }
        }
        let machine = self.inspect(trial.variant, measured.machine)?;
        self.writer.append(Line::Trial(Box::new(TrialLine {
            case: self.plan().cases[trial.case].clone(),
            variant: self.targets[trial.variant].name.clone(),
            round,
            turn: self.turn,
            machine,
            kind: trial.kind,
            cpus: measured.cpus,
            workers: measured.workers,
            ops: measured.ops,
            warm_up_ops: measured.warm_up_ops,
            elapsed_ns: measured.elapsed_ns,
            untimed_ns: measured.untimed_ns,
            pauses: measured.pauses,
            metrics: measured.metrics,
            load: measured.load,
            units,
            checked,
            details: measured.details,
        })))
    }

    /// What a check has found holds for all the cases that it stands for.
    fn record_fault(&mut self, trial: PlannedTrial, fault: Fault) -> Result<()> {
        let mut cases = vec![trial.case];
        if trial.kind == TrialKind::Checking && !fault.before_trial && !fault.kind.ends_the_run() {
            cases =
                self.plan().checks().into_iter().find(|all| all[0] == trial.case).unwrap_or(cases);
        }
        for case in cases {
            self.say_once(Line::Failed(FaultLine {
                case: self.plan().cases[case].clone(),
                variant: self.targets[trial.variant].name.clone(),
                fault: fault.clone(),
            }))?;
        }
        Ok(())
    }

    /// Without its timing a case is skipped. Any other kind of trial is only absent.
    fn skip(&mut self, trial: PlannedTrial, reason: String) -> Result<()> {
        self.schedulers[0].give_up(trial);
        if trial.kind == TrialKind::Timing {
            return self.say_once(Line::Skipped(self.omission(trial, None, reason)));
        }
        self.say_once(Line::Absent(self.omission(trial, Some(trial.kind.noun().into()), reason)))
    }

    fn spoil(&mut self, trial: PlannedTrial, reason: String) -> Result<()> {
        self.has_had_timed_ones_spoiled =
            trial.kind.is_timed() || (self.has_had_timed_ones_spoiled && self.spoiled_in_a_row > 0);
        self.spoiled_in_a_row += 1;
        if self.spoiled_in_a_row < MAX_SPOILED {
            return self.writer.append(Line::Spoiled(self.omission(trial, None, reason)));
        }
        let reason = format!("{MAX_SPOILED} trials in a row gave no sample: {reason}");
        if !self.has_had_timed_ones_spoiled {
            self.spoiled_in_a_row = 0;
            return self.skip(trial, reason);
        }
        self.fail(trial, Fault::new(FaultKind::Crash, reason), String::new())
    }

    fn fail(&mut self, trial: PlannedTrial, fault: Fault, output: String) -> Result<()> {
        let reason = fault.reason.clone();
        self.record_fault(trial, fault)?;
        Err(self.failure(trial, reason, output))
    }

    /// Ends the run, and blames no side.
    fn refuse(&mut self, trial: PlannedTrial, reason: String, output: String) -> Result<()> {
        self.say_once(Line::Note(format!("The run was stopped, because {reason}")))?;
        Err(self.failure(trial, reason, output))
    }

    fn failure(&self, trial: PlannedTrial, reason: String, output: String) -> Error {
        let case = &self.plan().cases[trial.case];
        let what = match self.targets[trial.variant].name.as_str() {
            SOLE_VARIANT => case.to_string(),
            variant => format!("variant {variant}, {case}"),
        };
        Failure { what, reason, output }.into()
    }
}

/// A trial may have come to its end, and still not be what was asked for.
fn vet(outcome: Outcome, was_suspended: bool) -> Result<Outcome> {
    let Outcome::Measured(_) = &outcome else {
        // Ctrl-C also reaches a variant, whose end is then no failure.
        signals::check()?;
        return Ok(outcome);
    };
    if was_suspended {
        return Ok(Outcome::Spoiled("the run was suspended during the trial".into()));
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Launcher;
    use crate::launch::signals::Interrupted;
    use crate::model::metric::Metric;
    use crate::plan::{Budget, Options, UsableCpus, synthetic_host};
    use crate::record::{Run, Scrubber};

    /// Answers each request with what a function makes of it and of its number.
    struct Mock(Host, usize, fn(&Request, usize) -> Outcome);

    impl Launcher for Mock {
        fn host(&self) -> &Host {
            &self.0
        }

        fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted> {
            self.1 += 1;
            Ok(self.2(request, self.1))
        }
    }

    fn measured() -> Outcome {
        let mut measured = Measurement::default();
        measured.set(Metric::NsPerOp, 1.0);
        measured.set_absent(Metric::SleptFraction, "untold");
        Outcome::Measured(measured.into())
    }

    /// Two cases, with `poll` and `epoll`, each timed and counted.
    fn conduct(rounds: u32, answer: fn(&Request, usize) -> Outcome) -> (Result<()>, Run) {
        conduct_within(Budget::Rounds(rounds), false, answer)
    }

    #[test]
    fn a_settled_case_gets_no_further_trial() {
        let (_, run) = conduct_within(Budget::Rounds(100), true, |request, number| {
            let mut measured = Measurement::default();
            let noise = if request.case.primitive() == "poll" { 0 } else { number };
            measured.set(Metric::NsPerOp, 1.0 + noise as f64);
            Outcome::Measured(measured.into())
        });
        let trials = |case: usize| run.trials[0].by_case[&run.cases[case]].len();
        assert!(trials(0) < 40 && trials(1) == 200, "{} and {}", trials(0), trials(1));
    }

    #[test]
    fn a_case_that_the_time_does_not_reach_is_recorded_as_skipped() {
        let (_, run) = conduct_within(Budget::Time(Duration::ZERO), false, |_, _| measured());
        assert_eq!((run.trial_count(), run.skipped.len()), (1, 1));
    }

    fn conduct_within(
        budget: Budget,
        until_settled: bool,
        answer: fn(&Request, usize) -> Outcome,
    ) -> (Result<()>, Run) {
        let case = |primitive| {
            format!("uncontended/{primitive}/workers=threads/placement=unpinned/channel=pipe")
        };
        let cases = ["poll", "epoll"].map(|primitive| case(primitive).parse().unwrap()).into();
        let host = synthetic_host(1, 1, 2, 1);
        let options = Options {
            budget: Some(Budget::Rounds(1)),
            counters: true,
            until_settled,
            seed: 1,
            ..Options::default()
        };
        let mut plans =
            Plan::all(cases, &[UsableCpus::new(&host, None).unwrap()], &options).unwrap();
        plans[0].budget = budget;
        plans[0].min_rounds = 0;
        let mut targets = [Target::new("mock", Mock(Host::default(), 0, answer), None)];
        let directory = tempfile::tempdir().unwrap();
        let scrubber = Scrubber::new(["alice".into()], "/".into());
        let mut writer =
            Writer::create_in(directory.path(), preamble::header(&plans, &targets), scrubber)
                .unwrap();
        (super::conduct(&plans, &mut targets, &mut writer, Instant::now()), writer.run)
    }

    /// Each of its turns has 2% of luck, and each trial 1% more.
    struct Lucky(Host, fastrand::Rng, Option<f64>);

    impl Launcher for Lucky {
        fn host(&self) -> &Host {
            &self.0
        }

        fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted> {
            let mut normal = || (0..12).map(|_| self.1.f64()).sum::<f64>() - 6.0;
            let luck = *self.2.get_or_insert_with(|| 0.02 * normal());
            let elapsed_ns = request.duration.as_nanos() as u64;
            let mut measured = Measurement { ops: 1000, elapsed_ns, ..Measurement::default() };
            measured.set(Metric::NsPerOp, 100.0 * (luck + 0.01 * normal()).exp());
            Ok(Outcome::Measured(measured.into()))
        }

        fn rest(&mut self) {
            self.2 = None;
        }
    }

    #[test]
    fn the_luck_of_a_turn_gives_few_false_verdicts_however_many_trials_share_it() {
        let host = synthetic_host(1, 1, 2, 1);
        let machines = [(); 2].map(|()| UsableCpus::new(&host, None).unwrap());
        let mut false_reports = 0;
        for seed in 0..100 {
            let options = Options {
                budget: Some(Budget::Rounds(20)),
                environment: Environment::Switched,
                trial_time: Some(Duration::from_millis(100)),
                has_sides: true,
                until_settled: true,
                seed,
                ..Options::default()
            };
            let case = Request::probe(Duration::ZERO, Default::default()).case;
            let plans = Plan::all(vec![case], &machines, &options).unwrap();
            assert_eq!(plans[0].trials_per_turn, 4);
            let mut targets = [("a", 0), ("b", 100)].map(|(name, offset)| {
                let random = fastrand::Rng::with_seed(seed + offset);
                Target::new(name, Lucky(Host::default(), random, None), None)
            });
            let directory = tempfile::tempdir().unwrap();
            let header = preamble::header(&plans, &targets);
            let mut writer =
                Writer::create_in(directory.path(), header, Scrubber::default()).unwrap();
            super::conduct(&plans, &mut targets, &mut writer, Instant::now()).unwrap();
            let criteria = analysis::Criteria::of([&writer.run]);
            let comparison = analysis::by_axis("variant", [&writer.run], criteria).unwrap();
            assert!(comparison.changes().all(|row| row.view().samples <= 20));
            false_reports += u32::from(comparison.changes().any(|row| row.has_changed()));
        }
        assert!(false_reports <= 5, "{false_reports}");
    }

    #[test]
    fn what_a_variant_says_is_scrubbed_before_it_is_stored() {
        let (_, run) =
            conduct(1, |_, _| Outcome::Skipped("alice cannot read /srv/team/x on 10.0.0.1".into()));
        assert_eq!(run.skipped[0].reason, "... cannot read .../x on ...");
    }

    #[test]
    fn every_trial_is_recorded_and_an_absence_only_once() {
        let (outcome, run) = conduct(5, |_, _| measured());
        assert!(outcome.is_ok() && run.wall.is_some());
        assert_eq!((run.trial_count(), run.absent.len()), (20, 2));
    }

    #[test]
    fn a_skipped_case_is_neither_tried_again_nor_counted() {
        let (_, run) = conduct(5, |request, number| match request.case.primitive() {
            "epoll" => Outcome::Skipped(format!("at request {number}")),
            _ => measured(),
        });
        assert_eq!((run.trial_count(), run.skipped.len(), run.absent.len()), (10, 1, 1));
    }

    #[test]
    fn spoiled_trials_end_a_run_only_if_they_come_in_a_row() {
        let (outcome, run) =
            conduct(
                30,
                |_, number| {
                    if number % 2 == 0 { Outcome::Spoiled("no".into()) } else { measured() }
                },
            );
        assert_eq!((outcome.is_ok(), run.trial_count(), run.spoiled.len()), (true, 60, 60));
        let (outcome, run) = conduct(30, |_, _| Outcome::Spoiled("no".into()));
        assert!(outcome.unwrap_err().is::<Failure>() && run.spoiled.len() == MAX_SPOILED - 1);
    }

    #[test]
    fn a_failure_keeps_the_trials_before_it_and_stores_no_output() {
        let (outcome, run) = conduct(5, |_, number| match number {
            ..7 => measured(),
            _ => Outcome::crashed("broken".into(), "me@host".into()),
        });
        assert!(outcome.unwrap_err().to_string().contains("| me@host"));
        assert_eq!(
            (run.trial_count(), &*run.faults[0].fault.reason, run.wall),
            (6, "broken", None)
        );
    }
}
