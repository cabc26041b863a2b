//! One run in memory, built up line by line.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use platform::cpu::CpuSet;

use super::limits::MAX_SCENARIO_LINES;
use super::{Experiment, FaultLine, Header, Line, Omission, TrialLine, first_release};
use crate::model::case::CaseId;
use crate::model::details::{Amounts, Details, Entries, Histogram, Topic};
use crate::model::fault::Check;
use crate::model::metric::Metric;
use crate::model::outcome::{Load, Pauses};
use crate::model::request::TrialKind;
use crate::model::values::Metrics;

/// The details of all the trials of one case.
#[derive(Debug, Default)]
pub struct CaseDetails {
    pub latencies: Option<Histogram>,
    pub ledgers: IndexMap<Topic, Vec<Entries>>,
    /// Per op, in each trial with an instrument.
    pub sleeps: Vec<(TrialKind, f32)>,
}

impl CaseDetails {
    fn add(&mut self, kind: TrialKind, details: Details) {
        self.sleeps.extend(details.sleeps_per_op.map(|sleeps| (kind, sleeps)));
        if let Some(buckets) = &details.histogram {
            self.latencies.get_or_insert_default().add(buckets);
        }
        for (topic, entries) in details.into_ledgers() {
            self.ledgers.entry(topic).or_default().push(entries);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub round: u32,
    pub turn: Option<u32>,
    pub kind: TrialKind,
    pub ops: u64,
    pub elapsed_ns: u64,
    pub turn_ns: Option<u64>,
    pub untimed_ns: Option<u64>,
    pub pauses: Option<Box<Pauses>>,
    pub metrics: Metrics,
}

impl Sample {
    pub fn shares_a_turn_with(&self, other: &Self) -> bool {
        self.turn.is_some() && self.turn == other.turn
    }
}

/// One variant's trials. The sums are in nanoseconds.
#[derive(Debug, Default)]
pub struct Trials {
    pub by_case: HashMap<CaseId, Vec<Sample>>,
    pub details: HashMap<CaseId, CaseDetails>,
    /// The CPUs of each case, and how many workers they had, if the file tells.
    pub seating: HashMap<CaseId, (CpuSet, Option<usize>)>,
    pub checked: BTreeSet<Check>,
    pub units: BTreeMap<String, u16>,
    /// Whether some trial could not tell what else ran.
    pub load_is_unknown: bool,
    /// Whether some turn had another boot than the first.
    pub has_rebooted: bool,
    /// These are of the timing trials alone.
    pub span: f64,
    pub steal: f64,
    pub foreign: f64,
}

impl Trials {
    fn add_load(&mut self, kind: TrialKind, load: Load) {
        self.load_is_unknown |= load.foreign_ns.is_none();
        if kind.is_timed() {
            self.span += load.span_ns as f64;
            self.steal += load.steal_ns.unwrap_or(0) as f64;
            self.foreign += load.foreign_ns.unwrap_or(0) as f64;
        }
    }
}

#[derive(Debug, Default)]
pub struct Run {
    pub header: Header,
    /// In the order of the header's variants.
    pub trials: Vec<Trials>,
    pub experiments: Vec<Experiment>,
    /// The cases of all the experiments, each once.
    pub cases: IndexSet<CaseId>,
    /// The place of each variant in the header.
    places: HashMap<String, usize>,
    /// The place of the first experiment that lists each case.
    listings: HashMap<CaseId, usize>,
    /// The metrics that each scenario declares.
    declared: HashMap<String, Vec<Metric>>,
    pub skipped: Vec<Omission>,
    pub absent: Vec<Omission>,
    pub spoiled: Vec<Omission>,
    pub faults: Vec<FaultLine>,
    pub notes: Vec<String>,
    /// How long it took, if it came to its end.
    pub wall: Option<Duration>,
    /// Whether its last line was cut off.
    pub cut_off: bool,
}

impl Run {
    pub fn new(mut header: Header) -> Result<Self, String> {
        for variant in header.variants.iter_mut() {
            first_release::mend(&mut variant.machine);
        }
        let places: HashMap<_, _> =
            header.variants.iter().map(|variant| variant.name.clone()).zip(0..).collect();
        if places.is_empty() || places.len() < header.variants.len() {
            return Err("the header must list variants, each with a name of its own".into());
        }
        Ok(Self {
            trials: places.keys().map(|_| Trials::default()).collect(),
            header,
            places,
            ..Self::default()
        })
    }

    pub fn place_of(&self, variant: &str) -> Option<usize> {
        self.places.get(variant).copied()
    }

    pub fn add(&mut self, line: Line) -> Result<(), String> {
        match line {
            Line::Scenario(experiment) => self.add_experiment(experiment)?,
            Line::Trial(trial) => self.add_trial(*trial)?,
            Line::Skipped(omission) => self.skipped.push(omission),
            Line::Absent(omission) => self.absent.push(omission),
            Line::Spoiled(omission) => self.spoiled.push(omission),
            Line::Failed(fault) => self.faults.push(fault),
            Line::Note(note) => self.notes.push(note),
            Line::End { wall_ns } => {
                self.wall = Some(
                    self.wall.unwrap_or_default().saturating_add(Duration::from_nanos(wall_ns)),
                );
            }
        }
        Ok(())
    }

    fn add_experiment(&mut self, mut experiment: Experiment) -> Result<(), String> {
        if experiment.params.is_empty() {
            experiment.params = first_release::params(&experiment.name);
        }
        if let Some(stray) = experiment.cases.iter().find(|case| case.scenario() != experiment.name)
        {
            return Err(format!("{stray} is listed under another scenario"));
        }
        if self.experiments.len() == MAX_SCENARIO_LINES {
            return Err(format!("a run may have {MAX_SCENARIO_LINES} scenario lines at the most"));
        }
        if experiment.metrics.len() > Metrics::MOST {
            return Err(format!("a scenario may declare {} metrics at the most", Metrics::MOST));
        }
        self.declared.entry(experiment.name.clone()).or_insert(experiment.declared_metrics());
        for case in &experiment.cases {
            self.cases.insert(case.clone());
            self.listings.entry(case.clone()).or_insert(self.experiments.len());
        }
        self.experiments.push(experiment);
        Ok(())
    }

    fn add_trial(&mut self, trial: TrialLine) -> Result<(), String> {
        let TrialLine { case, variant, round, kind, mut metrics, details, .. } = trial;
        let lists = [&details.calls, &details.idle, &details.stacks];
        let rows =
            details.breakdowns.iter().flat_map(|table| &table.rows).map(|(_, amount)| amount);
        if lists
            .into_iter()
            .flat_map(Amounts::values)
            .chain(rows)
            .chain(details.functions.values().flatten())
            .any(|amount| !(0.0..1e18).contains(amount))
        {
            return Err("an amount is negative or too large".into());
        }
        let place = self
            .place_of(&variant)
            .ok_or_else(|| format!("the header has no variant '{variant:.40}'"))?;
        let trials = &mut self.trials[place];
        let samples = match trials.by_case.get_mut(&case) {
            Some(samples) => samples,
            None if self.cases.contains(&case) => trials.by_case.entry(case.clone()).or_default(),
            None => return Err(format!("no scenario line lists {case}")),
        };
        // A repeated line would pass for more evidence.
        let last = samples.iter().rfind(|sample| sample.kind == kind);
        if last.is_some_and(|last| last.round >= round) {
            return Err(format!("round {round} of {case} is repeated or out of order"));
        }
        metrics.resolve(&self.declared[case.scenario()]);
        samples.push(Sample {
            round,
            turn: trial.turn,
            kind,
            ops: trial.ops,
            elapsed_ns: trial.elapsed_ns,
            turn_ns: details.turn_ns,
            untimed_ns: trial.untimed_ns,
            pauses: trial.pauses.map(Box::new),
            metrics,
        });
        if !kind.is_timed()
            || details.histogram.is_some()
            || !details.breakdowns.is_empty()
            || !details.functions.is_empty()
        {
            trials.details.entry(case.clone()).or_default().add(kind, details);
        }
        if samples.len() == 1 {
            trials.seating.insert(case, (trial.cpus, trial.workers));
        }
        let first_boot = self.header.variants[place].machine.boot_id;
        trials.has_rebooted |= trial.machine.is_some_and(|machine| machine.boot_id != first_boot);
        trials.units.extend(trial.units);
        trials.checked.extend(trial.checked);
        trials.add_load(kind, trial.load);
        Ok(())
    }

    /// One more than the last round of any trial.
    pub fn next_round(&self) -> u32 {
        let samples = self.trials.iter().flat_map(|trials| trials.by_case.values()).flatten();
        samples.map(|sample| sample.round + 1).max().unwrap_or(0)
    }

    /// Whether a fault of some side has ended it.
    pub fn has_failed(&self) -> bool {
        self.faults.iter().any(|line| line.fault.kind.ends_the_run())
    }

    pub fn trial_count(&self) -> usize {
        self.trials.iter().flat_map(|trials| trials.by_case.values()).map(Vec::len).sum()
    }

    pub fn experiment(&self, case: &CaseId) -> Option<&Experiment> {
        match self.listings.get(case) {
            Some(&place) => Some(&self.experiments[place]),
            None => self.experiments.iter().find(|experiment| experiment.name == case.scenario()),
        }
    }
}
