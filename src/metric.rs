//! What a trial can measure, and which way is better.

use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{Display, EnumCount, EnumString, IntoStaticStr, VariantArray};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumCount,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    NsPerOp,
    OpsPerS,
    LatencyP50Ns,
    LatencyP99Ns,
    LatencyP999Ns,
    CpuNsPerOp,
    SwitchesPerOp,
    VoluntarySwitchesPerOp,
    InvoluntarySwitchesPerOp,
    SleptFraction,
    SystemSwitchesPerOp,
    WakeupsPerOp,
    Fairness,
    ReadsPerOp,
    EmptyReadsPerOp,
    ClientSyscallsPerOp,
    ClockCostNs,
    ClockResolutionNs,
    SyscallsPerOp,
    CyclesUserPerOp,
    CyclesKernelPerOp,
    InstructionsUserPerOp,
    InstructionsKernelPerOp,
    CacheMissesPerOp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Better {
    Lower,
    Higher,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Nanoseconds,
    PerSecond,
    Count,
    Fraction,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::PerSecond => "ops/s",
            Self::Count => "count",
            Self::Fraction => "fraction",
        }
    }
}

impl Metric {
    /// A name for a column, the unit, and the better direction. Metrics that
    /// only describe the conditions have none, and get no verdict.
    fn facts(self) -> (&'static str, Unit, Option<Better>) {
        use Unit::*;
        let (lower, higher) = (Some(Better::Lower), Some(Better::Higher));
        match self {
            Self::NsPerOp => ("time", Nanoseconds, lower),
            Self::OpsPerS => ("rate", PerSecond, higher),
            Self::LatencyP50Ns => ("p50", Nanoseconds, lower),
            Self::LatencyP99Ns => ("p99", Nanoseconds, lower),
            Self::LatencyP999Ns => ("p99.9", Nanoseconds, lower),
            Self::CpuNsPerOp => ("cpu", Nanoseconds, lower),
            Self::SwitchesPerOp => ("switches", Count, lower),
            Self::VoluntarySwitchesPerOp => ("vol", Count, None),
            Self::InvoluntarySwitchesPerOp => ("invol", Count, None),
            Self::SleptFraction => ("slept", Fraction, None),
            Self::SystemSwitchesPerOp => ("vmstat", Count, None),
            Self::WakeupsPerOp => ("wakeups", Count, lower),
            Self::Fairness => ("fair", Fraction, higher),
            Self::ReadsPerOp => ("reads", Count, lower),
            Self::EmptyReadsPerOp => ("empty", Count, lower),
            Self::ClientSyscallsPerOp => ("calls", Count, lower),
            Self::ClockCostNs => ("clock", Nanoseconds, None),
            Self::ClockResolutionNs => ("step", Nanoseconds, None),
            Self::SyscallsPerOp => ("syscalls", Count, lower),
            Self::CyclesUserPerOp => ("cycles:u", Count, lower),
            Self::CyclesKernelPerOp => ("cycles:k", Count, lower),
            Self::InstructionsUserPerOp => ("instructions:u", Count, lower),
            Self::InstructionsKernelPerOp => ("instructions:k", Count, lower),
            Self::CacheMissesPerOp => ("cache-misses", Count, lower),
        }
    }

    pub fn short_name(self) -> &'static str {
        self.facts().0
    }

    /// What a column means, where its name and a report's preamble do not say.
    pub fn legend(self) -> Option<&'static str> {
        Some(match self {
            Self::SystemSwitchesPerOp => "the whole system's switches, idle tasks included",
            Self::WakeupsPerOp => "the waiters woken per event",
            Self::Fairness => "1 if all clients got equally far",
            Self::EmptyReadsPerOp => "the client's reads that found nothing",
            Self::ClientSyscallsPerOp => "the client's system calls",
            Self::ClockCostNs => "the cost of one clock reading, which each latency includes",
            Self::ClockResolutionNs => "the clock's resolution",
            _ => return None,
        })
    }

    pub fn unit(self) -> Unit {
        self.facts().1
    }

    pub fn better(self) -> Option<Better> {
        self.facts().2
    }

    /// Whether it comes from `--counters`.
    pub fn is_counter(self) -> bool {
        self >= Self::SyscallsPerOp
    }

    /// Whether it keeps its meaning on a simulated CPU.
    pub fn survives_emulation(self) -> bool {
        self.unit() == Unit::Count && (self == Self::SyscallsPerOp || !self.is_counter())
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.into())
    }
}

/// The values of one trial. An absent one is NaN here, which halves the memory
/// that a large file needs, and is `None` or left out everywhere else.
#[derive(Clone, Copy)]
pub struct Metrics([f64; Metric::COUNT]);

impl Default for Metrics {
    fn default() -> Self {
        Self([f64::NAN; Metric::COUNT])
    }
}

impl Metrics {
    pub fn get(&self, metric: Metric) -> Option<f64> {
        Some(self.0[metric as usize]).filter(|value| value.is_finite())
    }

    pub fn set(&mut self, metric: Metric, value: f64) {
        self.0[metric as usize] = value;
    }

    pub fn iter(&self) -> impl Iterator<Item = (Metric, f64)> + '_ {
        Metric::VARIANTS.iter().filter_map(|&metric| Some((metric, self.get(metric)?)))
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

/// Seven digits are more than any trial has, and keep files small.
impl Serialize for Metrics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(metric, value)| (metric, value as f32)))
    }
}

/// A metric's name, or `None` for one that a later release has added.
struct Name(Option<Metric>);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(String::deserialize(deserializer)?.parse().ok()))
    }
}

impl<'de> Deserialize<'de> for Metrics {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Metrics {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map from metric names to numbers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Name(metric), value)) = map.next_entry::<Name, f64>()? {
            match metric {
                Some(metric) if (0.0..1e18).contains(&value) => self.set(metric, value),
                Some(metric) => {
                    return Err(A::Error::custom(format!("{metric} cannot be {value:e}")));
                }
                None => {}
            }
        }
        Ok(self)
    }
}
