//! What a reader should know before trusting the figures, each with its remedy.

use itertools::Itertools;

use super::Sampling;
use crate::model::case::CaseId;
use crate::model::fault::Fault;
use crate::model::{MIN_WATCH, group_by};

type Cases<'a> = Vec<&'a CaseId>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Warning<'a> {
    Emulated,
    InstructionsOnly,
    DebugBuild,
    DebugKernel(&'a str),
    Quota,
    /// Percentages of one CPU.
    Disturbed {
        foreign: u32,
        steal: u32,
    },
    LoadUnknown,
    SharedCpus(Cases<'a>),
    Drift(Cases<'a>),
    TwoPeaks(Cases<'a>),
    RarelySlept(Cases<'a>),
    Saturated(Cases<'a>),
    LateSender(Cases<'a>),
    /// With the sleeps per op of the first case, without the instrument and with it.
    Disturbing {
        instrument: &'static str,
        cases: Cases<'a>,
        sleeps: String,
    },
    WatchedTooBriefly(Cases<'a>),
    UnknownHeadline(&'a str),
    TimeoutsFired(Cases<'a>),
    TooFew {
        cases: Cases<'a>,
        sampling: Sampling,
        least: usize,
    },
    ZeroBase(Cases<'a>),
    Absent {
        metrics: Vec<&'a str>,
        cases: Cases<'a>,
        reason: &'a str,
    },
    Spoiled {
        trials: usize,
        by_variant: Vec<String>,
        cases: Cases<'a>,
        reason: &'a str,
    },
    Fault {
        /// Unless there is only one.
        side: Option<String>,
        /// None for one that came between the trials.
        cases: Cases<'a>,
        fault: &'a Fault,
    },
    Unfinished,
    CutOff,
    NoTrials,
    Repeated,
    NotInterleaved,
    Note(&'a str),
    /// A note that puts all the figures in doubt.
    Alert(&'a str),
    BuiltDifferently(Vec<&'a str>),
    Unpaired,
    OneRun,
    OneBoot,
    NotInTurn,
    TrialTimesDiffer,
    NewSideLacks(Cases<'a>),
    NewSideLacksMetrics {
        metrics: Vec<&'a str>,
        cases: Cases<'a>,
    },
    Mixed {
        side: String,
        properties: Vec<String>,
    },
    NoCounterpart(String),
}

/// Lists cases in full, or in brief by what they have in common.
fn name_cases(cases: &[&CaseId], in_full: bool) -> String {
    if in_full || cases.len() == 1 {
        return cases.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    }
    let [scenarios, primitives] = [CaseId::scenario, CaseId::primitive]
        .map(|part| cases.iter().map(|case| part(case)).unique().collect_vec());
    let primitives = if primitives.len() <= 3 {
        format!(" with {}", primitives.join(", "))
    } else {
        String::new()
    };
    format!("{} cases of {}{primitives}", cases.len(), scenarios.join(", "))
}

/// One `cases: reason` for each reason.
pub fn explain_skips<'a>(skips: impl IntoIterator<Item = (&'a CaseId, &'a str)>) -> Vec<String> {
    let explain = |alike: &Vec<(&CaseId, &str)>| {
        let cases = alike.iter().map(|&(case, _)| case).unique().collect_vec();
        format!("{}: {}", name_cases(&cases, false), alike[0].1)
    };
    group_by(skips, |&(_, reason)| reason).iter().map(explain).collect()
}

impl<'a> Warning<'a> {
    /// Whether it puts all the figures or verdicts in doubt, and so comes before them.
    pub fn is_grave(&self) -> bool {
        use Warning::*;
        matches!(
            self,
            Emulated
                | InstructionsOnly
                | DebugBuild
                | DebugKernel(_)
                | Quota
                | Disturbed { .. }
                | Self::Fault { .. }
                | NoTrials
                | TooFew { .. }
                | Unpaired
                | OneRun
                | OneBoot
                | NotInTurn
                | TrialTimesDiffer
                | Mixed { .. }
                | NewSideLacks(_)
                | UnknownHeadline(_)
                | Alert(_)
                | BuiltDifferently(_)
        )
    }

    /// Whether a loss may lie hidden behind it.
    pub fn blocks_the_gate(&self) -> bool {
        matches!(
            self,
            Self::NewSideLacks(_) | Self::NewSideLacksMetrics { .. } | Self::UnknownHeadline(_)
        )
    }

    /// The cases whose figures it puts in doubt.
    pub fn doubted(&self) -> &[&'a CaseId] {
        use Warning::*;
        match self {
            SharedCpus(cases) | Drift(cases) | TwoPeaks(cases) | RarelySlept(cases)
            | Saturated(cases) | LateSender(cases) | TimeoutsFired(cases) => cases,
            _ => &[],
        }
    }
    pub fn text(&self, in_full: bool) -> String {
        let name = |cases: &Cases<'_>| name_cases(cases, in_full);
        match self {
            Self::Emulated => "Emulated CPU (QEMU TCG): counts hold, but times are the emulator's and get no verdict. Use a real CPU. With --kernel, use --accel kvm for times or --accel icount for instructions.".into(),
            Self::InstructionsOnly => "Instructions were counted under emulation. They show the length of a path, and not what its cache misses, barriers and mitigations cost. For times use --accel kvm.".into(),
            Self::DebugBuild => "A debug build was measured. Build with --release.".into(),
            Self::DebugKernel(options) => format!("A debug kernel was measured ({options}), whose checks outweigh most changes. Build it without them."),
            Self::Quota => "A CPU quota may have paused the workers at any moment. Lift the container's limit, or use a cpuset instead.".into(),
            Self::Disturbed { foreign, steal } => format!(
                "The run was disturbed: foreign load took {foreign}% of a CPU, and the hypervisor stole {steal}%. Stop other work, or choose quiet CPUs with --cpus."
            ),
            Self::Drift(cases) => format!(
                "Drift: the last rounds differ from the first in {}. Fix the CPU frequency, and compare only within a run.", name(cases)
            ),
            Self::TwoPeaks(cases) => format!(
                "Two peaks: the median may fall on either in {}. Pin the workers and the CPU frequency, and see each trial with --format gobench.", name(cases)
            ),
            Self::RarelySlept(cases) => format!(
                "Workers rarely slept in {}, so that is not the cost of blocking. Use wakeup, or a longer hold.", name(cases)
            ),
            Self::Saturated(cases) => format!(
                "The workers were saturated in {}: the queue only grows, and so does the latency with the length of a trial. Read the rate reached, or lower the rate.",
                name(cases)
            ),
            Self::LateSender(cases) => format!(
                "The sender was late in {}, so a request's time is largely the sender's and not the workers'. Read p50 and p99, which are the wakeup's, or give the sender a CPU with --set placement=spread.",
                name(cases)
            ),
            Self::Disturbing { instrument, cases, sleeps } => format!(
                "Taking the {instrument} changed what the workers did in {}: sleeps per op went from {sleeps}. So it explains other ops than the timed ones. --set policy=batch may hold them still.",
                name(cases)
            ),
            Self::WatchedTooBriefly(cases) => format!(
                "Good news is withheld in {}: `better` and `same` need each side watched for {MIN_WATCH:?}, with a long trial. Give a --time of 3s for each case and variant.", name(cases)
            ),
            Self::UnknownHeadline(metric) => format!(
                "This release does not know the headline {metric}, so its figures have no unit and get no verdict. Use a newer waitbench."
            ),
            Self::TimeoutsFired(cases) => format!("Timeouts fired in {}, so that is more than the cost of arming them. Use a longer timeout.", name(cases)),
            Self::LoadUnknown => "The load of other programs is unknown, since this system or container does not tell it for these CPUs. Check that nothing else ran.".into(),
            Self::SharedCpus(cases) => format!(
                "Pinned workers had to share CPUs in {}. For a CPU each, use --set placement=spread and no more workers than CPUs.", name(cases)
            ),
            Self::TooFew { cases, sampling, least } => {
                format!("Too few {} for an interval in {}. Make at least {least}{}.", sampling.noun(), name(cases), match sampling {
                    Sampling::PairedRounds | Sampling::Rounds => ", with --rounds or more --time",
                    _ => " on each side",
                })
            }
            Self::ZeroBase(cases) => format!("A baseline is zero in {}, so its change has no percentage. Read the medians.", name(cases)),
            Self::Absent { metrics, cases, reason } => format!("No {} in {}: {reason}.", metrics.join(", "), name(cases)),
            Self::Spoiled { trials, by_variant, cases, reason } => {
                let sides = if by_variant.is_empty() { String::new() } else { format!(" ({})", by_variant.join(", ")) };
                format!("Spoiled trials, which gave no sample: {trials} in {}{sides}, because {reason}.", name(cases))
            }
            Self::Fault { side, cases, fault } => {
                let place = if cases.is_empty() { "outside the trials".into() } else { format!("in {}", name(cases)) };
                let reason = &fault.reason;
                match (side, fault.kind.ends_the_run()) {
                    (Some(side), true) => format!("The run ended when {side} failed {place}: {reason}."),
                    (None, true) => format!("The run ended when {} failed: {reason}.", name(cases)),
                    (Some(side), false) => format!("{side} has a fault {place}: {reason}."),
                    (None, false) => format!("There is a fault {place}: {reason}."),
                }
            }
            Self::Unfinished => "A run was interrupted. Its finished trials are used.".into(),
            Self::CutOff => "The last line of a file is cut off, and is left out. Get the file again if it should be whole.".into(),
            Self::NoTrials => "No trial was finished. Run again.".into(),
            Self::Repeated => "A run was given more than once, and counts once.".into(),
            Self::NotInterleaved => "Not interleaved: each case ran at its own time, so small differences between cases may be drift. Use waitbench run to compare them.".into(),
            Self::Note(note) | Self::Alert(note) => format!("{note}."),
            Self::BuiltDifferently(ways) => format!("The sides were not built alike ({}), which may be all that the figures show. Configure both the same way.", ways.join("; ")),
            Self::Unpaired => "Provisional: rounds that were not interleaved cannot be paired.".into(),
            Self::OneRun => "Provisional: a side has one run, and runs differ by more than their rounds show.".into(),
            Self::OneBoot => "Provisional: a side has one boot, and boots differ by more than their runs show.".into(),
            Self::NotInTurn => "Provisional: all runs of one side were made before those of the other, so anything else that changed in between counts too.".into(),
            Self::TrialTimesDiffer => "Provisional: the sides have trials of different lengths, which moves times by itself. Give both the same --trial-time.".into(),
            Self::NewSideLacks(cases) => format!("The new side has no result for {}, which the base has. See why under Skipped.", name(cases)),
            Self::NewSideLacksMetrics { metrics, cases } => format!("The new side has no {} to set against the base's in {}.", metrics.join(", "), name(cases)),
            Self::Mixed { side, properties } => format!("The runs of {side} differ in {}, so they are not pooled. Give each side runs of one kind.", properties.join(", ")),
            Self::NoCounterpart(name) => format!("Left out: {name}, which has nothing to be compared with."),
        }
    }
}
