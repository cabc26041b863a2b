//! Judges matched cases, with one error rate for the whole report.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Caveats, Change, Contrast, Importance, Sampling, Weight};
use crate::model::MIN_SAMPLES;
use crate::record::Run;

/// A report's chance of any false verdict. Most goes to the rows that answer the question, so that
/// the others cost them little power.
const HEADLINE_RISK: f64 = 0.04;
const OTHER_RISK: f64 = 0.01;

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
    /// The axis, if the sides lie along one.
    pub axis: Option<String>,
    pub criteria: Criteria,
    pub caveats: Caveats<'a>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(
        mut contrasts: Vec<Contrast<'a>>,
        axis: Option<&str>,
        criteria: Criteria,
        mut caveats: Caveats<'a>,
    ) -> Result<Self> {
        let questions = contrasts.iter().flat_map(|one| one.questions(&criteria.metrics));
        let counts = questions.counts_by(|question| question.importance);
        let share = |risk: f64, importance| risk / *counts.get(&importance).unwrap_or(&1) as f64;
        let mut lacking = Vec::new();
        for contrast in &mut contrasts {
            let mut changes = Vec::new();
            for question in contrast.questions(&criteria.metrics) {
                let risk = match question.importance {
                    Importance::Other => share(OTHER_RISK, Importance::Other),
                    _ => share(HEADLINE_RISK, Importance::Headline),
                };
                let [base, new] = question.cases;
                let sources = contrast.base.sources.iter().chain(&contrast.new.sources);
                ensure!(
                    sources
                        .filter_map(|source| source.trials.units.get(question.metric.name()))
                        .all_equal(),
                    "the sides printed {} with different units\n  try: --metric ns_per_op, or commands that always print one unit",
                    question.metric
                );
                match question.answer(risk, criteria.threshold) {
                    Some(change) => changes.push(change),
                    // Another case may well have other metrics.
                    None if base != new && question.importance != Importance::Headline => {}
                    None if contrast.fault(question.cases).is_some() => {}
                    None => lacking.push((new, question.metric, question.importance)),
                }
            }
            contrast.changes = changes;
        }
        let metrics = lacking.iter().map(|(_, metric, _)| metric.name()).unique().join(", ");
        let cases = lacking.iter().map(|&(case, ..)| case).collect();
        let has_a_headline =
            lacking.iter().any(|&(.., importance)| importance == Importance::Headline);
        caveats.warn_of(
            if has_a_headline { Weight::Gap } else { Weight::Shortage },
            format!("The new side has no {metrics}"),
            cases,
            ", where the base has.",
        );
        contrasts.retain(|contrast| !contrast.changes.is_empty() || contrast.has_a_fault());
        if contrasts.is_empty() {
            bail!(
                "the matching cases have no metric in common that can be judged\n  try: another --metric, or runs \
                 with --counters; under emulation only counts are judged"
            );
        }
        let mut comparison = Self { contrasts, axis: axis.map(String::from), criteria, caveats };
        comparison.add_warnings();
        Ok(comparison)
    }

    fn add_warnings(&mut self) {
        let too_few = self.headlines().filter(|change| change.view().log.interval.is_none());
        let too_few = too_few.map(|change| change.case).collect();
        let remedy = match self.contrasts[0].sampling {
            Sampling::PairedRounds | Sampling::Rounds => ", with --rounds or more --time",
            Sampling::Runs | Sampling::Boots => " on each side",
        };
        let remedy = format!("Make at least {MIN_SAMPLES}{remedy}");
        self.caveats.warn_of_too_few(self.contrasts[0].sampling.noun(), too_few, &remedy);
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
}
