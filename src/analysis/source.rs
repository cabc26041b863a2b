//! One variant of one run.

use platform::machine::{Fingerprint, Machine};
use platform::settings::Setting;

use crate::model::case::CaseId;
use crate::model::metric::{Kind, Metric};
use crate::model::request::TrialKind;
use crate::record::{FaultLine, Run, Sample, Trials, Variant};
use crate::stats::Sorted;

/// Only trials with enough ops have a percentile. Unless nearly all do, its median would be
/// that of the faster ones.
const MIN_SHARE_OF_TRIALS: f64 = 0.9;

/// Load is counted in clock ticks, so less than a few of them says nothing.
const MIN_LOAD_NS: f64 = 5e7;

pub struct Disturbance {
    pub steal: f64,
    pub foreign: f64,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub run: &'a Run,
    pub variant: &'a Variant,
    pub trials: &'a Trials,
}

/// What stays the same when a machine boots another kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hardware<'a>(&'a str, Option<&'a str>, Option<Fingerprint>);

impl<'a> Source<'a> {
    pub fn at(run: &'a Run, place: usize) -> Self {
        Self { run, variant: &run.header.variants[place], trials: &run.trials[place] }
    }

    pub fn named(run: &'a Run, variant: &str) -> Option<Self> {
        run.place_of(variant).map(|place| Self::at(run, place))
    }

    pub fn all(run: &'a Run) -> impl Iterator<Item = Self> {
        (0..run.trials.len()).map(|place| Self::at(run, place))
    }

    pub fn machine(self) -> &'a Machine {
        &self.variant.machine
    }

    pub fn label(self) -> Option<&'a str> {
        self.run.header.label.as_deref()
    }

    /// Its commit, named so that nobody takes it for that of what was measured.
    pub fn waitbench(self) -> Option<String> {
        Some(format!("waitbench-{}", self.variant.build.commit.as_ref()?))
    }

    /// Whether they are the same trials, as in two copies of a file.
    pub fn is_copy_of(self, other: Self) -> bool {
        (&self.run.header.run, self.label(), self.variant)
            == (&other.run.header.run, other.label(), other.variant)
    }

    /// What its samples are.
    pub fn noun(self) -> &'static str {
        if self.trials.has_rebooted || self.machine().settings.get(Setting::Image).is_some() {
            "boots"
        } else if self.variant.build.switch.is_some() {
            "turns"
        } else {
            "trials"
        }
    }

    pub fn hardware(self) -> Hardware<'a> {
        let machine = self.machine().host.as_deref().unwrap_or(self.machine());
        Hardware(&machine.arch, machine.cpu.as_deref(), machine.machine_id)
    }

    pub fn samples(self, case: &CaseId) -> &'a [Sample] {
        self.trials.by_case.get(case).map_or(&[], Vec::as_slice)
    }

    /// The trials of one length that have this metric, each with its value. Those with an
    /// instrument go with the usual ones.
    pub fn trials_with(
        self,
        case: &CaseId,
        metric: Metric,
        length: TrialKind,
    ) -> impl Iterator<Item = (&'a Sample, f64)> + use<'a> {
        let mut samples = self.samples(case);
        let with_value = move |sample: &'a Sample| {
            let own = if sample.kind.has_instrument() { TrialKind::Timing } else { sample.kind };
            Some((sample, sample.metrics.get(metric).filter(|_| own == length)?))
        };
        if metric.kind() == Kind::Percentile {
            let timed = samples.iter().filter(|sample| sample.kind == length).count();
            let found = samples.iter().filter_map(with_value).count();
            if (found as f64) < MIN_SHARE_OF_TRIALS * timed as f64 {
                samples = &[];
            }
        }
        samples.iter().filter_map(with_value)
    }

    /// The trials that were made without an instrument.
    pub fn timed(self, case: &CaseId) -> impl Iterator<Item = &'a Sample> + use<'a> {
        self.samples(case).iter().filter(|sample| sample.kind.is_timed())
    }

    /// What the hypervisor stole and other programs took during its trials, as shares of one CPU.
    pub fn disturbance(self) -> Disturbance {
        let Trials { span, steal, foreign, .. } = *self.trials;
        let share = |time: f64| if time >= MIN_LOAD_NS && span > 0.0 { time / span } else { 0.0 };
        Disturbance { steal: share(steal), foreign: share(foreign) }
    }

    /// Those of the usual trials, or the median of each turn's.
    pub fn values(self, case: &CaseId, metric: Metric) -> Vec<f64> {
        let trials: Vec<_> = self.trials_with(case, metric, TrialKind::Timing).collect();
        let mut values = Vec::new();
        for turn in trials.chunk_by(|a, b| a.0.shares_a_turn_with(b.0)) {
            values
                .extend(Sorted::new(turn.iter().map(|&(_, value)| value)).map(|all| all.median()));
        }
        values
    }

    pub fn has(self, case: &CaseId, metric: Metric) -> bool {
        self.trials_with(case, metric, TrialKind::Timing).next().is_some()
    }

    pub fn sorted(self, case: &CaseId, metric: Metric) -> Option<Sorted> {
        Sorted::new(self.values(case, metric))
    }

    /// Those that were measured, or in which any side failed, in the order in which they were asked for.
    pub fn cases(self) -> impl Iterator<Item = &'a CaseId> {
        self.run.cases.iter().filter(move |case| {
            self.has_case(case) || self.run.faults.iter().any(|line| line.case == **case)
        })
    }

    pub fn faults(self) -> impl Iterator<Item = &'a FaultLine> {
        self.run.faults.iter().filter(move |line| line.variant == self.variant.name)
    }

    pub fn has_case(self, case: &CaseId) -> bool {
        !self.samples(case).is_empty()
    }
}
