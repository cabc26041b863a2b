//! What a trial can measure, and which way is better.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Mutex;

use platform::counters::Event;
use serde::{Deserialize, Serialize, Serializer};

/// Declares each metric as `Variant: name, column, unit, better direction, kind, legend`, in the
/// order of the columns. One without a direction only describes the conditions, and gets no verdict.
macro_rules! metrics {
    ($($variant:ident: $name:literal, $column:literal, $unit:ident, $better:expr, $kind:ident $(, $legend:literal)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Metric {
            $($variant,)*
            /// One that a file declares.
            Declared(&'static Definition),
        }

        impl Metric {
            pub const BUILT_IN: &[Self] = &[$(Self::$variant),*];

            pub fn built_in(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn definition(self) -> &'static Definition {
                match self {
                    $(Self::$variant => &Definition {
                        name: $name,
                        column: $column,
                        unit: Unit::$unit,
                        better: $better,
                        kind: Kind::$kind,
                        legend: concat!($($legend)?),
                    },)*
                    Self::Declared(definition) => definition,
                }
            }
        }
    };
}

const LOWER: Option<Better> = Some(Better::Lower);
const HIGHER: Option<Better> = Some(Better::Higher);

metrics! {
    NsPerOp: "ns_per_op", "time", Nanoseconds, LOWER, Speed;
    OpsPerS: "ops_per_s", "rate", PerSecond, HIGHER, Speed;
    InstructionsPerOp: "instructions_per_op", "instructions", Count, LOWER, Speed, "what the emulated CPU executed, in user and kernel mode";
    RequestP50Ns: "request_p50_ns", "request p50", Nanoseconds, LOWER, Percentile;
    RequestP99Ns: "request_p99_ns", "request p99", Nanoseconds, LOWER, Percentile;
    LatencyP50Ns: "latency_p50_ns", "p50", Nanoseconds, LOWER, Percentile;
    LatencyP99Ns: "latency_p99_ns", "p99", Nanoseconds, LOWER, Percentile;
    LatencyP999Ns: "latency_p999_ns", "p99.9", Nanoseconds, LOWER, Percentile;
    SenderLateP50Ns: "sender_late_p50_ns", "sender late p50", Nanoseconds, None, Detail, "how long after it was due a request was sent, which is part of its time";
    SenderLateP99Ns: "sender_late_p99_ns", "sender late p99", Nanoseconds, None, Detail;
    LatencyMaxNs: "latency_max_ns", "trial's max", Nanoseconds, None, Detail;
    CpuNsPerOp: "cpu_ns_per_op", "CPU time", Nanoseconds, LOWER, Cost;
    SwitchesPerOp: "switches_per_op", "switches", Count, LOWER, Cost;
    VoluntarySwitchesPerOp: "voluntary_switches_per_op", "voluntary", Count, None, Cost;
    InvoluntarySwitchesPerOp: "involuntary_switches_per_op", "involuntary", Count, None, Cost;
    SleptFraction: "slept_fraction", "waits slept", Fraction, None, Cost;
    SystemSwitchesPerOp: "system_switches_per_op", "system switches", Count, None, Detail, "what vmstat counts, idle tasks included";
    WakeupsPerOp: "wakeups_per_op", "waiters woken", Count, LOWER, Detail;
    EventsPerWait: "events_per_wait", "events per wait", Count, None, Detail;
    BacklogFraction: "backlog_fraction", "backlog", Fraction, None, Detail, "the share of requests left to workers that had not caught up since half time";
    FailedFraction: "failed_fraction", "failures", Fraction, LOWER, Detail, "the share of transactions that failed, which the rate leaves out";
    ExpiriesPerOp: "expiries_per_op", "timeouts fired", Count, None, Detail;
    Fairness: "fairness", "fairness", Fraction, HIGHER, Detail, "1 if all clients got equally far";
    ReadsPerOp: "reads_per_op", "client reads", Count, LOWER, Detail;
    EmptyReadsPerOp: "empty_reads_per_op", "empty reads", Count, LOWER, Detail;
    ClientSyscallsPerOp: "client_syscalls_per_op", "client syscalls", Count, LOWER, Detail;
    PreemptedFraction: "preempted_fraction", "waker preempted", Fraction, None, Detail, "the share of wakes that took the waker's CPU at once; only those are timed";
    ClockCostNs: "clock_cost_ns", "clock cost", Nanoseconds, None, Detail, "that of one reading, which each latency includes";
    ClockResolutionNs: "clock_resolution_ns", "clock resolution", Nanoseconds, None, Detail;
    LoadProgressFraction: "load_progress_fraction", "load's progress", Fraction, HIGHER, Detail, "the busy workers' share of their CPUs";
    WalBytesPerOp: "wal_bytes_per_op", "WAL", Bytes, LOWER, Detail;
    WalSyncsPerOp: "wal_syncs_per_op", "WAL syncs", Count, LOWER, Detail;
    BarriersPerOp: "barriers_per_op", "barriers", Count, LOWER, Detail, "locked instructions and fences";
    DivisionsPerOp: "divisions_per_op", "divisions", Count, LOWER, Detail;
    PeakRssBytes: "peak_rss_bytes", "peak memory", Bytes, LOWER, Detail, "that of the largest process: for a server without what it shares, and for a command no less than that of the waitbench which started it";
    RssGrowthBytesPerOp: "rss_growth_bytes_per_op", "memory growth", Bytes, LOWER, Growth;
    SlabGrowthBytesPerOp: "slab_growth_bytes_per_op", "slab growth", Bytes, LOWER, Growth;
    MigrationsPerOp: "migrations_per_op", "migrations", Count, None, Scheduling;
    RunnableNsPerOp: "runnable_ns_per_op", "runnable", Nanoseconds, None, Scheduling;
    ReschedulingInterruptsPerOp: "rescheduling_interrupts_per_op", "resched-IPIs", Count, None, Scheduling;
    CallInterruptsPerOp: "call_interrupts_per_op", "call-IPIs", Count, None, Scheduling;
    SyscallsPerOp: "syscalls_per_op", "syscalls", Count, LOWER, Tracepoint;
    CyclesUserPerOp: "cycles_user_per_op", "cycles:u", Count, LOWER, Hardware;
    CyclesKernelPerOp: "cycles_kernel_per_op", "cycles:k", Count, LOWER, Hardware;
    InstructionsUserPerOp: "instructions_user_per_op", "instructions:u", Count, LOWER, Hardware;
    InstructionsKernelPerOp: "instructions_kernel_per_op", "instructions:k", Count, LOWER, Hardware;
    CacheMissesPerOp: "cache_misses_per_op", "cache-misses", Count, LOWER, Hardware;
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Definition {
    name: &'static str,
    column: &'static str,
    unit: Unit,
    better: Option<Better>,
    kind: Kind,
    legend: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// The time of an op, or its inverse.
    Speed,
    Percentile,
    /// What every scenario measures.
    Cost,
    /// What some do.
    Detail,
    /// Of memory. Most of it is the noise of a few pages.
    Growth,
    /// What the scheduler did, which may explain a change.
    Scheduling,
    Tracepoint,
    Hardware,
    /// What a file declares, such as a number that an outside program prints.
    Declared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    Lower,
    Higher,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[serde(rename = "ns")]
    Nanoseconds,
    #[serde(rename = "ops/s")]
    PerSecond,
    Count,
    Fraction,
    Bytes,
    /// Of no unit that this release knows.
    #[serde(other)]
    Number,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::PerSecond => "ops/s",
            Self::Count => "count",
            Self::Fraction => "fraction",
            Self::Bytes => "bytes",
            Self::Number => "number",
        }
    }
}

/// How a file, or the user, describes a metric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    pub name: String,
    pub unit: Unit,
    pub better: Option<Better>,
}

