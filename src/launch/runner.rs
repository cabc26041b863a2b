//! Carries out a plan, and writes down what comes of each trial.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use itertools::Itertools;

use super::progress::Progress;
use super::{Target, agent, signals};
use crate::model::host::Host;

use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::TrialKind;
use crate::plan::{Budget, Plan, PlannedTrial, Schedule, Shares};
use crate::record::{
    Experiment, Header, Line, Omission, Run, SOLE_VARIANT, TrialLine, Variant, Writer,
    public_setting,
};
use crate::scenario;

/// After this many spoiled trials in a row, the cause is not going away.
const MOST_SPOILED: usize = 20;

/// Looking whether cases are settled takes time, so it is done ever more rarely.
const FIRST_LOOK: u32 = 6;
const LOOKS_PER_DOUBLING: u32 = 12;

/// A trial failed, which has an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{what}: {reason}{}", agent::quoted(.output))]
pub struct Failure {
    pub what: String,
    pub reason: String,
    pub output: String,
}

/// Tells which cases need no further trial.
pub type Settled = fn(&Run) -> HashSet<CaseId>;

pub struct Runner<'a> {
    plan: &'a Plan,
    targets: &'a mut [Target],
    writer: &'a mut Writer,
    /// Steps that are not worth another try.
    dropped: HashSet<PlannedTrial>,
    /// Lines that need saying once only.
    said: HashSet<String>,
    spoiled_in_a_row: usize,
    /// A run may go on in a file that has rounds already.
    first_round: u32,
    /// Time spent suspended, which the budget does not pay for.
    lost: Duration,
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan, targets: &'a mut [Target], writer: &'a mut Writer) -> Result<Self> {
        for cases in plan.cases.chunk_by(|a, b| a.scenario() == b.scenario()) {
            let (scenario, _) = scenario::of(&cases[0])?;
            let is_counted = targets[0].launcher.host().machine.counts_instructions;
            let headline = if is_counted { Metric::InstructionsPerOp } else { scenario.headline };
            let (name, op, headline) =
                (scenario.name.into(), scenario.op.into(), headline.to_string());
            writer.append(&Line::Scenario(Experiment {
                name,
                op,
                headline,
                cases: cases.into(),
                params: scenario.params.iter().map(Into::into).collect(),
            }))?;
        }
        for reason in
            targets.iter().filter_map(|one| one.launcher.host().cannot_pin.as_ref()).unique()
        {
            writer.append(&Line::Note(format!(
                "Workers ran unpinned where pinning is impossible: {reason}"
            )))?;
        }
        let samples = writer.run.trials.iter().flat_map(|trials| trials.by_case.values());
        let first_round =
            samples.filter_map(|samples| Some(samples.last()?.round + 1)).max().unwrap_or(0);
        let (dropped, said) = Default::default();
        Ok(Self {
            first_round,
            plan,
            targets,
            writer,
            dropped,
            said,
            spoiled_in_a_row: 0,
            lost: Duration::ZERO,
        })
    }

    /// The budget has been running since `began`.
    pub fn conduct(
        &mut self,
        schedule: Schedule,
        budget: Budget,
        began: Instant,
        settled: Option<Settled>,
    ) -> Result<()> {
        let (progress, mut shares) = (Progress::new(), Shares::new(schedule.cases));
        let (mut next_look, mut pace) = (FIRST_LOOK, Duration::ZERO);
        'rounds: for round in 0.. {
            if let Some(settled) = settled.filter(|_| round >= next_look) {
                let settled = settled(&self.writer.run);
                let is_done = |step: &PlannedTrial| settled.contains(&self.plan.cases[step.case]);
                self.dropped.extend(schedule.round(round).into_iter().filter(is_done));
                next_look = round + round.div_ceil(LOOKS_PER_DOUBLING);
            }
            let mut steps = schedule.round(round);
            steps.retain(|step| !self.dropped.contains(step));
            // Without variants, it is the cases of one round that are paired.
            if schedule.variants > 1
                && !schedule.variants_take_turns
                && matches!(budget, Budget::Time(_))
            {
                shares.ration(&mut steps);
            }
            // The variants of a case stand or fall together, and a boot serves a whole round.
            let pieces = steps.chunk_by(|a, b| {
                schedule.variants_take_turns || (a.case, a.kind) == (b.case, b.kind)
            });
            let mut done = 0;
            for piece in pieces {
                let spent = began.elapsed().saturating_sub(self.lost);
                let is_first = round == 0 && done == 0;
                if !is_first && !budget.allows(round, spent, pace) {
                    self.leave_out(if round == 0 { &steps[done..] } else { &[] })?;
                    break 'rounds;
                }
                for (index, &step) in piece.iter().enumerate() {
                    self.perform(step, self.first_round + round)?;
                    if piece.get(index + 1).is_none_or(|next| next.variant != step.variant) {
                        self.end_turn(step.variant)?;
                    }
                    done += 1;
                    progress.show(
                        budget,
                        f64::from(round) + done as f64 / steps.len() as f64,
                        began.elapsed().saturating_sub(self.lost),
                    );
                }
                pace = began.elapsed().saturating_sub(self.lost).saturating_sub(spent);
                shares.charge(piece[0].case, pace);
            }
            if steps.is_empty() {
                break;
            }
        }
        self.writer.append(&Line::End {
            wall_ns: began.elapsed().saturating_sub(self.lost).as_nanos() as u64,
        })
    }

    /// Records the trials that even the first round had no time for.
    fn leave_out(&mut self, steps: &[PlannedTrial]) -> Result<()> {
        for step in steps {
            let (case, variant) =
                (self.plan.cases[step.case].clone(), self.targets[step.variant].name.clone());
            let reason = "the time was up before its first trial; try: more --time".into();
            self.writer
                .append(&lack(step.kind, Omission { case, variant, metric: None, reason }))?;
        }
        Ok(())
    }

    fn end_turn(&mut self, variant: usize) -> Result<()> {
        let Target { name, launcher, .. } = &mut self.targets[variant];
        let note = launcher.rest().map(|note| Line::Note(format!("{name}: {note}")));
        note.map_or(Ok(()), |note| self.say_once(&note))
    }

    fn say_once(&mut self, line: &Line) -> Result<()> {
        if self.said.insert(format!("{line:?}")) { self.writer.append(line) } else { Ok(()) }
    }

    /// Runs and records one trial.
    fn perform(&mut self, step: PlannedTrial, round: u32) -> Result<()> {
        signals::check()?;
        if self.dropped.contains(&step) {
            return Ok(());
        }
        let (case, variant) =
            (&self.plan.cases[step.case], self.targets[step.variant].name.clone());
        let request = {
            let Target { cpus, extras, .. } = &self.targets[step.variant];
            self.plan.request(step, round, cpus.clone(), extras)
        };
        let (began, _) = (Instant::now(), signals::take_resumed());
        let mut outcome = self.targets[step.variant].launcher.launch(&request)?;
        // Ctrl-C also reaches a variant, whose end is then no failure.
        if !matches!(outcome, Outcome::Measured(_)) {
            signals::check()?;
        }
        if signals::take_resumed() {
            self.lost += began.elapsed();
            if let Outcome::Measured(_) = outcome {
                outcome = Outcome::Spoiled("the run was suspended during the trial".into());
            }
        }
        if matches!(&outcome, Outcome::Measured(measured) if step.kind == TrialKind::Profiling && measured.details.stacks.is_empty())
        {
            outcome = Outcome::Skipped(
                "that release cannot profile; try: a newer waitbench there".into(),
            );
        }
        self.spoiled_in_a_row =
            if let Outcome::Spoiled(_) = outcome { self.spoiled_in_a_row + 1 } else { 0 };
        let omission = |metric, reason| Omission {
            case: case.clone(),
            variant: variant.clone(),
            metric,
            reason,
        };
        let (reason, output) = match outcome {
            Outcome::Measured(measured) => {
                let Measurement {
                    ops,
                    warm_up_ops,
                    elapsed_ns,
                    cpus,
                    workers,
                    metrics,
                    absent,
                    load,
                    details,
                    note,
                    ..
                } = *measured;
                note.map(|note| self.say_once(&Line::Note(note))).transpose()?;
                for (metric, reason) in absent {
                    self.say_once(&Line::Absent(omission(Some(metric), reason)))?;
                }
                if metrics.is_empty() && details.stacks.is_empty() {
                    self.dropped.insert(step);
                    return Ok(());
                }
                let (case, kind) = (case.clone(), step.kind);
                let trial = TrialLine {
                    case,
                    variant,
                    round,
                    kind,
                    cpus,
                    workers,
                    ops,
                    warm_up_ops,
                    elapsed_ns,
                    metrics,
                    load,
                    details,
                };
                return self.writer.append(&Line::Trial(trial.into()));
            }
            Outcome::Skipped(reason) => {
                self.dropped.insert(step);
                if step.kind == TrialKind::Timing {
                    self.dropped.extend(
                        [TrialKind::Counting, TrialKind::Profiling]
                            .map(|kind| PlannedTrial { kind, ..step }),
                    );
                }
                return self.say_once(&lack(step.kind, omission(None, reason)));
            }
            Outcome::Spoiled(reason) if self.spoiled_in_a_row < MOST_SPOILED => {
                return self.writer.append(&Line::Spoiled(omission(None, reason)));
            }
            Outcome::Spoiled(reason) => {
                (format!("{MOST_SPOILED} trials in a row were spoiled: {reason}"), String::new())
            }
            Outcome::Failed { reason, output } => (reason, output),
        };
        self.writer.append(&Line::Failed(omission(None, reason.clone())))?;
        let what = if variant == SOLE_VARIANT {
            case.to_string()
        } else {
            format!("variant {variant}, {case}")
        };
        Err(Failure { what, reason, output }.into())
    }
}

