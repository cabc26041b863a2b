//! Two things to compare on one machine, and what changed in each case and metric.

use std::time::Duration;

use super::Side;
use super::{Change, Grid, Group, Importance, Sampling, Verdict, Warning};
use crate::model::MIN_SAMPLES;
use crate::model::case::CaseId;
use crate::model::metric::{Kind, Metric, Unit};

/// What an inconclusive row lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    Time(Duration),
    /// Further rounds, runs or boots on each side.
    Samples(usize),
}

pub struct Contrast<'a> {
    pub base: Group<'a>,
    pub new: Group<'a>,
    /// Named if the comparison covers several.
    pub machine: Option<String>,
    pub sampling: Sampling,
    /// Why its verdicts are provisional, and how to make them firm.
    pub doubts: Vec<Warning<'a>>,
    pub matches: Vec<[&'a CaseId; 2]>,
    pub changes: Vec<Change<'a>>,
}

impl<'a> Contrast<'a> {
    pub fn is_emulated(&self) -> bool {
        self.base.is_emulated() || self.new.is_emulated()
    }

    pub fn misses_its_patch(&self) -> bool {
        self.new.first().variant.build.misses_its_patch
    }

    pub fn is_provisional(&self) -> bool {
        !self.doubts.is_empty()
    }

    /// Whether the results decided how many rounds there are.
    pub fn stopped_when_settled(&self) -> bool {
        self.sampling == Sampling::PairedRounds
            && self.new.sources.iter().any(|source| source.run.header.until_settled)
    }

    pub fn headlines(&self) -> impl Iterator<Item = &Change<'a>> {
        self.changes.iter().filter(|change| change.is_headline())
    }

    /// The cases are of one scenario, and of the new side.
    pub fn grid(&self, cases: impl IntoIterator<Item = &'a CaseId>) -> Grid<'a> {
        let cases = Vec::from_iter(cases);
        Grid::of(self.new.experiment(cases[0]), &cases)
    }

    pub fn sides(&self, [base, new]: [&'a CaseId; 2]) -> [Side<'_, 'a>; 2] {
        [Side { group: &self.base, case: base }, Side { group: &self.new, case: new }]
    }

    /// A metric without one is not judged.
    pub(super) fn importance(
        &self,
        metric: Metric,
        headline: Metric,
        chosen: &[String],
    ) -> Option<Importance> {
        // The only percentiles of a clock that counts instructions are how late a timeout is.
        let counts_instructions = self.new.first().machine().counts_instructions;
        let is_void = |metric: Metric| {
            let is_exact = counts_instructions && metric.kind() == Kind::Percentile;
            self.is_emulated() && !is_exact && !metric.survives_emulation()
        };
        if !chosen.is_empty() {
            let means_something = !is_void(metric) || metric.unit() == Unit::Fraction;
            return (means_something && chosen.iter().any(|name| name == metric.name()))
                .then_some(Importance::Headline);
        }
        if metric.better().is_none() || is_void(metric) {
            return None;
        }
        let stands_in =
            is_void(headline) && matches!(metric, Metric::SwitchesPerOp | Metric::SyscallsPerOp);
        if metric == headline || stands_in {
            Some(Importance::Headline)
        } else if metric.kind() == Kind::Speed && headline.kind() == Kind::Speed {
            Some(Importance::Mirror)
        } else {
            Some(Importance::Other)
        }
    }

    /// An interval narrows with the square root of its samples, and one as narrow as the threshold
    /// settles any row. A margin does not narrow at all.
    pub fn shortfall(&self, change: &Change<'a>) -> Option<Shortfall> {
        let is_open = change.verdict() == Verdict::Inconclusive && change.withheld().is_none();
        let runs = || self.new.sources.iter().map(|source| source.run);
        if !is_open || self.is_provisional() || runs().any(|run| run.has_failed()) {
            return None;
        }
        let samples = change.view().samples as f64;
        let growth = match change.view().percent().interval {
            Some(ends) => ((ends.high - ends.low) / change.rule.threshold).powi(2),
            None => MIN_SAMPLES as f64 / samples,
        };
        let more = (growth - 1.0).min(1e6);
        // A run that was interrupted does not tell what its boots and servers took.
        let spent: Option<f64> = runs().map(|run| Some(run.wall?.as_secs_f64())).sum();
        Some(match spent {
            Some(spent) if self.sampling == Sampling::PairedRounds => {
                Shortfall::Time(Duration::from_secs((spent * more).ceil().max(1.0) as u64))
            }
            _ => Shortfall::Samples((samples * more).ceil().max(1.0) as usize),
        })
    }
}
