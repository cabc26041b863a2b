//! Carries out a plan, and writes down what comes of each trial.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use platform::cpu::CpuSet;

use super::progress::Progress;
use super::{Launcher, agent, signals};
use crate::case::CaseId;
use crate::host::Host;
use crate::metric::Metrics;
use crate::plan::{Budget, Schedule, Step};
use crate::record::{Experiment, Header, Line, Omission, SOLE_VARIANT, TrialLine, Variant, Writer};
use crate::scenario::Scenario;
use crate::trial::{Measurement, Outcome, Request};

/// After this many spoiled trials in a row, the cause is not going away.
const MOST_SPOILED: usize = 20;

/// A trial failed, which has an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{what}: {reason}{}", agent::quoted(.output))]
pub struct Failure {
    pub what: String,
    pub reason: String,
    pub output: String,
}

pub struct Contender {
    pub name: String,
    pub launcher: Box<dyn Launcher>,
    /// The CPUs that its trials choose from, if not all.
    pub cpus: Option<CpuSet>,
}

pub struct Plan {
    pub cases: Vec<CaseId>,
    pub trial_time: Duration,
    pub timeout: Duration,
    pub seed: u64,
}

pub struct Runner<'a> {
    plan: &'a Plan,
    contenders: &'a mut [Contender],
    writer: &'a mut Writer,
    /// Steps that are not worth another try.
    dropped: HashSet<Step>,
    /// Lines that need saying once only.
    said: HashSet<String>,
    spoiled_in_a_row: usize,
    /// Time spent suspended, which the budget does not pay for.
    lost: Duration,
}

impl<'a> Runner<'a> {
    pub fn new(
        plan: &'a Plan,
        contenders: &'a mut [Contender],
        writer: &'a mut Writer,
    ) -> Result<Self> {
        for cases in plan.cases.chunk_by(|a, b| a.scenario() == b.scenario()) {
            let (scenario, _) = Scenario::of(&cases[0])?;
            let (name, op, headline) =
                (scenario.name.into(), scenario.op.into(), scenario.headline.to_string());
            writer.append(&Line::Scenario(Experiment {
                name,
                op,
                headline,
                cases: cases.into(),
            }))?;
        }
        for reason in crate::distinct(
            contenders.iter().filter_map(|one| one.launcher.host().cannot_pin.as_ref()),
        ) {
            writer.append(&Line::Note(format!(
                "Workers ran unpinned where pinning is impossible: {reason}"
            )))?;
        }
        let (dropped, said) = Default::default();
        Ok(Self {
            plan,
            contenders,
            writer,
            dropped,
            said,
            spoiled_in_a_row: 0,
            lost: Duration::ZERO,
        })
    }

    /// The budget has been running since `began`.
    pub fn conduct(&mut self, schedule: Schedule, budget: Budget, began: Instant) -> Result<()> {
        let (progress, before_rounds) = (Progress::new(), began.elapsed());
        let mut round = 0;
        loop {
            let spent = began.elapsed().saturating_sub(self.lost);
            let mut steps = schedule.round(round);
            steps.retain(|step| !self.dropped.contains(step));
            let usual_round = spent.saturating_sub(before_rounds) / round.max(1);
            if steps.is_empty() || !budget.allows_another(round, spent, usual_round) {
                return self.writer.append(&Line::End { wall_ns: spent.as_nanos() as u64 });
            }
            for (index, &step) in steps.iter().enumerate() {
                self.perform(step, round)?;
                if steps.get(index + 1).is_none_or(|next| next.variant != step.variant) {
                    self.end_turn(step.variant)?;
                }
                let rounds = f64::from(round) + (index + 1) as f64 / steps.len() as f64;
                progress.show(budget, rounds, began.elapsed().saturating_sub(self.lost));
            }
            round += 1;
        }
    }

    fn end_turn(&mut self, variant: usize) -> Result<()> {
        let Contender { name, launcher, .. } = &mut self.contenders[variant];
        let note = launcher.rest().map(|note| Line::Note(format!("{name}: {note}")));
        note.map_or(Ok(()), |note| self.say_once(&note))
    }

    fn say_once(&mut self, line: &Line) -> Result<()> {
        if self.said.insert(format!("{line:?}")) { self.writer.append(line) } else { Ok(()) }
    }

    /// Runs and records one trial, and gives its metrics if it has any.
    pub fn perform(&mut self, step: Step, round: u32) -> Result<Option<Metrics>> {
        signals::check()?;
        if self.dropped.contains(&step) {
            return Ok(None);
        }
        let (case, variant) =
            (&self.plan.cases[step.case], self.contenders[step.variant].name.clone());
        let request = self.plan.request(step, round, self.contenders[step.variant].cpus.clone());
        let (began, _) = (Instant::now(), signals::take_resumed());
        let mut outcome = self.contenders[step.variant].launcher.launch(&request)?;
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
                let Measurement { ops, warm_up_ops, elapsed_ns, cpus, metrics, absent, load } =
                    *measured;
                for (metric, reason) in absent {
                    self.say_once(&Line::Absent(omission(Some(metric), reason)))?;
                }
                if metrics.is_empty() {
                    self.dropped.insert(step);
                    return Ok(None);
                }
                let (case, counting) = (case.clone(), step.counting);
                let trial = TrialLine {
                    case,
                    variant,
                    round,
                    counting,
                    cpus,
                    ops,
                    warm_up_ops,
                    elapsed_ns,
                    metrics,
                    load,
                };
                return self.writer.append(&Line::Trial(trial.into())).map(|()| Some(metrics));
            }
            Outcome::Skipped(reason) if step.counting => {
                self.dropped.insert(step);
                return self
                    .say_once(&Line::Absent(omission(Some("counters".into()), reason)))
                    .map(|()| None);
            }
            Outcome::Skipped(reason) => {
                self.dropped.extend([step, Step { counting: true, ..step }]);
                return self.say_once(&Line::Skipped(omission(None, reason))).map(|()| None);
            }
            Outcome::Spoiled(reason) if self.spoiled_in_a_row < MOST_SPOILED => {
                return self.writer.append(&Line::Spoiled(omission(None, reason))).map(|()| None);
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

impl Plan {
    pub const TRIAL_TIME: &str = "25ms";
    pub const TIMEOUT: &str = "10s";

    /// The header of a new run, as far as the plan knows it.
    pub fn header(&self, contenders: &[Contender]) -> Header {
        let variant = |Contender { name, launcher, .. }: &Contender| {
            let Host { build, machine, .. } = launcher.host().clone();
            Variant { name: name.clone(), build, machine }
        };
        Header {
            run: format!("{:016x}", RandomState::new().hash_one(())),
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            seed: self.seed,
            trial_time_ns: self.trial_time.as_nanos() as u64,
            variants: contenders.iter().map(variant).collect(),
            ..Header::default()
        }
    }

    pub fn request(&self, step: Step, round: u32, cpus: Option<CpuSet>) -> Request {
        Request {
            case: self.cases[step.case].clone(),
            cpus,
            duration: self.trial_time,
            timeout: self.timeout,
            counting: step.counting,
            seed: self.seed.wrapping_add(u64::from(round) << 32),
        }
    }
}
