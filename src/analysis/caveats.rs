//! Looks through runs for what deserves a warning, and keeps what was left out.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Group, Source, Warning, Weight, conditions};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::{Kind, Metric};
use crate::record::{Omission, Run, SOLE_VARIANT};

/// What only one side's workload was built with. What a file does not tell is no difference.
fn differences_of_build<'a>(base: Source<'a>, new: Source<'a>) -> Vec<&'a str> {
    let mut differences = Vec::new();
    for key in base.variant.build.facts.keys().filter(|key| key.ends_with("_build")) {
        let [own, others] = [base, new].map(|side| side.variant.build.facts.get(key));
        if !others.is_empty() {
            differences.extend(
                own.iter().chain(&others).filter(|way| own.contains(way) != others.contains(way)),
            );
        }
    }
    differences
}

#[derive(Default)]
pub struct Caveats<'a> {
    pub warnings: Vec<Warning<'a>>,
    pub skipped: Vec<(&'a CaseId, String)>,
    /// Every run that was used.
    pub runs: Vec<&'a Run>,
}

impl<'a> Caveats<'a> {
    /// Gives each run once. Of two copies, the longer is used.
    pub(super) fn admit(&mut self, runs: impl IntoIterator<Item = &'a Run>) -> Vec<&'a Run> {
        let copies = group_by(runs, |run| {
            let variants = serde_json::to_string(&run.header.variants).ok();
            (&run.header.run, &run.header.label, variants)
        });
        if copies.iter().any(|copies| copies.len() > 1) {
            self.warn(Weight::Note, "A run was given more than once, and counts once.");
        }
        let runs: Vec<&Run> = copies
            .into_iter()
            .filter_map(|copies| copies.into_iter().max_by_key(|run| run.trial_count()))
            .collect();
        self.runs.extend(&runs);
        runs
    }

    pub(super) fn warn(&mut self, weight: Weight, text: impl Into<String>) {
        self.warnings.push(Warning::new(weight, text));
    }

    /// Unless there are no such cases.
    pub(super) fn warn_of(
        &mut self,
        weight: Weight,
        before: impl Into<String>,
        cases: Vec<&'a CaseId>,
        after: impl Into<String>,
    ) {
        if !cases.is_empty() {
            self.warnings.push(Warning::about(weight, before, cases, after));
        }
    }

    /// After a hang or a crash, asking for more would not bring them.
    pub(super) fn warn_of_too_few(&mut self, noun: &str, cases: Vec<&'a CaseId>, remedy: &str) {
        let has_failed = self.runs.iter().any(|run| run.has_failed());
        let after =
            if has_failed { ", since the run ended.".into() } else { format!(". {remedy}.") };
        self.warn_of(Weight::Grave, format!("Too few {noun} for an interval"), cases, after);
    }

    pub(super) fn skip(&mut self, case: &'a CaseId, reason: String) {
        self.skipped.push((case, reason));
    }

    /// Gives the cases that both sides have, and lists the others as skipped.
    pub(super) fn match_by_id(
        &mut self,
        base: &Group<'a>,
        new: &Group<'a>,
    ) -> Vec<[&'a CaseId; 2]> {
        let in_base = base.cases();
        let in_new = new.cases();
        let common: HashSet<&CaseId> =
            &HashSet::from_iter(in_base.clone()) & &HashSet::<_>::from_iter(in_new.clone());
        for (cases, side) in [(&in_base, base), (&in_new, new)] {
            for case in cases.iter().filter(|case| !common.contains(*case)) {
                self.skip(case, format!("only {} has it", side.name));
            }
        }
        let ways = differences_of_build(base.first(), new.first()).join("; ");
        if !ways.is_empty() {
            self.warn(Weight::Grave, format!("The sides were not built alike ({ways}), which may be all that the figures show. Configure both the same way."));
        }
        let asked: HashSet<&CaseId> =
            new.sources.iter().flat_map(|source| &source.run.cases).collect();
        let lacking =
            in_base.iter().copied().filter(|case| asked.contains(case) && !common.contains(case));
        self.warn_of(
            Weight::Gap,
            "The new side has no result",
            lacking.collect(),
            ", where the base has one.",
        );
        in_base.into_iter().filter(|case| common.contains(case)).map(|case| [case; 2]).collect()
    }

    pub(super) fn inspect(&mut self, groups: &[Group<'a>]) {
        let sources: Vec<Source<'a>> =
            groups.iter().flat_map(|group| group.sources.clone()).collect();
        for group in groups {
            self.inspect_faults(group);
        }
        self.warnings.extend(conditions::inspect(&sources));
        if sources
            .iter()
            .all(|source| source.trials.by_case.is_empty() && source.run.faults.is_empty())
        {
            self.warn(Weight::Grave, "No trial was finished.");
        }
        self.inspect_absences();
        for run in self.runs.clone() {
            self.inspect_run(run);
        }
    }

    fn inspect_faults(&mut self, group: &Group<'a>) {
        for alike in group_by(group.faults(), |line| &line.fault) {
            let cases = alike.iter().filter_map(|line| line.case()).collect_vec();
            let fault = &alike[0].fault;
            let side = if group.name == SOLE_VARIANT { "a trial" } else { &group.name };
            let mut before = format!("FAULT: {side} went wrong");
            if fault.kind.ends_the_run() {
                before = format!("FAULT: the run ended when {side} failed");
            }
            if cases.is_empty() {
                before += " outside the trials";
            }
            self.warnings.push(Warning::about(
                Weight::Fault,
                before,
                cases,
                format!(": {}.", fault.reason),
            ));
        }
    }

    /// Trials may give a metric's absence in several words, and a metric that a few lacked is still shown.
    fn inspect_absences(&mut self) {
        let mut missing = Vec::new();
        for &run in &self.runs {
            for absent in &run.absent {
                let metric = absent.metric.as_deref().and_then(Metric::built_in);
                let Some(source) = Source::named(run, &absent.variant) else { continue };
                if source.has_case(&absent.case)
                    && metric.is_none_or(|metric| !source.has(&absent.case, metric))
                {
                    // An instrument was asked for, and so was a headline.
                    let headline =
                        run.experiment(&absent.case).map(|experiment| experiment.headline());
                    let is_missed = metric
                        .is_none_or(|one| Some(one) == headline || one.kind() == Kind::Tracepoint);
                    missing.push((absent, if is_missed { Weight::Note } else { Weight::Detail }));
                }
            }
        }
        let missing = missing.into_iter().unique_by(|(absent, _)| (&absent.case, &absent.metric));
        for alike in group_by(missing, |&(absent, weight)| (&absent.reason, weight)) {
            let metrics =
                alike.iter().filter_map(|(absent, _)| absent.metric.as_deref()).unique().join(", ");
            let cases = alike.iter().map(|(absent, _)| &absent.case).collect();
            self.warn_of(
                alike[0].1,
                format!("No {metrics}"),
                cases,
                format!(": {}.", alike[0].0.reason),
            );
        }
    }

    fn inspect_run(&mut self, run: &'a Run) {
        if !run.header.interleaved {
            self.warn(Weight::Detail, "Not interleaved: each case ran at its own time, so small differences between cases may be drift. Use waitbench run to compare them.");
        }
        if run.cut_off {
            self.warn(Weight::Note, "The last line of a file is cut off, and is left out. Get the file again if it should be whole.");
        }
        if run.wall.is_none() && !run.has_failed() {
            self.warn(Weight::Note, "A run was interrupted. Its finished trials are used.");
        }
        for experiment in run.experiments.iter().filter(|one| one.headline().better().is_none()) {
            self.warn(Weight::Gap, format!("This release does not know the headline {}, so its figures have no unit and get no verdict. Use a newer waitbench.", experiment.headline));
        }
        for alike in group_by(&run.spoiled, |dropped| (&dropped.reason, &dropped.variant)) {
            let side = if run.trials.len() > 1 {
                format!(" of {}", alike[0].variant)
            } else {
                String::new()
            };
            let cases = alike.iter().map(|dropped| &dropped.case).collect();
            let before = format!("Trials{side} that gave no sample: {}", alike.len());
            self.warn_of(Weight::Note, before, cases, format!(", because {}.", alike[0].reason));
        }
        for (weight, texts) in [(Weight::Grave, &run.header.alerts), (Weight::Note, &run.notes)] {
            self.warnings.extend(texts.iter().map(|text| Warning::new(weight, format!("{text}."))));
        }
        self.skip_each(run, &run.skipped, "");
        let has_no_sample = |dropped: &&Omission| {
            Source::named(run, &dropped.variant)
                .is_none_or(|source| !source.has_case(&dropped.case))
        };
        self.skip_each(
            run,
            run.spoiled.iter().filter(has_no_sample),
            "no trial gave a sample, because ",
        );
    }

    /// Names the variants, unless all have lost the case.
    fn skip_each(
        &mut self,
        run: &Run,
        omissions: impl IntoIterator<Item = &'a Omission>,
        lead: &str,
    ) {
        for alike in group_by(omissions, |omission| (&omission.case, &omission.reason)) {
            let variants: HashSet<&str> =
                alike.iter().map(|omission| omission.variant.as_str()).collect();
            let place = if variants.len() == run.header.variants.len() {
                String::new()
            } else {
                let names = run.header.variants.iter().map(|variant| variant.name.as_str());
                let names: Vec<_> = names.filter(|name| variants.contains(name)).collect();
                format!("in {}, ", names.join(" and "))
            };
            self.skip(&alike[0].case, place + lead + &alike[0].reason);
        }
    }

    /// The weightiest first.
    pub fn distinct_warnings(&self) -> Vec<&Warning<'a>> {
        self.warnings.iter().unique().sorted_by_key(|warning| warning.weight).collect()
    }

    /// In the order of their ids, which unlike that of the trials is the same in every run.
    pub fn distinct_skips(&self) -> Vec<(&'a CaseId, &str)> {
        let mut skips = self
            .skipped
            .iter()
            .map(|(case, reason)| (*case, reason.as_str()))
            .unique()
            .collect_vec();
        skips.sort();
        skips
    }
}
