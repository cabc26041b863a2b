//! What a trial can measure, and which way is better.

use std::fmt;

use platform::counters::Event;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use strum::{Display, EnumCount, EnumString, IntoStaticStr, VariantArray};

/// Declares each metric as `Name: column, unit, better direction, kind, legend`. Its name in files
/// is the same in snake case, and the order is that of the columns. One without a direction only
/// describes the conditions, and gets no verdict.
macro_rules! metrics {
    ($($name:ident: $column:literal, $unit:ident, $better:expr, $kind:ident $(, $legend:literal)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Display, EnumCount, EnumString, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "snake_case")]
        pub enum Metric {
            $($name),*
        }

        const TABLE: [Declaration; Metric::COUNT] = [$(Declaration {
            column: $column,
            unit: Unit::$unit,
            better: $better,
            kind: Kind::$kind,
            legend: concat!($($legend)?),
        }),*];
    };
}

const LOWER: Option<Better> = Some(Better::Lower);
const HIGHER: Option<Better> = Some(Better::Higher);

metrics! {
    NsPerOp: "time", Nanoseconds, LOWER, Speed;
    OpsPerS: "rate", PerSecond, HIGHER, Speed;
    InstructionsPerOp: "instructions", Count, LOWER, Speed, "what the emulated CPU executed, in user and kernel mode";
    RequestP50Ns: "request p50", Nanoseconds, LOWER, Percentile;
    RequestP99Ns: "request p99", Nanoseconds, LOWER, Percentile;
    LatencyP50Ns: "p50", Nanoseconds, LOWER, Percentile;
    LatencyP99Ns: "p99", Nanoseconds, LOWER, Percentile;
    LatencyP999Ns: "p99.9", Nanoseconds, LOWER, Percentile;
    LatencyMaxNs: "trial's max", Nanoseconds, None, Detail;
    CpuNsPerOp: "CPU time", Nanoseconds, LOWER, Cost;
    SwitchesPerOp: "switches", Count, LOWER, Cost;
    VoluntarySwitchesPerOp: "voluntary", Count, None, Cost;
    InvoluntarySwitchesPerOp: "involuntary", Count, None, Cost;
    SleptFraction: "waits slept", Fraction, None, Cost;
    SystemSwitchesPerOp: "system switches", Count, None, Detail, "what vmstat counts, idle tasks included";
    WakeupsPerOp: "waiters woken", Count, LOWER, Detail;
    EventsPerWait: "events per wait", Count, None, Detail;
    BacklogFraction: "backlog", Fraction, None, Detail, "the share of requests still queued when the time was up";
    ExpiriesPerOp: "timeouts fired", Count, None, Detail;
    Fairness: "fairness", Fraction, HIGHER, Detail, "1 if all clients got equally far";
    ReadsPerOp: "client reads", Count, LOWER, Detail;
    EmptyReadsPerOp: "empty reads", Count, LOWER, Detail;
    ClientSyscallsPerOp: "client syscalls", Count, LOWER, Detail;
    PreemptedFraction: "waker preempted", Fraction, None, Detail, "the share of wakes that took the waker's CPU at once; only those are timed";
    ClockCostNs: "clock cost", Nanoseconds, None, Detail, "that of one reading, which each latency includes";
    ClockResolutionNs: "clock resolution", Nanoseconds, None, Detail;
    MigrationsPerOp: "migrations", Count, None, Scheduling;
    RunnableNsPerOp: "runnable", Nanoseconds, None, Scheduling;
    ReschedulingInterruptsPerOp: "resched-IPIs", Count, None, Scheduling;
    CallInterruptsPerOp: "call-IPIs", Count, None, Scheduling;
    SyscallsPerOp: "syscalls", Count, LOWER, Tracepoint;
    CyclesUserPerOp: "cycles:u", Count, LOWER, Hardware;
    CyclesKernelPerOp: "cycles:k", Count, LOWER, Hardware;
    InstructionsUserPerOp: "instructions:u", Count, LOWER, Hardware;
    InstructionsKernelPerOp: "instructions:k", Count, LOWER, Hardware;
    CacheMissesPerOp: "cache-misses", Count, LOWER, Hardware;
}

struct Declaration {
    column: &'static str,
    unit: Unit,
    better: Option<Better>,
    kind: Kind,
    legend: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The time of an op, or its inverse.
    Speed,
    Percentile,
    /// What every scenario measures.
    Cost,
    /// What some do.
    Detail,
    /// What the scheduler did, which may explain a change.
    Scheduling,
    Tracepoint,
    Hardware,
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
    fn declaration(self) -> &'static Declaration {
        &TABLE[self as usize]
    }

    pub fn short_name(self) -> &'static str {
        self.declaration().column
    }

    /// What a column means, where its name and a report's preamble do not say.
    pub fn legend(self) -> Option<&'static str> {
        Some(self.declaration().legend).filter(|legend| !legend.is_empty())
    }

    pub fn unit(self) -> Unit {
        self.declaration().unit
    }

    pub fn better(self) -> Option<Better> {
        self.declaration().better
    }

    pub fn kind(self) -> Kind {
        self.declaration().kind
    }

    /// Whether it comes from `--counters`.
    pub fn is_counter(self) -> bool {
        matches!(self.kind(), Kind::Tracepoint | Kind::Hardware)
    }

    /// Whether it keeps its meaning on a simulated CPU.
    pub fn survives_emulation(self) -> bool {
        self.unit() == Unit::Count && self.kind() != Kind::Hardware
    }
}

impl From<Event> for Metric {
    fn from(event: Event) -> Self {
        match event {
            Event::CyclesUser => Self::CyclesUserPerOp,
            Event::CyclesKernel => Self::CyclesKernelPerOp,
            Event::InstructionsUser => Self::InstructionsUserPerOp,
            Event::InstructionsKernel => Self::InstructionsKernelPerOp,
            Event::CacheMisses => Self::CacheMissesPerOp,
            Event::Syscalls => Self::SyscallsPerOp,
        }
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.into())
    }
}

/// The values of one trial, in the order of the table.
#[derive(Clone, Default)]
pub struct Metrics(Vec<(Metric, f64)>);

impl Metrics {
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.iter().find(|&(own, _)| own == metric).map(|(_, value)| value)
    }

    /// One that is not finite is absent.
    pub fn set(&mut self, metric: Metric, value: f64) {
        self.retain(|own| own != metric);
        if value.is_finite() {
            self.0.insert(self.0.partition_point(|&(own, _)| own < metric), (metric, value));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Metric, f64)> + '_ {
        self.0.iter().copied()
    }

    pub fn retain(&mut self, keep: impl Fn(Metric) -> bool) {
        self.0.retain(|&(metric, _)| keep(metric));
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
        self.0.shrink_to_fit();
        Ok(self)
    }
}