/// Without its timing a case is skipped. Any other kind of trial is only absent.
fn lack(kind: TrialKind, omission: Omission) -> Line {
    let absent =
        |what: &str| Line::Absent(Omission { metric: Some(what.into()), ..omission.clone() });
    match kind {
        TrialKind::Timing => Line::Skipped(omission),
        TrialKind::Counting => absent("counters"),
        TrialKind::Profiling => absent("profile"),
    }
}

/// The header of a new run, as far as its plan and its targets know it.
pub fn header(plan: &Plan, targets: &[Target]) -> Header {
    let scrubber = super::scrubber();
    let variant =
        |Target { name, launcher, extras, postgres_version, knobs, tuned, .. }: &Target| {
            let Host { mut build, mut machine, .. } = launcher.host().clone();
            if let Some(tuned) = tuned {
                machine.take_tunables(tuned.clone());
            }
            scrubber.machine(&mut machine);
            build.postgres.clone_from(postgres_version);
            build.knobs.clone_from(knobs);
            build.postgres_settings.extend(
                extras
                    .postgres
                    .iter()
                    .flat_map(|postgres| &postgres.settings)
                    .map(|setting| public_setting(setting)),
            );
            Variant { name: name.clone(), build, machine }
        };
    Header {
        run: format!("{:016x}", RandomState::new().hash_one(())),
        started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        seed: plan.seed,
        trial_time_ns: plan.trial_time.as_nanos() as u64,
        variants: targets.iter().map(variant).collect(),
        ..Header::default()
    }
}
#[cfg(test)]
mod tests {
    use super::*;
    use crate::launch::Launcher;
    use crate::launch::signals::Interrupted;
    use crate::model::request::Request;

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
        conduct_within(Budget::Rounds(rounds), None, answer)
    }

    #[test]
    fn a_settled_case_gets_no_further_trial() {
        let polls: Settled = |run| run.experiments[0].cases[..1].iter().cloned().collect();
        let (_, run) = conduct_within(Budget::Rounds(20), Some(polls), |_, _| measured());
        assert_eq!(run.trial_count(), 2 * (FIRST_LOOK as usize + 20));
    }

    #[test]
    fn a_case_that_the_time_does_not_reach_is_recorded_as_skipped() {
        let (_, run) = conduct_within(Budget::Time(Duration::ZERO), None, |_, _| measured());
        assert_eq!((run.trial_count(), run.skipped.len()), (1, 1));
    }

    fn conduct_within(
        budget: Budget,
        settled: Option<Settled>,
        answer: fn(&Request, usize) -> Outcome,
    ) -> (Result<()>, Run) {
        let case = |primitive| {
            format!("uncontended/{primitive}/workers=threads/placement=unpinned/channel=pipe")
        };
        let cases = ["poll", "epoll"].map(|primitive| case(primitive).parse().unwrap()).into();
        let plan = Plan {
            cases,
            trial_time: Duration::ZERO,
            timeout: Duration::ZERO,
            seed: 1,
            files: Default::default(),
        };
        let schedule = Schedule {
            cases: 2,
            variants: 1,
            counters: true,
            profile: false,
            variants_take_turns: false,
            seed: 1,
        };
        let mut targets = [Target::new("mock", Mock(Host::default(), 0, answer), None)];
        let directory = tempfile::tempdir().unwrap();
        let mut writer = Writer::create_in(directory.path(), header(&plan, &targets)).unwrap();
        let mut runner = Runner::new(&plan, &mut targets, &mut writer).unwrap();
        (runner.conduct(schedule, budget, Instant::now(), settled), writer.run)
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
        assert!(outcome.unwrap_err().is::<Failure>() && run.spoiled.len() == MOST_SPOILED - 1);
    }

    #[test]
    fn a_failure_keeps_the_trials_before_it_and_stores_no_output() {
        let (outcome, run) = conduct(5, |_, number| match number {
            ..7 => measured(),
            _ => Outcome::Failed { reason: "broken".into(), output: "me@host".into() },
        });
        assert!(outcome.unwrap_err().to_string().contains("| me@host"));
        assert_eq!((run.trial_count(), &*run.failed[0].reason, run.wall), (6, "broken", None));
    }
}
