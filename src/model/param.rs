//! Parameters: how a scenario declares one, and those that several share.

use std::str::FromStr;
use std::time::Duration;

use platform::policy::Policy;
use platform::socket::Transport;
use platform::workers::Workers;
use platform::{Channel, Drain, Scope, Sets, Sharing, Stride, Trigger};
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use super::placement::Placement;
use crate::model::primitive::Primitive;

/// The most clients, pairs or waiters in one case.
pub const MAX_WORKERS: usize = 4096;

#[derive(Clone, Copy)]
pub enum ValueSet {
    Words(&'static [&'static str]),
    /// Also a file of the user's, under the name that [`file_value`] gives it.
    WordsOrFile(&'static [&'static str]),
    /// Numbers, ranges and words of the user's choice.
    Any,
    Numbers {
        least: usize,
        most: usize,
        /// A word that may stand in place of a number.
        word: Option<&'static str>,
    },
}

/// One of several words or files that are mixed, as in `a.sql@9+select-only@1`. A mix travels as a
/// file that holds a list of these in JSON.
#[derive(Serialize, Deserialize)]
pub struct Ingredient {
    pub weight: u32,
    pub name: String,
    /// Of a file.
    pub contents: Option<String>,
}

pub const FILE_PREFIX: &str = "file-";

