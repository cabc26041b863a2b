//! Judges matched cases, with one error rate for the whole report.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use strum::VariantArray;

use super::judge::{self, Evidence, FLOOR};
use super::{Caveats, Grid, Group, Sampling, Verdict, Warning};

use crate::model::case::CaseId;
use crate::model::metric::{Better, Kind, Metric};
use crate::stats::{Estimate, shift};

pub struct Criteria {
    /// The least change that matters, in percent.
    pub threshold: f64,
    /// If empty, all that have a better direction.
    pub metrics: Vec<Metric>,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { threshold: 1.0, metrics: Vec::new() }
    }
}

/// Two things to compare, on one machine.
pub struct Contrast<'a> {
    pub base: Group<'a>,
    pub new: Group<'a>,
    /// Named if the comparison covers several.
    pub machine: Option<String>,
    pub sampling: Sampling,
    /// Why the samples may share some luck, and how to be rid of it.
    pub doubt: Option<Warning<'a>>,
    pub matches: Vec<[&'a CaseId; 2]>,
    pub changes: Vec<Change<'a>>,
}

/// What an inconclusive row lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shortfall {
    Time(Duration),
    /// Further runs or boots on each side.
    Samples(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Importance {
    Headline,
    /// The headline's inverse, and so no further test.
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

pub struct Comparison<'a> {
    pub contrasts: Vec<Contrast<'a>>,
    /// The axis, if the sides lie along one.
    pub axis: Option<String>,
    pub criteria: Criteria,
    pub caveats: Caveats<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateResult {
    Pass,
    Worse,
    CannotTell,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        mut contrasts: Vec<Contrast<'a>>,
        axis: Option<&str>,
        criteria: Criteria,
        mut caveats: Caveats<'a>,
    ) -> Result<Self> {
        let questions: Vec<_> =
            contrasts.iter().map(|contrast| contrast.questions(&criteria)).collect();
        let count = |importance| {
            questions.iter().flatten().filter(|question| question.importance == importance).count()
        };
        let (headlines, others) = (count(Importance::Headline), count(Importance::Other));
        let risk = |importance| {
            if importance == Importance::Other {
                judge::risk_of_one(false, others)
            } else {
                judge::risk_of_one(true, headlines)
            }
        };
        for (contrast, questions) in contrasts.iter_mut().zip(&questions) {
            let answer = |question: &Question<'a>| {
                contrast.answer(question, risk(question.importance), criteria.threshold)
            };
            contrast.changes = questions.iter().filter_map(answer).collect();
        }
        contrasts.retain(|contrast| !contrast.changes.is_empty());
        if contrasts.is_empty() {
            bail!(
                "the matching cases have no metric in common that can be judged\n  try: another --metric, or runs \
                 with --counters; under emulation only counts are judged"
            );
        }
        let changes = || contrasts.iter().flat_map(|contrast| &contrast.changes);
        let cases = |test: fn(&Change<'_>) -> bool| {
            changes().filter(|change| test(change)).map(|change| change.case).unique().collect_vec()
        };
        let too_few = cases(|change| {
            change.importance == Importance::Headline
                && change.percent.is_some_and(|p| p.interval.is_none())
        });
        let sampling = contrasts[0].sampling;
        caveats.warn_of(too_few, |cases| Warning::TooFew {
            cases,
            sampling,
            least: shift::least_samples(risk(Importance::Headline)),
        });
        caveats.warn_of(cases(|change| change.percent.is_none()), Warning::ZeroBase);
        caveats.warnings.extend(contrasts.iter().filter_map(|contrast| contrast.doubt.clone()));
        Ok(Self { contrasts, axis: axis.map(String::from), criteria, caveats })
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change<'a>> {
        self.contrasts.iter().flat_map(|contrast| &contrast.changes)
    }

    pub fn gate(&self) -> GateResult {
        let may_hide_a_loss = |change: &Change<'_>| {
            let worst = change.percent.and_then(|percent| percent.interval).map(|interval| {
                match change.metric.better() {
                    Some(Better::Higher) => -interval.low,
                    _ => interval.high,
                }
            });
            change.verdict == Verdict::Inconclusive
                && worst.is_none_or(|worst| worst >= self.criteria.threshold)
        };
        let mut headlines =
            self.changes().filter(|change| change.importance == Importance::Headline).peekable();
        if self.changes().any(|change| change.verdict == Verdict::Worse) {
            GateResult::Worse
        } else if headlines.peek().is_none() || headlines.any(may_hide_a_loss) {
            GateResult::CannotTell
        } else {
            GateResult::Pass
        }
    }
}

