//! Two things to compare on one machine, and what changed in each case and metric.

use std::collections::HashMap;
use std::time::Duration;

use strum::VariantArray;

use super::causes::Side;
use super::judge::{self, Design, Evidence, FLOOR, Finding};
use super::{Grid, Group, Sampling, Verdict, Warning};
use crate::model::case::CaseId;
use crate::model::metric::{Kind, Metric};
use crate::model::placement::Placement;
use crate::stats::{Estimate, sequential, shift};

/// How far the length of a trial alone has been seen to move a result, as logarithms. The
/// scheduler takes tens of milliseconds to settle where unpinned workers run.
const LENGTH_BIAS_PINNED: f64 = 0.1;
const LENGTH_BIAS_UNPINNED: f64 = 0.7;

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

/// What an inconclusive row lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    Time(Duration),
    /// Further runs or boots on each side.
    Samples(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Importance {
    Headline,
    /// The headline's inverse, which has its verdict and is no further test.
    Mirror,
    Other,
}

pub struct Change<'a> {
    pub base_case: &'a CaseId,
    pub case: &'a CaseId,
    pub metric: Metric,
    pub importance: Importance,
    pub base: f64,
    pub new: f64,
    /// On the side that has fewer.
    pub samples: usize,
    /// In percent, and absent if the base is zero.
    pub percent: Option<Estimate>,
    pub verdict: Verdict,
    pub shortfall: Option<Shortfall>,
}

impl Change<'_> {
    pub fn has_changed(&self) -> bool {
        matches!(self.verdict, Verdict::Better | Verdict::Worse)
    }

    /// In such a way that half and double are equally large.
    pub fn size(&self) -> f64 {
        self.percent.map_or(f64::MAX, |percent| (percent.value / 100.0).ln_1p().abs())
    }
}

pub(super) struct Question<'a> {
    cases: [&'a CaseId; 2],
    metric: Metric,
    pub importance: Importance,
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

    /// The cases are of one scenario, and of the new side.
    pub fn grid(&self, cases: impl IntoIterator<Item = &'a CaseId>) -> Grid<'a> {
        let cases = Vec::from_iter(cases);
        Grid::of(self.new.experiment(cases[0]), &cases)
    }

    /// `chosen` are the only metrics to judge, unless it is empty.
    pub(super) fn questions(&self, chosen: &[Metric]) -> Vec<Question<'a>> {
        let has = |group: &Group<'_>, case, metric| {
            group.sources.iter().any(|source| source.has(case, metric))
        };
        let is_speed = |metric: Metric| metric.kind() == Kind::Speed;
        let (mut questions, emulated) = (Vec::new(), self.is_emulated());
        for &cases @ [base, new] in &self.matches {
            let headline = self.new.experiment(new).headline();
            for &metric in Metric::VARIANTS.iter().filter(|metric| metric.better().is_some()) {
                let importance = match metric {
                    _ if !has(&self.base, base, metric) || !has(&self.new, new, metric) => continue,
                    _ if emulated && !metric.survives_emulation() => continue,
                    _ if chosen.contains(&metric) => Importance::Headline,
                    _ if !chosen.is_empty() => continue,
                    Metric::SwitchesPerOp | Metric::SyscallsPerOp
                        if emulated && !headline.survives_emulation() =>
                    {
                        Importance::Headline
                    }
                    _ if metric == headline => Importance::Headline,
                    _ if is_speed(metric) && is_speed(headline) => Importance::Mirror,
                    _ => Importance::Other,
                };
                questions.push(Question { cases, metric, importance });
            }
        }
        questions
    }

    fn design(&self, [base_case, new_case]: [&CaseId; 2], metric: Metric) -> Design {
        match self.sampling {
            Sampling::Rounds => Design::OneRun(metric),
            Sampling::Runs | Sampling::Boots => Design::Independent,
            Sampling::PairedRounds => {
                let mut pairs = Vec::new();
                for (base, new) in self.base.sources.iter().zip(&self.new.sources) {
                    let base: HashMap<u32, f64> = base.by_round(base_case, metric).collect();
                    let pair = |(round, new)| Some((*base.get(&round)?, new));
                    pairs.extend(new.by_round(new_case, metric).filter_map(pair));
                }
                Design::Paired(pairs)
            }
        }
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

    pub fn sides(&self, [base, new]: [&'a CaseId; 2]) -> [Side<'_, 'a>; 2] {
        [Side { group: &self.base, case: base }, Side { group: &self.new, case: new }]
    }

    /// A change that is no row of the report, and shares no risk with those.
    pub(super) fn lone_change(
        &self,
        cases: [&'a CaseId; 2],
        metric: Metric,
        risk: f64,
    ) -> Option<Change<'a>> {
        self.answer(&Question { cases, metric, importance: Importance::Other }, risk, 0.0)
    }

    pub(super) fn answer(
        &self,
        question: &Question<'a>,
        mut risk: f64,
        threshold: f64,
    ) -> Option<Change<'a>> {
        let &Question { cases: cases @ [base_case, case], metric, importance } = question;
        let evidence = Evidence {
            base: self.sampling.samples(&self.base, base_case, metric),
            new: self.sampling.samples(&self.new, case, metric),
            design: self.design(cases, metric),
        };
        let samples = evidence.base.len().min(evidence.new.len());
        if self.stopped_when_settled() {
            risk = sequential::risk_at(samples, risk);
        }
        let Finding { base, new, change } = evidence.weigh(risk)?;
        let change = judge::in_percent(change.widen(self.length_bias(case, metric)));
        let verdict = judge::verdict(change, threshold, metric.better()?);
        let shortfall = (verdict == Verdict::Inconclusive)
            .then(|| self.shortfall(change, threshold, samples, risk));
        let percent = (base >= FLOOR || new < FLOOR).then_some(change);
        Some(Change {
            base_case,
            case,
            metric,
            importance,
            base,
            new,
            samples,
            percent,
            verdict,
            shortfall: shortfall.flatten(),
        })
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
        let more = (judge::growth_to_settle(change, threshold, risk)
            .unwrap_or_else(for_an_interval)
            - 1.0)
            .max(0.0);
        let spent: f64 =
            self.new.sources.iter().map(|source| source.run.duration().as_secs_f64()).sum();
        Some(match self.sampling {
            Sampling::PairedRounds => {
                Shortfall::Time(Duration::from_secs((spent * more).ceil().max(1.0) as u64))
            }
            _ => Shortfall::Samples((samples as f64 * more).ceil() as usize),
        })
    }
}
