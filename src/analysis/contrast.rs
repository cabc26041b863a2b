//! Two things to compare on one machine, and what changed in each case and metric.

use std::collections::HashMap;
use std::time::Duration;

use super::causes::Side;
use super::judge::{self, Design, Evidence, Finding};
use super::source::Length;
use super::total::Totals;
use super::{
    Basis, Change, Grid, Group, Importance, Sampling, Shortfall, Source, Verdict, Warning,
};
use crate::model::case::CaseId;
use crate::model::metric::{Better, Kind, Metric, Unit};
use crate::model::placement::Placement;
use crate::record::Sample;
use crate::stats::{Estimate, Sorted, sequential, shift};

/// How far the length of a trial alone has been seen to move a result, as logarithms. The
/// scheduler takes tens of milliseconds to settle where unpinned workers run.
const LENGTH_BIAS_PINNED: f64 = 0.1;
const LENGTH_BIAS_UNPINNED: f64 = 0.7;
/// How far a run may be off for each share of a CPU that was stolen. A host that steals also
/// shares caches and cores, which slows even the trials that lose no time.
const BIAS_OF_STEAL: f64 = 1.5;
/// The same for each share of all the run's CPUs that other programs took.
const BIAS_OF_FOREIGN_LOAD: f64 = 0.7;

/// Trials of this length are few, whatever their kind.
const LONG_BY_ITSELF: Duration = Duration::from_millis(400);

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

#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    pub cases: [&'a CaseId; 2],
    pub metric: Metric,
    pub importance: Importance,
}

impl<'a> Question<'a> {
    pub fn of(change: &Change<'a>) -> Self {
        Self { cases: change.cases(), metric: change.metric, importance: change.importance }
    }
}

/// How far what disturbed its runs may have moved a side, as a logarithm.
fn bias_of_disturbance(side: &Group<'_>) -> f64 {
    let bias = |source: &Source<'_>| {
        let chosen = source.run.header.cpus.as_ref();
        let cpus = chosen.unwrap_or(&source.machine().allowed_cpus).len().max(1);
        let seen = source.disturbance();
        BIAS_OF_STEAL * seen.steal + BIAS_OF_FOREIGN_LOAD * seen.foreign / cpus as f64
    };
    Sorted::new(side.sources.iter().map(bias)).map_or(0.0, |biases| biases.median())
}

impl<'a> Contrast<'a> {
    pub fn is_emulated(&self) -> bool {
        self.base.is_emulated() || self.new.is_emulated()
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

    /// `chosen` names the only metrics to judge, unless it is empty.
    pub(super) fn questions(&self, chosen: &[String]) -> Vec<Question<'a>> {
        let mut questions = Vec::new();
        for &cases in &self.matches {
            let experiment = self.new.experiment(cases[1]);
            let headline = experiment.headline();
            for metric in experiment.all_metrics() {
                let Some(importance) = self.importance(metric, headline, chosen) else { continue };
                if self.sides(cases).iter().all(|side| side.has(metric)) {
                    questions.push(Question { cases, metric, importance });
                }
            }
        }
        questions
    }

    /// A metric without one is not judged.
    fn importance(
        &self,
        metric: Metric,
        headline: Metric,
        chosen: &[String],
    ) -> Option<Importance> {
        let is_emulated = self.is_emulated();
        if !chosen.is_empty() {
            let means_something =
                !is_emulated || metric.survives_emulation() || metric.unit() == Unit::Fraction;
            return (means_something && chosen.iter().any(|name| name == metric.name()))
                .then_some(Importance::Headline);
        }
        if metric.better().is_none() || (is_emulated && !metric.survives_emulation()) {
            return None;
        }
        let stands_in = is_emulated
            && !headline.survives_emulation()
            && matches!(metric, Metric::SwitchesPerOp | Metric::SyscallsPerOp);
        if metric == headline || stands_in {
            Some(Importance::Headline)
        } else if metric.kind() == Kind::Speed && headline.kind() == Kind::Speed {
            Some(Importance::Mirror)
        } else {
            Some(Importance::Other)
        }
    }

    /// The round, and the base's and the new side's value in it.
    pub(super) fn pairs(&self, question: Question<'a>, length: Length) -> Vec<(u32, f64, f64)> {
        let Question { cases: [base_case, new_case], metric, .. } = question;
        let mut pairs = Vec::new();
        for (base, new) in self.base.sources.iter().zip(&self.new.sources) {
            let base: HashMap<u32, f64> = base.by_round_of(length, base_case, metric).collect();
            for (round, value) in new.by_round_of(length, new_case, metric) {
                if let Some(&partner) = base.get(&round) {
                    pairs.push((round, partner, value));
                }
            }
        }
        pairs
    }

    fn evidence(&self, question: Question<'a>, length: Length) -> Evidence {
        let Question { cases: [base_case, new_case], metric, .. } = question;
        let pairs =
            || self.pairs(question, length).iter().map(|&(_, base, new)| (base, new)).collect();
        let is_long = |sample: &Sample| Duration::from_nanos(sample.elapsed_ns) >= LONG_BY_ITSELF;
        let is_long = match length {
            Length::Short => self.sides(question.cases)[0].timed().take(2).all(is_long),
            other => other == Length::Long,
        };
        let design = match self.sampling {
            Sampling::Rounds => Design::OneRun,
            Sampling::Runs | Sampling::Boots => Design::Independent,
            Sampling::PairedRounds if is_long => Design::PairedLong(pairs()),
            Sampling::PairedRounds => Design::Paired(pairs()),
        };
        Evidence {
            metric,
            base: self.sampling.samples(&self.base, length, base_case, metric),
            new: self.sampling.samples(&self.new, length, new_case, metric),
            design,
        }
    }

