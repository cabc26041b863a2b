//! From the trials of one metric in two matched cases to their views, and so to a row.

use std::collections::{BTreeMap, HashMap};

use super::Side;
use super::sampling::{Reading, readings};
use super::verdict::Rule;
use super::view::{Scale, View};
use super::{Change, Contrast, Doubt, Importance, Sampling, Statistic, Watch, watch};
use crate::model::case::CaseId;
use crate::model::metric::{Better, Kind, Metric};
use crate::model::request::TrialKind;
use crate::stats::{Estimate, Mean, NEVER_TRIMMED, Sorted, risk_of_one_look};

/// Where the luck of a run cannot be measured, either side may be this many times too slow.
pub const MARGIN: f64 = 1.5;

#[derive(Clone, Copy)]
pub struct Question<'c, 'a> {
    pub contrast: &'c Contrast<'a>,
    pub cases: [&'a CaseId; 2],
    pub metric: Metric,
    pub importance: Importance,
}

impl<'a> Contrast<'a> {
    /// One for each metric that the base has. `chosen` names the only ones to judge, unless it is empty.
    pub(super) fn questions(&self, chosen: &[String]) -> Vec<Question<'_, 'a>> {
        let mut questions = Vec::new();
        for &cases in &self.matches {
            let experiment = self.new.experiment(cases[1]);
            for metric in experiment.all_metrics() {
                if let Some(importance) = self.importance(metric, experiment.headline(), chosen)
                    && self.sides(cases)[0].has(metric)
                {
                    questions.push(Question { contrast: self, cases, metric, importance });
                }
            }
        }
        questions
    }

    /// A change that is no row of the report, and shares no risk with those.
    pub(super) fn lone_change(
        &self,
        cases: [&'a CaseId; 2],
        metric: Metric,
        risk: f64,
    ) -> Option<Change<'a>> {
        Question { contrast: self, cases, metric, importance: Importance::Other }.answer(risk, 0.0)
    }
}

impl<'c, 'a> Question<'c, 'a> {
    pub fn of(contrast: &'c Contrast<'a>, row: &Change<'a>) -> Self {
        Self { contrast, cases: row.cases(), metric: row.metric, importance: row.importance }
    }

    /// There is none unless both sides have the metric in their usual trials.
    pub fn answer(self, risk: f64, threshold: f64) -> Option<Change<'a>> {
        let Self { cases: [base_case, case], metric, importance, .. } = self;
        let views = self.views(risk);
        views.first().filter(|view| !view.trials.is_long())?;
        let rule = Rule { threshold, better: metric.better().unwrap_or(Better::Lower) };
        let mut doubt = self.contrast.fault(self.cases);
        if doubt.is_none() && self.contrast.misses_its_patch() {
            doubt = Some(Doubt::Unreached);
        } else if doubt.is_none() && !Watch::of(self.sides()).is_enough {
            doubt = Some(Doubt::Unwatched);
        }
        let decision = rule.decide(&views, doubt);
        Some(Change { base_case, case, metric, importance, rule, decision })
    }

    fn sides(self) -> [Side<'c, 'a>; 2] {
        self.contrast.sides(self.cases)
    }

    /// From the briefest look to the longest. The first has half of the risk, if there are others.
    pub fn views(self, risk: f64) -> Vec<View> {
        let mut counts = BTreeMap::from([(TrialKind::Timing, 0)]);
        for trial in self.sides()[0].timed() {
            *counts.entry(trial.kind).or_default() += 1;
        }
        let mut found = Vec::new();
        for (kind, count) in counts {
            found.extend(self.measure(kind, Statistic::Typical));
            // Of fewer, the typical view leaves nothing out.
            if self.metric.adds_up() && count > NEVER_TRIMMED {
                found.extend(self.measure(kind, Statistic::Total));
            }
        }
        let others = found.len().saturating_sub(1) as f64;
        let mut share = if others > 0.0 { risk / 2.0 } else { risk };
        let mut views = Vec::new();
        for (view, mean) in found {
            views.push(View { log: self.estimate(mean, view.trials, share), ..view });
            share = risk / 2.0 / others;
        }
        views
    }

    /// Allows for the way in which the samples were taken.
    pub fn estimate(self, mean: Mean, trials: TrialKind, mut risk: f64) -> Estimate {
        let contrast = self.contrast;
        // A run with sides makes more long trials of a case that looks odd.
        let is_followed_up =
            trials != TrialKind::Timing && contrast.sampling == Sampling::PairedRounds;
        if contrast.stopped_when_settled() || is_followed_up {
            risk = risk_of_one_look(risk, mean.samples);
        }
        let has_luck = self.metric.kind() != Kind::Tracepoint && !contrast.is_emulated();
        let margin = if contrast.is_provisional() && has_luck { MARGIN.ln() } else { 0.0 };
        mean.estimate(risk).widen(margin)
    }

    /// The samples of both sides. Paired ones come in the same order, and without those that lack a partner.
    pub fn samples(self, kind: TrialKind, statistic: Statistic) -> [Vec<Reading>; 2] {
        let [mut base, mut new] = readings(self.sides(), kind, self.metric, statistic);
        if self.contrast.sampling == Sampling::PairedRounds {
            let partners: HashMap<_, _> = base.iter().map(|one| (one.key, *one)).collect();
            new.retain(|one| partners.contains_key(&one.key));
            base = new.iter().map(|one| partners[&one.key]).collect();
        }
        [base, new].map(|side| self.contrast.sampling.pool(side, self.metric, statistic))
    }

    /// A view without its change, and the mean that gives that.
    fn measure(self, trials: TrialKind, statistic: Statistic) -> Option<(View, Mean)> {
        let metric = self.metric;
        let [base, new] = self.samples(trials, statistic);
        let figures = [statistic.figure(&base, metric)?, statistic.figure(&new, metric)?];
        let ops = Sorted::new(base.iter().chain(&new).map(|one| one.ops))?.median();
        let scale = Scale::new(metric, figures, ops);
        let logs = [base, new].map(|side| side.iter().map(|one| scale.log(one.value)).collect());
        let mean = self.difference(logs, statistic)?;
        let view = View {
            statistic,
            trials,
            length: watch::length(self.sides(), trials).unwrap_or_default(),
            base: figures[0],
            new: figures[1],
            has_zero_base: scale.has_zero_base(),
            samples: mean.samples,
            log: Estimate::default(),
        };
        Some((view, mean))
    }

    /// The mean of the new side's logarithms less that of the base's.
    pub fn difference(self, [base, new]: [Vec<f64>; 2], statistic: Statistic) -> Option<Mean> {
        let mean = if statistic == Statistic::Typical { Mean::trimmed } else { Mean::of };
        if self.contrast.sampling == Sampling::PairedRounds {
            return Some(mean(&Sorted::new(new.iter().zip(base).map(|(new, base)| new - base))?));
        }
        Some(mean(&Sorted::new(new)?).minus(mean(&Sorted::new(base)?)))
    }
}