/// It follows the contents, so that runs of different files are never matched, and tells no path.
pub fn file_value(contents: &str) -> String {
    format!("{FILE_PREFIX}{:08x}", platform::machine::Fingerprint::of(contents).0)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ParamUnit {
    #[serde(rename = "ns")]
    Nanoseconds,
    #[serde(rename = "us")]
    Microseconds,
    #[serde(rename = "%")]
    Percent,
    /// One that a later release has added.
    #[serde(other)]
    Unknown,
}

impl ParamUnit {
    pub fn as_time(self) -> Option<Duration> {
        match self {
            Self::Nanoseconds => Some(Duration::from_nanos(1)),
            Self::Microseconds => Some(Duration::from_micros(1)),
            Self::Percent | Self::Unknown => None,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Microseconds => "us",
            Self::Percent => "%",
            Self::Unknown => "?",
        }
    }
}

/// What a preset may depend on.
pub struct Fit {
    /// A workload has none.
    pub primitive: Option<Primitive>,
    pub cpus: usize,
    /// The placement of partners on one CPU, and on different cores, as far as there is one.
    pub near: Placement,
    pub apart: Placement,
    /// Whether the user has left all of the scenario's parameters alone.
    pub is_untouched: bool,
}

/// The values that a run takes unless told otherwise, written as for `--set`.
#[derive(Clone, Copy)]
pub enum Preset {
    Fixed(&'static str),
    Fitted(fn(&Fit) -> String),
}

/// What planning needs to know of a parameter.
#[derive(Clone, Copy)]
pub struct Spec {
    pub key: &'static str,
    pub about: &'static str,
    pub values: ValueSet,
    pub preset: Preset,
    /// The value that is left out of the case id. Every parameter that is added to a released
    /// scenario has one, so that the old ids stay.
    pub default: Option<&'static str>,
    pub unit: Option<ParamUnit>,
    /// For the axis of a plot, where the key says too little.
    pub label: Option<&'static str>,
    /// The switches that a lone client needs for each unit of it.
    pub lone_switches: Option<u32>,
    /// A case has the parameter only if its primitive passes this.
    pub concerns: fn(Primitive) -> bool,
    /// An earlier parameter that this one is clamped to.
    pub ceiling: Option<&'static str>,
    /// What each unit of a number may add to a trial's duration.
    pub allowance: Duration,
    /// Whether each unit of it is a worker.
    pub counts_workers: bool,
}

impl Spec {
    pub const fn preset(self, values: &'static str) -> Self {
        Self { preset: Preset::Fixed(values), ..self }
    }

    pub const fn fitted(self, fit: fn(&Fit) -> String) -> Self {
        Self { preset: Preset::Fitted(fit), ..self }
    }

    pub const fn only(self, concerns: fn(Primitive) -> bool) -> Self {
        Self { concerns, ..self }
    }

    pub const fn at_most(self, key: &'static str) -> Self {
        Self { ceiling: Some(key), ..self }
    }

    pub const fn allowing(self, allowance: Duration) -> Self {
        Self { allowance, ..self }
    }

    pub const fn switching(self, lone_switches: u32) -> Self {
        Self { lone_switches: Some(lone_switches), ..self }
    }
}

/// A parameter whose values are of type `T`.
pub struct Param<T> {
    pub spec: Spec,
    read: fn(&Spec, &str) -> Option<T>,
}

fn read_text<T: FromStr>(_: &Spec, text: &str) -> Option<T> {
    text.parse().ok()
}

fn read_time(spec: &Spec, text: &str) -> Option<Duration> {
    Some(spec.unit?.as_time()? * text.parse::<u32>().ok()?)
}

fn is_its_word(spec: &Spec, text: &str) -> bool {
    matches!(spec.values, ValueSet::Numbers { word: Some(word), .. } if word == text)
}

impl<T> Param<T> {
    const fn new(
        key: &'static str,
        about: &'static str,
        values: ValueSet,
        preset: &'static str,
        read: fn(&Spec, &str) -> Option<T>,
    ) -> Self {
        let spec = Spec {
            key,
            about,
            values,
            preset: Preset::Fixed(preset),
            default: None,
            unit: None,
            label: None,
            lone_switches: None,
            concerns: |_| true,
            ceiling: None,
            allowance: Duration::ZERO,
            counts_workers: false,
        };
        Self { spec, read }
    }

    /// Gives nothing for a value that this release does not know.
    pub fn read(&self, text: &str) -> Option<T> {
        (self.read)(&self.spec, text)
    }

    pub const fn allowing(self, allowance: Duration) -> Self {
        Self { spec: self.spec.allowing(allowance), ..self }
    }

    pub const fn only(self, concerns: fn(Primitive) -> bool) -> Self {
        Self { spec: self.spec.only(concerns), ..self }
    }

    /// For a parameter that is new to a released scenario. `default` is how it behaved before.
    pub const fn added(self, default: &'static str) -> Self {
        Self { spec: Spec { default: Some(default), ..self.spec.preset(default) }, ..self }
    }

    pub const fn in_unit(self, unit: ParamUnit) -> Self {
        Self { spec: Spec { unit: Some(unit), ..self.spec }, ..self }
    }

    pub const fn labelled(self, label: &'static str) -> Self {
        Self { spec: Spec { label: Some(label), ..self.spec }, ..self }
    }
}

impl<T: VariantNames + FromStr> Param<T> {
    /// The first choice is the preset.
    pub const fn choice(key: &'static str, about: &'static str) -> Self {
        Self::new(key, about, ValueSet::Words(T::VARIANTS), T::VARIANTS[0], read_text)
    }
}

impl Param<String> {
    pub const fn any(key: &'static str, about: &'static str, preset: &'static str) -> Self {
        Self::new(key, about, ValueSet::Any, preset, read_text)
    }
    pub const fn choice_or_file(
        key: &'static str,
        about: &'static str,
        words: &'static [&'static str],
    ) -> Self {
        Self::new(key, about, ValueSet::WordsOrFile(words), words[0], read_text)
    }
}

impl Param<Duration> {
    /// `most` is in that unit.
    pub const fn time(
        key: &'static str,
        about: &'static str,
        unit: ParamUnit,
        most: usize,
    ) -> Self {
        Self::new(key, about, ValueSet::Numbers { least: 0, most, word: None }, "0", read_time)
            .in_unit(unit)
    }
}

impl Param<Option<Duration>> {
    /// The word stands for no time, and is the preset.
    pub const fn time_or(
        word: &'static str,
        key: &'static str,
        about: &'static str,
        unit: ParamUnit,
        most: usize,
    ) -> Self {
        let read = |spec: &Spec, text: &str| {
            if is_its_word(spec, text) { Some(None) } else { read_time(spec, text).map(Some) }
        };
        Self::new(key, about, ValueSet::Numbers { least: 1, most, word: Some(word) }, word, read)
            .in_unit(unit)
    }
}

impl Param<Option<usize>> {
    /// The word stands for no number, and is the preset.
    pub const fn number_or(
        word: &'static str,
        key: &'static str,
        about: &'static str,
        [least, most]: [usize; 2],
    ) -> Self {
        let read = |spec: &Spec, text: &str| {
            if is_its_word(spec, text) { Some(None) } else { read_text(spec, text).map(Some) }
        };
        Self::new(key, about, ValueSet::Numbers { least, most, word: Some(word) }, word, read)
    }
}

impl Param<usize> {
    pub const fn number(key: &'static str, about: &'static str, most: usize) -> Self {
        Self::new(key, about, ValueSet::Numbers { least: 0, most, word: None }, "0", read_text)
    }

    pub const fn positive(key: &'static str, about: &'static str, most: usize) -> Self {
        Self::new(key, about, ValueSet::Numbers { least: 1, most, word: None }, "1", read_text)
    }

    pub const fn workers(key: &'static str, about: &'static str) -> Self {
        let param = Self::positive(key, about, MAX_WORKERS);
        Self {
            spec: Spec { counts_workers: true, ..param.spec.allowing(Duration::from_millis(20)) },
            ..param
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Path {
    Uncontended,
    Blocking,
}

pub const WORKERS: Param<Workers> = Param::choice("workers", "what a worker is");
pub const PLACEMENT: Param<Placement> = Param::choice(Placement::KEY, "where the workers run");
pub const CHANNEL: Param<Channel> =
    Param::choice("channel", "what carries a wake; user is kqueue's EVFILT_USER")
        .only(Primitive::has_channel);
pub const TRIGGER: Param<Trigger> = Param::choice("trigger", "when a descriptor is reported")
    .only(Primitive::watches_descriptors)
    .added("level");
pub const DRAIN: Param<Drain> =
    Param::choice("drain", "whether a waiter reads its eventfd; no brings an edge trigger with it")
        .only(Primitive::has_instance)
        .added("yes");
pub const INSTANCE: Param<Sharing> =
    Param::choice("instance", "whether the waiters have one epoll or kqueue between them")
        .only(Primitive::has_instance)
        .added("own");
pub const BUCKETS: Param<Option<usize>> = Param::number_or(
    "default",
    "buckets",
    "the size of the private futex hash; 0 is the global hash",
    [0, 1 << 20],
)
.only(Primitive::has_scope)
.added("default");
pub const TIMEOUT: Param<Option<Duration>> = Param::time_or(
    "none",
    "timeout",
    "microseconds after which a wait would give up",
    ParamUnit::Microseconds,
    60_000_000,
)
.added("none");
pub const LOAD: Param<usize> =
    Param::number("load", "busy workers beside the measured ones, for each CPU in use", 16)
        .allowing(Duration::from_secs(10))
        .added("0");
pub const WORK: Param<Duration> = Param::time(
    "work",
    "nanoseconds of CPU time that each request takes",
    ParamUnit::Nanoseconds,
    10_000_000,
)
.allowing(Duration::from_micros(20));
pub const POLICY: Param<Policy> =
    Param::choice("policy", "the scheduling policy of the measured workers").added("other");
pub const WAITERS: Param<usize> = Param::workers("waiters", "workers that wait");
pub const STRIDE: Param<Stride> = Param::choice("stride", "bytes from one semaphore to the next")
    .only(Primitive::lives_in_user_memory);
pub const SETS: Param<Sets> =
    Param::choice("sets", "how SysV semaphores are grouped").only(|p| p == Primitive::SysvSem);
pub const SCOPE: Param<Scope> =
    Param::choice("scope", "which processes may use a futex").only(Primitive::has_scope);
pub const PATH: Param<Path> = Param::choice("path", "whether the waiter has to sleep");
pub const TRANSPORT: Param<Transport> = Param::choice("transport", "Unix sockets or loopback TCP");

pub const PAIRS: Param<usize> = Param::workers("pairs", "pairs at work at once");
pub const CLIENTS: Param<usize> = Param::workers("clients", "clients at work at once");
pub const THREADS: Param<usize> = {
    let param = Param::workers("threads", "workers that share out the clients");
    Param { spec: param.spec.at_most("clients").fitted(|fit| fit.per_cpu(1).to_string()), ..param }
};
pub const IDLE: Param<usize> = Param::number("idle", "sockets that never become readable", 100_000)
    .labelled("idle descriptors")
    .allowing(Duration::from_millis(1))
    .only(Primitive::watches_descriptors);
pub const STATEMENTS: Param<usize> = Param::positive("statements", "statements in one op", 1000)
    .allowing(Duration::from_millis(200));

/// Partners on one CPU, where the primitives differ most.
pub const NEAR: Spec = PLACEMENT.spec.fitted(|fit| fit.near.to_string());
/// Partners on different cores.
pub const APART: Spec = PLACEMENT.spec.fitted(|fit| fit.apart.to_string());
pub const NEAR_AND_APART: Spec = PLACEMENT.spec.fitted(|fit| format!("{},{}", fit.near, fit.apart));
pub const UNPINNED: Spec = PLACEMENT.spec.preset("unpinned");

impl Fit {
    /// Counts of workers from `least` to four times the number of CPUs.
    pub fn sweep(&self, least: usize) -> String {
        let cpus = self.cpus;
        let counts = [least, cpus / 8, cpus / 2, cpus, 2 * cpus, 4 * cpus];
        counts.map(|count| count.clamp(least, MAX_WORKERS).to_string()).join(",")
    }

    /// The same up to the number of CPUs.
    pub fn sweep_to_cpus(&self, least: usize) -> String {
        [0, self.cpus / 8, self.cpus / 2, self.cpus]
            .map(|count| count.clamp(least, MAX_WORKERS).to_string())
            .join(",")
    }

    pub fn can_pin(&self) -> bool {
        self.near != Placement::Unpinned
    }

    pub fn per_cpu(&self, workers: usize) -> usize {
        (workers * self.cpus).min(MAX_WORKERS)
    }
}
