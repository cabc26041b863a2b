//! A request for one trial. It passes between releases, as part of the protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use platform::cpu::CpuSet;
use serde::{Deserialize, Serialize};

use super::case::CaseId;

/// The length of a long trial, as a step on a ladder. Each is twice as long as the one below.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Rung(pub u8);

impl Rung {
    /// It outlasts the periods of throttling and of most timers.
    pub const LOWEST: Self = Self(0);
    /// About a minute.
    pub const HIGHEST: Self = Self(7);

    pub fn length(self) -> Duration {
        Duration::from_millis(500 << self.min(Self::HIGHEST).0)
    }

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1)).min(Self::HIGHEST)
    }
}

/// What a trial measures with. Each instrument disturbs the others.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(from = "KindFields", into = "KindFields")]
pub enum TrialKind {
    #[default]
    Timing,
    /// Timing, for long enough to meet what is rare or slow to begin.
    Long(Rung),
    /// A short window of a workload that had hardly warmed up. Older files have them, and no figure uses them.
    Glimpse,
    Counting,
    Profiling,
    Tracing,
    /// Of the contract of the case's primitive. It gives no figure, and so no line in a file.
    Checking,
}

impl TrialKind {
    pub const INSTRUMENTS: [Self; 3] = [Self::Counting, Self::Profiling, Self::Tracing];

    /// What a report calls that which trials of this kind bring.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Timing => "timings",
            Self::Long(_) => "long trials",
            Self::Glimpse => "short windows",
            Self::Counting => "counters",
            Self::Profiling => "profile",
            Self::Tracing => "trace",
            Self::Checking => "check of wakes and timeouts",
        }
    }

    pub fn has_instrument(self) -> bool {
        Self::INSTRUMENTS.contains(&self)
    }

    pub fn is_long(self) -> bool {
        matches!(self, Self::Long(_))
    }

    /// Whether its times are those that a report shows.
    pub fn is_timed(self) -> bool {
        self == Self::Timing || self.is_long()
    }
}

/// How the protocol and the file spell a kind.
#[derive(Serialize, Deserialize)]
struct KindFields {
    /// True of all that give no time.
    counting: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    profiling: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    long: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rung: Option<Rung>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    tracing: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    glimpse: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    checking: bool,
}

impl From<KindFields> for TrialKind {
    fn from(fields: KindFields) -> Self {
        match fields {
            KindFields { profiling: true, .. } => Self::Profiling,
            KindFields { tracing: true, .. } => Self::Tracing,
            KindFields { counting: true, .. } => Self::Counting,
            KindFields { long: true, rung, .. } => Self::Long(rung.unwrap_or_default()),
            KindFields { glimpse: true, .. } => Self::Glimpse,
            KindFields { checking: true, .. } => Self::Checking,
            KindFields { .. } => Self::Timing,
        }
    }
}

impl From<TrialKind> for KindFields {
    fn from(kind: TrialKind) -> Self {
        let rung = if let TrialKind::Long(rung) = kind { Some(rung) } else { None };
        Self {
            counting: kind.has_instrument(),
            checking: kind == TrialKind::Checking,
            glimpse: kind == TrialKind::Glimpse,
            profiling: kind == TrialKind::Profiling,
            long: rung.is_some(),
            rung,
            tracing: kind == TrialKind::Tracing,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub case: CaseId,
    /// The CPUs to choose from, if not all that are allowed.
    pub cpus: Option<CpuSet>,
    pub duration: Duration,
    /// How much longer a trial may take before it counts as stuck.
    pub timeout: Duration,
    #[serde(flatten)]
    pub kind: TrialKind,
    pub seed: u64,
    #[serde(flatten)]
    pub extras: Extras,
}

/// What the first release did not know, and its agents pass over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    /// What the user has chosen for each workload, under its name and in its own form.
    #[serde(flatten)]
    pub choices: BTreeMap<String, serde_json::Value>,
    /// Asks a workload to prepare the case, in place of a trial.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prepares: bool,
    /// With that, the scratch directories of the sides that have prepared it before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_sides: Vec<std::path::PathBuf>,
    /// Asks it to take turns with the other sides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<Meeting>,
    /// For how long a workload runs before the timed part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<Duration>,
    /// The contents of the user's file that the case names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub knobs: Vec<Knob>,
    /// Asks for the machine's record as it is under those knobs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wants_machine: bool,
    /// Asks for a pause of the trial's length, which shows the load of other programs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub idles: bool,
    /// Asks a guest for its kernel's functions, in place of a trial.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wants_symbols: bool,
}

/// Where the trials that take turns are told of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meeting {
    pub socket: std::path::PathBuf,
    pub sides: u32,
}

/// A setting of the machine, and the value that it has during the trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Knob {
    /// A file, a pattern of files, or a sysctl.
    pub path: String,
    pub value: String,
}

impl Request {
    /// A throwaway trial, for the sake of its extras. Every release can run it on every system.
    pub fn probe(timeout: Duration, extras: Extras) -> Self {
        let case = "uncontended/poll/workers=threads/placement=unpinned/channel=pipe"
            .parse()
            .expect("it is a case id");
        Self {
            case,
            cpus: None,
            duration: Duration::from_millis(1),
            timeout,
            kind: TrialKind::Timing,
            seed: 0,
            extras,
        }
    }
}

impl Extras {
    pub fn choose(&mut self, workload: &str, choice: &impl Serialize) -> serde_json::Result<()> {
        self.choices.insert(workload.into(), serde_json::to_value(choice)?);
        Ok(())
    }
}
