//! Looks through runs for what deserves a warning, and keeps what was left out.

use std::collections::HashSet;

use itertools::Itertools;

use super::identity::Identity;
use super::{Group, Source, Warning, regime, view};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::model::placement::Placement;
use crate::model::request::TrialKind;
use crate::record::{Omission, Run, SOLE_VARIANT};
use crate::stats::{Sorted, shape};

/// On one CPU, healthy ping-pong sleeps in about half of its waits.
const RARE_SLEEP: f64 = 0.4;
/// More than this share of requests left queued, or of ops with an expired timeout, is no accident.
const MOST_BY_ACCIDENT: f64 = 0.02;
/// Shares of one CPU.
pub(super) const HEAVY_FOREIGN_LOAD: f64 = 0.15;
const HEAVY_STEAL: f64 = 0.05;
/// A sender whose lateness is this share of a request's time is much of what was measured.
const MOST_LATENESS: f64 = 0.5;

/// The headline's logarithms in the order of time. Those of an emulator say nothing.
fn series(source: Source<'_>, case: &CaseId) -> Vec<f64> {
    let Some(experiment) = source.run.experiment(case).filter(|_| !source.machine().emulated)
    else {
        return Vec::new();
    };
    let headline = experiment.headline();
    source.values(case, headline).map(|value| view::log(headline, value)).collect()
}

fn drifts(source: Source<'_>, case: &CaseId) -> bool {
    shape::drifts(&series(source, case))
}

fn has_two_peaks(source: Source<'_>, case: &CaseId) -> bool {
    Sorted::new(series(source, case)).is_some_and(|logs| shape::has_two_peaks(&logs))
        && !drifts(source, case)
}

fn is_often(source: Source<'_>, case: &CaseId, metric: Metric) -> bool {
    source.sorted(case, metric).is_some_and(|all| all.median() > MOST_BY_ACCIDENT)
}

/// Either few of its waits slept, or few of its ops had to wait at all.
fn rarely_slept(source: Source<'_>, case: &CaseId) -> bool {
    let median = |metric| Some(source.sorted(case, metric)?.median());
    // A busy server's workers are meant to find more to do.
    if source.has(case, Metric::EventsPerWait) || source.has(case, Metric::RequestP50Ns) {
        return false;
    }
    let sleeps = median(Metric::SleptFraction).zip(median(Metric::VoluntarySwitchesPerOp));
    sleeps.is_some_and(|(per_wait, per_op)| per_wait < RARE_SLEEP || per_op < RARE_SLEEP / 10.0)
}

fn has_late_sender(source: Source<'_>, case: &CaseId) -> bool {
    let median = |metric| Some(source.sorted(case, metric)?.median());
    let is_late = |lateness, request| {
        median(lateness).zip(median(request)).is_some_and(|(late, all)| late >= MOST_LATENESS * all)
    };
    is_late(Metric::SenderLateP50Ns, Metric::RequestP50Ns)
        || is_late(Metric::SenderLateP99Ns, Metric::RequestP99Ns)
}

/// Such as "3 of old" and "12 of new". A run without variants has none.
fn count_by_variant(omissions: &[&Omission]) -> Vec<String> {
    let named = omissions.iter().filter(|omission| omission.variant != SOLE_VARIANT);
    let each = group_by(named, |omission| &omission.variant);
    each.iter().map(|own| format!("{} of {}", own.len(), own[0].variant)).collect()
}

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