impl Declaration {
    /// The metric of that name, if it is built in.
    pub fn metric(&self) -> Metric {
        Metric::built_in(&self.name).unwrap_or_else(|| Metric::Declared(self.intern()))
    }

    /// Each is kept for good, so that a metric stays a small value that can be copied.
    fn intern(&self) -> &'static Definition {
        static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        static DEFINITIONS: Mutex<BTreeSet<&Definition>> = Mutex::new(BTreeSet::new());

        let mut names = NAMES.lock().expect("nothing panics under the lock");
        let name = names.get(&*self.name).copied().unwrap_or_else(|| self.name.clone().leak());
        names.insert(name);

        let unit = self.unit;
        let better = self.better;
        let wanted =
            Definition { name, column: name, unit, better, kind: Kind::Declared, legend: "" };
        let mut definitions = DEFINITIONS.lock().expect("nothing panics under the lock");
        let kept = definitions.get(&wanted).copied().unwrap_or_else(|| Box::leak(wanted.into()));
        definitions.insert(kept);
        kept
    }
}

impl Metric {
    /// If the name is not built in, the metric has no unit and no direction.
    pub fn named(name: &str) -> Self {
        let undeclared = || Declaration { name: name.into(), unit: Unit::Number, better: None };
        Self::built_in(name).unwrap_or_else(|| undeclared().metric())
    }

    /// As in files and on the command line.
    pub fn name(self) -> &'static str {
        self.definition().name
    }

    pub fn short_name(self) -> &'static str {
        self.definition().column
    }

    /// What a column means, where its name and a report's preamble do not say.
    pub fn legend(self) -> Option<&'static str> {
        Some(self.definition().legend).filter(|legend| !legend.is_empty())
    }

    pub fn unit(self) -> Unit {
        self.definition().unit
    }

    pub fn better(self) -> Option<Better> {
        self.definition().better
    }

    pub fn kind(self) -> Kind {
        self.definition().kind
    }

    /// Whether its values add up to something that users pay.
    pub fn adds_up(self) -> bool {
        matches!(self.kind(), Kind::Speed | Kind::Declared)
    }

    /// Whether it comes from `--counters`.
    pub fn is_counter(self) -> bool {
        matches!(self.kind(), Kind::Tracepoint | Kind::Hardware)
    }

    /// Whether it keeps its meaning on a simulated CPU.
    pub fn survives_emulation(self) -> bool {
        matches!(self, Self::Fairness | Self::FailedFraction)
            || (matches!(self.unit(), Unit::Count | Unit::Bytes) && self.kind() != Kind::Hardware)
    }

    /// What a trial of so many ops may show of it through no fault of theirs: a few pages, or the
    /// work of a few timer ticks. A smaller difference counts as none.
    pub fn noise(self, ops: f64) -> Option<f64> {
        const KIB: f64 = 1024.0;
        match self {
            Self::PeakRssBytes => Some(256.0 * KIB),
            Self::RssGrowthBytesPerOp => Some(256.0 * KIB / ops),
            Self::SlabGrowthBytesPerOp => Some(64.0 * KIB / ops),
            Self::WalBytesPerOp => Some(16.0 * KIB / ops),
            Self::WalSyncsPerOp => Some(10.0 / ops),
            Self::BarriersPerOp | Self::DivisionsPerOp => Some(100.0 / ops),
            _ => None,
        }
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

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
