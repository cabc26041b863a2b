//! Judges matched cases, with one error rate for the whole report.

use std::collections::HashMap;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::causes::Side;
use super::contrast::Question;
use super::{Caveats, Change, Contrast, Importance, Verdict, Warning, judge};
use crate::model::case::CaseId;
use crate::model::metric::{Better, Metric};
use crate::record::Run;
use crate::stats::shift;

pub struct Criteria {
    /// The least change that matters, in percent.
    pub threshold: f64,
    /// If empty, all that have a better direction.
    pub metrics: Vec<Metric>,
}

impl Criteria {
    pub const USUAL_THRESHOLD: f64 = 1.0;

    /// With the threshold that the runs were made for.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let chosen = runs.into_iter().map(|run| run.header.threshold).all_equal_value();
        Self {
            threshold: chosen.ok().flatten().unwrap_or(Self::USUAL_THRESHOLD),
            metrics: Vec::new(),
        }
    }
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
            contrasts.iter().map(|contrast| contrast.questions(&criteria.metrics)).collect();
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
            mirror_verdicts(&mut contrast.changes);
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
        caveats.warnings.extend(contrasts.iter().flat_map(|contrast| contrast.doubts.clone()));
        Ok(Self { contrasts, axis: axis.map(String::from), criteria, caveats })
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change<'a>> {
        self.contrasts.iter().flat_map(|contrast| &contrast.changes)
    }

    /// Every pair of matched cases.
    pub fn sides(&self) -> impl Iterator<Item = (&Contrast<'a>, [Side<'_, 'a>; 2])> {
        self.contrasts.iter().flat_map(|contrast| {
            contrast.matches.iter().map(move |&cases| (contrast, contrast.sides(cases)))
        })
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
        let lacks_a_case =
            self.caveats.warnings.iter().any(|warning| matches!(warning, Warning::NewSideLacks(_)));
        if self.changes().any(|change| change.verdict == Verdict::Worse) {
            GateResult::Worse
        } else if lacks_a_case || headlines.peek().is_none() || headlines.any(may_hide_a_loss) {
            GateResult::CannotTell
        } else {
            GateResult::Pass
        }
    }
}

/// A time that rises by 10.5% is a rate that falls by 9.5%. That is one change, with one verdict.
fn mirror_verdicts(changes: &mut [Change<'_>]) {
    let headlines = changes.iter().filter(|change| change.importance == Importance::Headline);
    let verdicts: HashMap<&CaseId, _> =
        headlines.map(|change| (change.case, (change.verdict, change.shortfall))).collect();
    for change in changes.iter_mut().filter(|change| change.importance == Importance::Mirror) {
        (change.verdict, change.shortfall) =
            verdicts.get(change.case).copied().unwrap_or((Verdict::Inconclusive, None));
    }
}