/// On `same-cpu`, partners are meant to share one.
fn shares_cpus(source: Source<'_>, case: &CaseId) -> bool {
    let Some((cpus, Some(workers))) = source.trials.seating.get(case) else { return false };
    match Placement::of(case) {
        None | Some(Placement::Unpinned) => false,
        Some(Placement::SameCpu) => cpus.len() > 1 && *workers > 2 * cpus.len(),
        Some(_) => *workers > cpus.len(),
    }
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
            (
                &run.header.run,
                &run.header.label,
                Source::all(run).map(Identity::of).collect::<Vec<_>>(),
            )
        });
        if copies.iter().any(|copies| copies.len() > 1) {
            self.warnings.push(Warning::Repeated);
        }
        let runs: Vec<&Run> = copies
            .into_iter()
            .filter_map(|copies| copies.into_iter().max_by_key(|run| run.trial_count()))
            .collect();
        self.runs.extend(&runs);
        runs
    }

    pub(super) fn warn_of<T>(
        &mut self,
        items: Vec<T>,
        warning: impl FnOnce(Vec<T>) -> Warning<'a>,
    ) {
        if !items.is_empty() {
            self.warnings.push(warning(items));
        }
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
        self.warn_of(differences_of_build(base.first(), new.first()), Warning::BuiltDifferently);
        let asked: HashSet<&CaseId> =
            new.sources.iter().flat_map(|source| &source.run.cases).collect();
        let lacking =
            in_base.iter().copied().filter(|case| asked.contains(case) && !common.contains(case));
        self.warn_of(lacking.collect(), Warning::NewSideLacks);
        in_base.into_iter().filter(|case| common.contains(case)).map(|case| [case; 2]).collect()
    }

    pub(super) fn inspect(&mut self, groups: &[Group<'a>]) {
        let sources: Vec<Source<'a>> =
            groups.iter().flat_map(|group| group.sources.clone()).collect();
        self.inspect_faults(groups);
        self.inspect_conditions(&sources);
        self.inspect_shapes(&sources);
        self.inspect_instruments(&sources);
        self.inspect_omissions();
    }

    fn inspect_faults(&mut self, groups: &[Group<'a>]) {
        let mut warnings = Vec::new();
        for group in groups {
            for alike in group_by(group.faults(), |line| &line.fault) {
                warnings.push(Warning::Fault {
                    side: (group.name != SOLE_VARIANT).then(|| group.name.clone()),
                    cases: alike.iter().filter_map(|line| line.case()).unique().collect(),
                    fault: &alike[0].fault,
                });
            }
        }
        self.warnings.splice(..0, warnings);
    }

    fn inspect_instruments(&mut self, sources: &[Source<'a>]) {
        for kind in TrialKind::INSTRUMENTS {
            let mut found = Vec::new();
            for &source in sources.iter().filter(|source| !source.trials.details.is_empty()) {
                found.extend(
                    source
                        .cases()
                        .filter_map(|case| Some((case, regime::disturbance(source, case, kind)?))),
                );
            }
            if let Some((_, [timed, beside])) = found.first() {
                let cases = found.iter().map(|&(case, _)| case).unique().collect_vec();
                let sleeps = format!(
                    "{timed:.2} to {beside:.2}{}",
                    if cases.len() > 1 { " in the first" } else { "" }
                );
                self.warnings.push(Warning::Disturbing { instrument: kind.noun(), cases, sleeps });
            }
        }
    }

    fn inspect_conditions(&mut self, sources: &[Source<'a>]) {
        type Sign = fn(&Source<'_>) -> bool;
        let signs: [(Sign, Warning<'_>); 8] = [
            (
                |source| source.machine().emulated && !source.machine().counts_instructions,
                Warning::Emulated,
            ),
            (|source| source.machine().counts_instructions, Warning::InstructionsOnly),
            (|source| source.variant.build.debug, Warning::DebugBuild),
            (|source| source.machine().cpu_quota.is_some(), Warning::Quota),
            (|source| source.trials.load_is_unknown, Warning::LoadUnknown),
            (|source| !source.run.header.interleaved, Warning::NotInterleaved),
            (|source| source.run.cut_off, Warning::CutOff),
            (
                |source| {
                    source.run.wall.is_none()
                        && !source.run.faults.iter().any(|line| line.fault.kind.ends_the_run())
                },
                Warning::Unfinished,
            ),
        ];
        for (sign, warning) in signs {
            if sources.iter().any(sign) {
                self.warnings.push(warning);
            }
        }
        if sources.iter().all(|source| source.trials.by_case.is_empty()) {
            self.warnings.push(Warning::NoTrials);
        }
        let debugging = sources.iter().filter_map(|source| source.machine().settings.debugging());
        self.warnings.extend(debugging.map(Warning::DebugKernel));
        for experiment in sources.iter().flat_map(|source| &source.run.experiments) {
            if experiment.headline().better().is_none() {
                self.warnings.push(Warning::UnknownHeadline(&experiment.headline));
            }
        }
        let mut foreign = 0.0;
        let mut steal = 0.0;
        for source in sources.iter().filter(|source| !source.machine().emulated) {
            foreign = source.disturbance().foreign.max(foreign);
            steal = source.disturbance().steal.max(steal);
        }
        if foreign >= HEAVY_FOREIGN_LOAD || steal >= HEAVY_STEAL {
            self.warnings.push(Warning::Disturbed {
                foreign: (100.0 * foreign) as u32,
                steal: (100.0 * steal) as u32,
            });
        }
    }

    fn inspect_shapes(&mut self, sources: &[Source<'a>]) {
        type Sign = fn(Source<'_>, &CaseId) -> bool;
        type Of<'a> = fn(Vec<&'a CaseId>) -> Warning<'a>;
        let signs: [(Sign, Of<'a>); 7] = [
            (drifts, Warning::Drift),
            (has_two_peaks, Warning::TwoPeaks),
            (rarely_slept, Warning::RarelySlept),
            (shares_cpus, Warning::SharedCpus),
            (|source, case| is_often(source, case, Metric::BacklogFraction), Warning::Saturated),
            (has_late_sender, Warning::LateSender),
            (|source, case| is_often(source, case, Metric::ExpiriesPerOp), Warning::TimeoutsFired),
        ];
        for (sign, warning) in signs {
            let mut cases = Vec::new();
            for &source in sources {
                cases.extend(source.cases().filter(|case| sign(source, case)));
            }
            self.warn_of(cases.into_iter().unique().collect(), warning);
        }
    }

    fn inspect_omissions(&mut self) {
        let runs = self.runs.clone();
        // A metric that a few trials lacked is still shown.
        let is_missing = |run: &Run, absent: &Omission| {
            let metric = absent.metric.as_deref().and_then(Metric::built_in);
            let source = Source::named(run, &absent.variant);
            source.zip(metric).is_none_or(|(source, metric)| !source.has(&absent.case, metric))
                && source.is_none_or(|source| source.has_case(&absent.case))
        };
        let missing =
            runs.iter().flat_map(|run| run.absent.iter().filter(|absent| is_missing(run, absent)));
        for absent in group_by(missing, |absent| &absent.reason) {
            let metrics =
                absent.iter().filter_map(|absent| absent.metric.as_deref()).unique().collect_vec();
            let cases = absent.iter().map(|absent| &absent.case).unique().collect_vec();
            self.warnings.push(Warning::Absent { metrics, cases, reason: &absent[0].reason });
        }
        for spoiled in group_by(runs.iter().flat_map(|run| &run.spoiled), |spoiled| &spoiled.reason)
        {
            let cases = spoiled.iter().map(|spoiled| &spoiled.case).unique().collect_vec();
            self.warnings.push(Warning::Spoiled {
                trials: spoiled.len(),
                by_variant: count_by_variant(&spoiled),
                cases,
                reason: &spoiled[0].reason,
            });
        }
        for run in runs {
            self.warnings.extend(run.header.alerts.iter().map(|alert| Warning::Alert(alert)));
            self.warnings.extend(run.notes.iter().map(|note| Warning::Note(note)));
            self.skip_each(run, &run.skipped, "");
            let has_no_sample = |spoiled: &&Omission| {
                let source = Source::named(run, &spoiled.variant);
                source.is_none_or(|source| !source.has_case(&spoiled.case))
            };
            self.skip_each(
                run,
                run.spoiled.iter().filter(has_no_sample),
                "every trial was spoiled, because ",
            );
        }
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

    pub fn distinct_warnings(&self) -> Vec<&Warning<'a>> {
        self.warnings.iter().unique().collect_vec()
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
