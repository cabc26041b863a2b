//! Judges matched cases, with one error rate for the whole report.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::causes::Side;
use super::contrast::Question;
use super::second_look::{self, Dissent, SecondLook};
use super::{Basis, Caveats, Change, Contrast, Importance, Verdict, Warning, judge, narrow};
use crate::model::metric::Better;
use crate::record::Run;
use crate::stats::shift;

pub struct Criteria {
    /// The least change that matters, in percent.
    pub threshold: f64,
    /// The names of those to judge. If empty, all that have a better direction.
    pub metrics: Vec<String>,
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
    /// For each contrast, the cases in which the medians are not the whole truth.
    pub dissents: Vec<Vec<Dissent<'a>>>,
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

/// What each test of a report may risk.
#[derive(Clone, Copy)]
struct Risks {
    headline: f64,
    other: f64,
    second_look: f64,
}

impl Risks {
    fn of(questions: &[Question<'_>]) -> Self {
        let count =
            |importance| questions.iter().filter(|one| one.importance == importance).count();
        let looked_at_again = questions.iter().filter(|&&one| second_look::deserves_one(one));
        Self {
            headline: judge::risk_of_one(true, count(Importance::Headline)),
            other: judge::risk_of_one(false, count(Importance::Other)),
            second_look: second_look::risk_of_one(looked_at_again.count()),
        }
    }

    fn of_median(self, question: Question<'_>) -> f64 {
        if question.importance == Importance::Other { self.other } else { self.headline }
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        contrasts: Vec<Contrast<'a>>,
        axis: Option<&str>,
        criteria: Criteria,
        caveats: Caveats<'a>,
    ) -> Result<Self> {
        let questions =
            contrasts.iter().map(|contrast| contrast.questions(&criteria.metrics)).collect_vec();
        let risks = Risks::of(&questions.concat());
        let axis = axis.map(String::from);
        let mut comparison =
            Self { contrasts: Vec::new(), dissents: Vec::new(), axis, criteria, caveats };
        for (contrast, questions) in contrasts.into_iter().zip(questions) {
            comparison.judge(contrast, &questions, risks);
        }
        if comparison.contrasts.is_empty() {
            bail!(
                "the matching cases have no metric in common that can be judged\n  try: another --metric, or runs \
                 with --counters; under emulation only counts are judged"
            );
        }
        comparison.add_warnings(risks);
        Ok(comparison)
    }

    fn judge(&mut self, mut contrast: Contrast<'a>, questions: &[Question<'a>], risks: Risks) {
        let threshold = self.criteria.threshold;
        let second_look = SecondLook { contrast: &contrast, risk: risks.second_look, threshold };
        let mut changes = Vec::new();
        let mut dissents = Vec::new();
        let mut too_brief = Vec::new();
        for of_one_case in questions.chunk_by(|a, b| a.cases == b.cases) {
            let mut rows = Vec::new();
            for &question in of_one_case {
                rows.extend(contrast.answer(
                    question,
                    Basis::Median,
                    risks.of_median(question),
                    threshold,
                ));
            }
            if rows.is_empty() {
                continue;
            }
            for row in &mut rows {
                *row = narrow::narrowed(&contrast, row, risks.headline, threshold).unwrap_or(*row);
            }
            dissents.extend(second_look.revise(&mut rows));
            if second_look.await_least_watch(&mut rows) {
                too_brief.push(rows[0].case);
            }
            mirror_verdict(&mut rows);
            changes.append(&mut rows);
        }
        self.caveats.warn_of(too_brief, Warning::WatchedTooBriefly);
        if !changes.is_empty() {
            contrast.changes = changes;
            self.contrasts.push(contrast);
            self.dissents.push(dissents);
        }
    }

    fn add_warnings(&mut self, risks: Risks) {
        let cases = |test: fn(&Change<'_>) -> bool| {
            self.changes()
                .filter(|change| test(change))
                .map(|change| change.case)
                .unique()
                .collect_vec()
        };
        let too_few = cases(|change| {
            change.is_headline() && change.percent.is_some_and(|percent| percent.interval.is_none())
        });
        let zero_base = cases(|change| change.percent.is_none());
        let sampling = self.contrasts[0].sampling;
        let least = shift::least_samples(risks.headline);
        self.caveats.warn_of(too_few, |cases| Warning::TooFew { cases, sampling, least });
        self.caveats.warn_of(zero_base, Warning::ZeroBase);
        for contrast in &self.contrasts {
            self.caveats.warnings.extend(contrast.doubts.clone());
        }
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change<'a>> {
        self.contrasts.iter().flat_map(|contrast| &contrast.changes)
    }

    pub fn headlines(&self) -> impl Iterator<Item = &Change<'a>> {
        self.contrasts.iter().flat_map(Contrast::headlines)
    }

    pub fn all_dissents(&self) -> impl Iterator<Item = (&Contrast<'a>, &Dissent<'a>)> {
        let each = self.contrasts.iter().zip(&self.dissents);
        each.flat_map(|(contrast, own)| own.iter().map(move |dissent| (contrast, dissent)))
    }

    /// Every pair of matched cases.
    pub fn sides(&self) -> impl Iterator<Item = (&Contrast<'a>, [Side<'_, 'a>; 2])> {
        self.contrasts.iter().flat_map(|contrast| {
            contrast.matches.iter().map(move |&cases| (contrast, contrast.sides(cases)))
        })
    }

    fn may_hide_a_loss(&self, change: &Change<'_>) -> bool {
        let Some(interval) = change.percent.and_then(|percent| percent.interval) else {
            return change.verdict == Verdict::Inconclusive;
        };
        let worst = if change.metric.better() == Some(Better::Higher) {
            -interval.low
        } else {
            interval.high
        };
        change.verdict == Verdict::Inconclusive && worst >= self.criteria.threshold
    }

    pub fn gate(&self) -> GateResult {
        if self.changes().any(|change| change.verdict == Verdict::Worse) {
            return GateResult::Worse;
        }
        let is_blind = self.caveats.warnings.iter().any(Warning::blocks_the_gate)
            || self.headlines().next().is_none()
            || self.headlines().any(|change| self.may_hide_a_loss(change))
            || self.all_dissents().any(|(_, dissent)| dissent.hints_at_a_loss());
        if is_blind { GateResult::CannotTell } else { GateResult::Pass }
    }
}

/// A time that rises by 10.5% is a rate that falls by 9.5%. That is one change, with one verdict.
fn mirror_verdict(rows: &mut [Change<'_>]) {
    let headline = rows.iter().find(|row| row.is_headline()).copied();
    for row in rows.iter_mut().filter(|row| row.importance == Importance::Mirror) {
        row.verdict = headline.map_or(Verdict::Inconclusive, |headline| headline.verdict);
        row.shortfall = headline.and_then(|headline| headline.shortfall);
    }
}