struct Question<'a> {
    cases: [&'a CaseId; 2],
    metric: Metric,
    importance: Importance,
}

impl<'a> Contrast<'a> {
    pub fn is_emulated(&self) -> bool {
        self.base.is_emulated() || self.new.is_emulated()
    }

    /// The cases are of one scenario, and of the new side.
    pub fn grid(&self, cases: impl IntoIterator<Item = &'a CaseId>) -> Grid<'a> {
        let cases = Vec::from_iter(cases);
        Grid::of(self.new.experiment(cases[0]), &cases)
    }

    fn questions(&self, criteria: &Criteria) -> Vec<Question<'a>> {
        let has = |group: &Group<'_>, case, metric| {
            group.sources.iter().any(|source| source.values(case, metric).next().is_some())
        };
        let is_speed = |metric: Metric| metric.kind() == Kind::Speed;
        let (mut questions, emulated) = (Vec::new(), self.is_emulated());
        for &cases @ [base, new] in &self.matches {
            let headline = self.new.experiment(new).headline();
            for &metric in Metric::VARIANTS.iter().filter(|metric| metric.better().is_some()) {
                let importance = match metric {
                    _ if !has(&self.base, base, metric) || !has(&self.new, new, metric) => continue,
                    _ if emulated && !metric.survives_emulation() => continue,
                    _ if criteria.metrics.contains(&metric) => Importance::Headline,
                    _ if !criteria.metrics.is_empty() => continue,
                    Metric::SwitchesPerOp | Metric::SyscallsPerOp if emulated => {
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

    fn pairs(&self, [base_case, new_case]: [&CaseId; 2], metric: Metric) -> Vec<(f64, f64)> {
        let mut pairs = Vec::new();
        if self.sampling == Sampling::PairedRounds {
            for (base, new) in self.base.sources.iter().zip(&self.new.sources) {
                let base: HashMap<u32, f64> = base.by_round(base_case, metric).collect();
                pairs.extend(
                    new.by_round(new_case, metric)
                        .filter_map(|(round, new)| Some((*base.get(&round)?, new))),
                );
            }
        }
        pairs
    }

    fn answer(&self, question: &Question<'a>, risk: f64, threshold: f64) -> Option<Change<'a>> {
        let &Question { cases: cases @ [base_case, case], metric, importance } = question;
        let evidence = Evidence {
            base: self.sampling.samples(&self.base, base_case, metric)?,
            new: self.sampling.samples(&self.new, case, metric)?,
            pairs: self.pairs(cases, metric),
        };
        let (base, new, change) =
            (evidence.base.median(), evidence.new.median(), evidence.change(risk));
        let verdict = judge::verdict(change, threshold, metric.better()?);
        let samples = evidence.base.len().min(evidence.new.len());
        let shortfall = (verdict == Verdict::Inconclusive).then(|| {
            let samples = samples as f64;
            let growth = judge::growth_to_settle(change, threshold)
                .unwrap_or_else(|| shift::least_samples(risk) as f64 / samples);
            self.shortfall(samples, (growth - 1.0).max(0.0))
        });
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
            shortfall,
        })
    }

    fn shortfall(&self, samples: f64, more: f64) -> Shortfall {
        if matches!(self.sampling, Sampling::Runs | Sampling::Boots) {
            return Shortfall::Samples((samples * more).ceil() as usize);
        }
        let spent: f64 =
            self.new.sources.iter().map(|source| source.run.duration().as_secs_f64()).sum();
        Shortfall::Time(Duration::from_secs((spent * more).ceil().max(1.0) as u64))
    }
}