    /// What may set the sides apart without showing in the scatter of their samples, as a logarithm.
    fn bias(&self, case: &CaseId, metric: Metric) -> f64 {
        let disturbance = match self.sampling {
            _ if metric.kind() == Kind::Tracepoint || self.is_emulated() => 0.0,
            Sampling::PairedRounds => 0.0,
            Sampling::Rounds => {
                bias_of_disturbance(&self.base).hypot(bias_of_disturbance(&self.new))
            }
            Sampling::Runs | Sampling::Boots => {
                bias_of_disturbance(&self.base) - bias_of_disturbance(&self.new)
            }
        };
        disturbance.hypot(self.length_bias(case, metric))
    }

    fn length_bias(&self, case: &CaseId, metric: Metric) -> f64 {
        match Placement::of(case) {
            _ if !self.doubts.contains(&Warning::TrialTimesDiffer) => 0.0,
            Some(Placement::Unpinned) => LENGTH_BIAS_UNPINNED,
            // A longer trial is more likely to meet an interruption.
            _ if metric.kind() == Kind::Percentile && metric != Metric::LatencyP50Ns => {
                LENGTH_BIAS_UNPINNED
            }
            _ if judge::takes_the_best(metric) => LENGTH_BIAS_PINNED,
            _ => 0.0,
        }
    }

    /// A change that is no row of the report, and shares no risk with those.
    pub(super) fn lone_change(
        &self,
        cases: [&'a CaseId; 2],
        metric: Metric,
        risk: f64,
    ) -> Option<Change<'a>> {
        self.answer(
            Question { cases, metric, importance: Importance::Other },
            Basis::Median,
            risk,
            0.0,
        )
    }

    fn risk_after_looks(&self, samples: usize, risk: f64) -> f64 {
        if self.stopped_when_settled() { sequential::risk_at(samples, risk) } else { risk }
    }

    /// The interval that the usual trials would give if they were looked at only this once.
    pub(super) fn at_one_look(&self, question: Question<'a>, risk: f64) -> Option<Estimate> {
        Some(judge::in_percent(self.evidence(question, Length::Short).weigh(risk)?.change))
    }

    /// By the trials of one length.
    pub(super) fn answer(
        &self,
        question: Question<'a>,
        basis: Basis,
        risk: f64,
        threshold: f64,
    ) -> Option<Change<'a>> {
        let length = match basis {
            Basis::LongTrials => Length::Long,
            Basis::Glimpses => Length::Glimpse,
            _ => Length::Short,
        };
        let evidence = self.evidence(question, length);
        let samples = evidence.base.len().min(evidence.new.len());
        let risk = self.risk_after_looks(samples, risk);
        let mut finding = evidence.weigh(risk)?;
        finding.change = finding.change.widen(self.bias(question.cases[1], question.metric));
        let mut change = judged(question, basis, samples, finding, threshold)?;
        if change.verdict == Verdict::Inconclusive {
            change.shortfall =
                self.shortfall(judge::in_percent(finding.change), threshold, samples, risk);
        }
        Some(change)
    }

    /// The same row as `median`, by the totals.
    pub(super) fn by_totals(
        &self,
        median: &Change<'a>,
        totals: &Totals<'_, 'a>,
        risk: f64,
        threshold: f64,
    ) -> Option<Change<'a>> {
        let mut finding =
            totals.weigh(median.log()?, self.risk_after_looks(median.samples, risk))?;
        // With one run a side, the median's interval has brought the bias along.
        if self.sampling != Sampling::Rounds {
            finding.change = finding.change.widen(self.bias(median.case, median.metric));
        }
        judged(Question::of(median), Basis::Total, median.samples, finding, threshold)
    }

    /// More of the same does not narrow an interval that allows for luck or bias.
    fn shortfall(
        &self,
        change: Estimate,
        threshold: f64,
        samples: usize,
        risk: f64,
    ) -> Option<Shortfall> {
        if self.sampling == Sampling::Rounds || self.doubts.contains(&Warning::TrialTimesDiffer) {
            return None;
        }
        let for_an_interval = || shift::least_samples(risk) as f64 / samples as f64;
        let growth =
            judge::growth_to_settle(change, threshold, risk).unwrap_or_else(for_an_interval);
        let more = (growth - 1.0).max(0.0);
        if self.sampling != Sampling::PairedRounds {
            return Some(Shortfall::Samples((samples as f64 * more).ceil() as usize));
        }
        let spent: f64 =
            self.new.sources.iter().map(|source| source.run.duration().as_secs_f64()).sum();
        Some(Shortfall::Time(Duration::from_secs((spent * more).ceil().max(1.0) as u64)))
    }
}

fn judged<'a>(
    question: Question<'a>,
    basis: Basis,
    samples: usize,
    finding: Finding,
    threshold: f64,
) -> Option<Change<'a>> {
    let Question { cases: [base_case, case], metric, importance } = question;
    let Finding { base, new, change } = finding;
    let percent = judge::in_percent(change);
    let floor = judge::floor(metric);
    Some(Change {
        base_case,
        case,
        metric,
        importance,
        basis,
        base,
        new,
        samples,
        percent: (base >= floor || new < floor).then_some(percent),
        verdict: judge::verdict(percent, threshold, metric.better().unwrap_or(Better::Lower)),
        is_doubted: false,
        shortfall: None,
        narrowed_by: None,
    })
}
