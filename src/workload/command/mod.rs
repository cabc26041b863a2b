//! What does hackbench say, or the reporter's own reproducer?
//!
//! One op is one run of a command, from its start to its exit.

mod choice;
mod execution;
mod pattern;
mod printed;
mod uncounted;
pub mod words;

use std::time::Duration;

pub use choice::{Choice, Named};
use execution::Execution;
pub use pattern::{Pattern, changed_unit};
use platform::machine::Fingerprint;
use platform::{Error, Result, affinity};

use self::uncounted::Uncounted;
use super::program;
use crate::model::fault::{Fault, FaultKind};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{PLACEMENT, Param, UNPINNED};
use crate::model::placement::Placement;
use crate::model::preparation::Preparation;
use crate::trial::{
    Descendants, Lengths, Position, Scenario, Subject, Tempo, Trial, Workload, unknown_case,
};

pub const COMMAND: Param<String> = Param::any("command", "the NAME of a --command", "NAME");

pub const SCENARIO: Scenario = Scenario {
    name: "command",
    op: "a run of the command, from its start to its exit",
    headline: Metric::NsPerOp,
    params: &[UNPINNED, COMMAND.spec],
    subject: Subject::Workload(&Program),
};

pub struct Program;

impl Workload for Program {
    fn name(&self) -> &'static str {
        "program"
    }

    /// A trial repeats a quick command, and runs a slow one once.
    fn tempo(&self) -> Tempo {
        let lengths = |milliseconds| Lengths {
            warm_up: Duration::ZERO,
            timed: Duration::from_millis(milliseconds),
        };
        Tempo {
            start: Duration::ZERO,
            usual: lengths(25),
            shortest: lengths(1),
            time_per_case: Duration::from_secs(15),
            timeout: Duration::from_secs(60),
        }
    }

    fn takes_any_parameter(&self) -> bool {
        true
    }

    /// It starts nothing, because the command may be meant for a guest alone.
    fn prepare(&self, trial: &Trial<'_>) -> Result<Preparation> {
        let choice = Choice::enter(trial)?;
        let own = choice.named(&trial.get(COMMAND)?).ok_or_else(unknown_case)?;
        let mut preparation =
            Preparation { files: choice.carried.clone(), ..Preparation::default() };
        // A mistake in any of them is one in the whole run.
        for named in choice.commands.iter().chain(&choice.prepare) {
            preparation.files.extend(Execution::of(named, trial.case())?.files());
        }
        let identity = |named| -> Result<_> {
            let execution = Execution::of(named, trial.case())?;
            Ok((program::digest(std::slice::from_ref(&execution.program))?, execution))
        };
        let (digest, execution) = identity(own)?;
        let (base_digest, base) = identity(&choice.commands[0])?;
        if digest == base_digest
            && execution.program != base.program
            && execution.words[1..] == base.words[1..]
        {
            preparation.alerts.push(format!(
                "The programs of {} and {} are copies of one file. Check that both were built, unless their libraries differ",
                choice.commands[0].name, own.name
            ));
        }
        preparation.facts.set_list("program", vec![format!("{} {digest}", own.name)]);
        // Runs of other words or patterns are not pooled with these.
        let mut texts = vec![own.words.join("\0"), format!("{:?}", choice.prepare)];
        texts.extend(choice.patterns.iter().map(|pattern| format!("{pattern:?}")));
        texts.extend(choice.private_values.iter().cloned());
        let hash = Fingerprint::of(texts.join("\n")).short();
        preparation.facts.set_list(
            "program_hashes",
            vec![format!("{} {hash:04x} (words and patterns)", own.name)],
        );
        preparation.headline = choice.patterns.first().map(|pattern| pattern.name.clone());
        preparation.metrics = choice.patterns.iter().map(Pattern::declaration).collect();
        Ok(preparation)
    }

    fn measure(&self, trial: &Trial<'_>) -> Result<Measurement> {
        let choice = Choice::enter(trial)?;
        let own = choice.named(&trial.get(COMMAND)?).ok_or_else(unknown_case)?;
        let execution = Execution::of(own, trial.case())?;
        let mut before_each = None;
        if let Some(prepare) = &choice.prepare {
            before_each = Some(Execution::of(prepare, trial.case())?);
        }
        let mut descendants = Descendants::new(trial.instrument, confine(trial)?);
        let mut readings = pattern::Readings::new(&choice.patterns, &execution.words)?;
        let mut has_left_some = false;
        let mut peak_bytes = 0;
        let mut uncounted = Uncounted::watch(trial)?;
        execution::tidy_up_when_told()?;
        while !descendants.have_run_for(trial.duration) {
            if let Some(prepare) = &before_each
                && prepare.run()?.has_left_some
            {
                return Err(Error::Misused(
                    "--prepare left processes behind, which would not live to see the command; try: starting them before waitbench".into(),
                ));
            }
            descendants.account_for(|| {
                let ended = execution.run()?;
                readings.take(&own.name, &ended.output)?;
                has_left_some |= ended.has_left_some;
                peak_bytes = ended.reaped.peak_bytes.max(peak_bytes);
                uncounted.is_found |= ended.reaped.ignored_its_children;
                Ok((ended.process, ended.taken))
            })?;
        }
        let mut measured = descendants.measurement();
        measured.set(Metric::PeakRssBytes, peak_bytes as f64);
        uncounted.withhold_from(&mut measured)?;
        let notes = readings.add_to(&mut measured, choice.threshold);
        if has_left_some {
            let reason = "the command left processes behind, whose work is not in its time; try: a `wait` for them";
            measured.faults.push(Fault::new(FaultKind::Check, reason));
        }
        measured.note = (!notes.is_empty()).then(|| notes.join(". "));
        Ok(measured)
    }
}

/// A program inherits the CPUs of its parent. It gets those that a pair of workers would.
fn confine(trial: &Trial<'_>) -> Result<platform::cpu::CpuSet> {
    if trial.get(PLACEMENT)? == Placement::Spread {
        return Err(Error::Unavailable(
            "the workers of a command cannot be pinned one by one; try: --cpus".into(),
        ));
    }
    let cpus = trial.cpus_for(&Position::pairs(1));
    affinity::confine(&cpus)?;
    Ok(cpus)
}
