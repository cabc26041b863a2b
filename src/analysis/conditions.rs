//! Looks for conditions under which figures are not what they seem.

use itertools::Itertools;
use platform::machine::Machine;

use super::{Source, Warning, Weight, view, work};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::host::Build;
use crate::model::metric::Metric;
use crate::model::placement::Placement;
use crate::model::request::TrialKind;
use crate::stats::{Sorted, shape};

/// On one CPU, healthy ping-pong sleeps in about half of its waits.
const RARE_SLEEP: f64 = 0.4;
/// More than this share of requests left queued, or of ops with an expired timeout, is no accident.
const MAX_BY_ACCIDENT: f64 = 0.02;
/// Shares of one CPU.
pub const HEAVY_FOREIGN_LOAD: f64 = 0.15;
const HEAVY_STEAL: f64 = 0.05;
/// A sender whose lateness is this share of a request's time is much of what was measured.
const MAX_LATENESS: f64 = 0.5;

/// What spoils every figure of a machine or a build.
pub fn of_host(machine: &Machine, build: &Build) -> Vec<Warning<'static>> {
    let mut texts = Vec::<String>::new();
    if machine.emulated && !machine.counts_instructions {
        texts.push("Emulated CPU (QEMU TCG): counts hold, but times get no verdict. With --kernel, use --accel kvm for times or --accel icount for instructions.".into());
    }
    if build.debug {
        texts.push("A debug build was measured. Build with --release.".into());
    }
    if let Some(options) = machine.settings.debugging() {
        texts.push(format!("A debug kernel was measured ({options}), whose checks outweigh most changes. Build it without them."));
    }
    if machine.cpu_quota.is_some() {
        texts.push("A CPU quota may have paused the workers at any moment. Lift the container's limit, or use a cpuset instead.".into());
    }
    texts.into_iter().map(|text| Warning::new(Weight::Grave, text)).collect()
}

pub const LOAD_IS_UNKNOWN: &str = "The load of other programs is unknown, since this system or container does not tell it for these CPUs. Check that nothing else ran.";

pub fn inspect<'a>(sources: &[Source<'a>]) -> Vec<Warning<'a>> {
    let mut warnings = Vec::new();
    let mut foreign = 0.0;
    let mut steal = 0.0;
    for source in sources {
        warnings.extend(of_host(source.machine(), &source.variant.build));
        if source.machine().counts_instructions {
            warnings.push(Warning::new(Weight::Note, "Instructions show the length of a path, and not what its cache misses and mitigations cost. For times use --accel kvm."));
        }
        if source.trials.load_is_unknown {
            warnings.push(Warning::new(Weight::Detail, LOAD_IS_UNKNOWN));
        }
        if !source.machine().emulated {
            foreign = source.disturbance().foreign.max(foreign);
            steal = source.disturbance().steal.max(steal);
        }
    }
    if foreign >= HEAVY_FOREIGN_LOAD {
        let percent = 100.0 * foreign;
        warnings.push(Warning::new(Weight::Note, format!("The run was disturbed: other programs took {percent:.0}% of a CPU. Stop them, or choose quiet CPUs with --cpus.")));
    }
    if steal >= HEAVY_STEAL {
        let percent = 100.0 * steal;
        warnings.push(Warning::new(Weight::Note, format!("The run was disturbed: the hypervisor stole {percent:.0}% of a CPU. Use a quieter host.")));
    }

    let mut found = Vec::new();
    for &source in sources {
        for case in source.cases() {
            found.extend(signs(source, case).into_iter().map(|sign| (sign, case)));
        }
    }
    for alike in group_by(found, |(sign, _)| sign.clone()) {
        let (weight, before, after) = alike[0].0.clone();
        warnings.push(Warning::about(
            weight,
            before,
            alike.iter().map(|&(_, case)| case).collect_vec(),
            after,
        ));
    }
    warnings
}

/// Each with the words before its cases, and those after.
fn signs(source: Source<'_>, case: &CaseId) -> Vec<(Weight, String, &'static str)> {
    let median = |metric| Some(source.sorted(case, metric)?.median());
    let is_often = |metric| median(metric).is_some_and(|share| share > MAX_BY_ACCIDENT);
    let is_late = |lateness, request| {
        median(lateness).zip(median(request)).is_some_and(|(late, all)| late >= MAX_LATENESS * all)
    };
    let mut signs = Vec::new();
    let mut add = |weight, before: &str, after| signs.push((weight, before.into(), after));

    let series = series(source, case);
    if shape::drifts(&series) {
        add(
            Weight::Detail,
            "Drift: the last rounds differ from the first",
            ". Compare only within a run.",
        );
    } else if Sorted::new(series).is_some_and(|logs| shape::has_two_peaks(&logs)) {
        add(
            Weight::Detail,
            "Two peaks: the median may fall on either",
            ". See each trial with --format gobench.",
        );
    }
    // A busy server's workers are meant to find more to do.
    let is_a_server =
        source.has(case, Metric::EventsPerWait) || source.has(case, Metric::RequestP50Ns);
    let sleeps = median(Metric::SleptFraction).zip(median(Metric::VoluntarySwitchesPerOp));
    if !is_a_server
        && sleeps
            .is_some_and(|(per_wait, per_op)| per_wait < RARE_SLEEP || per_op < RARE_SLEEP / 10.0)
    {
        let after = match case.get("hold") {
            Some(_) => ", so that is not the cost of blocking. Use a longer hold.",
            None => ", so that is not the cost of blocking. Use the scenario wakeup.",
        };
        add(Weight::Doubt, "Workers rarely slept", after);
    }
    if shares_cpus(source, case) {
        add(
            Weight::Doubt,
            "Pinned workers had to share CPUs",
            ". Use --set placement=spread, and no more workers than CPUs.",
        );
    }
    if is_often(Metric::BacklogFraction) {
        add(
            Weight::Doubt,
            "The workers were saturated",
            ", so the latency grows with the length of a trial. Lower the rate.",
        );
    }
    if is_late(Metric::SenderLateP50Ns, Metric::RequestP50Ns)
        || is_late(Metric::SenderLateP99Ns, Metric::RequestP99Ns)
    {
        add(
            Weight::Doubt,
            "The sender was late",
            ", so a request's time is largely its own. Give it a CPU with --set placement=spread.",
        );
    }
    if is_often(Metric::ExpiriesPerOp) {
        add(
            Weight::Doubt,
            "Timeouts fired",
            ", so that is more than the cost of arming them. Use a longer timeout.",
        );
    }
    for kind in TrialKind::INSTRUMENTS {
        if work::is_disturbed_by(kind, source, case) {
            let before = format!("Taking the {} changed how often the workers slept", kind.noun());
            add(Weight::Note, &before, ", so it explains other ops than the timed ones.");
        }
    }
    signs
}

/// The headline's logarithms in the order of time. Those of an emulator say nothing.
fn series(source: Source<'_>, case: &CaseId) -> Vec<f64> {
    let Some(experiment) = source.run.experiment(case).filter(|_| !source.machine().emulated)
    else {
        return Vec::new();
    };
    let headline = experiment.headline();
    source.values(case, headline).into_iter().map(|value| view::log(headline, value)).collect()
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
