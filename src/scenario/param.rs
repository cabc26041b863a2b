//! Parameters: how a scenario declares one, and those that several share.

use std::marker::PhantomData;
use std::time::Duration;

use platform::socket::Transport;
use platform::workers::Workers;
use platform::{Channel, Scope, Sets, Stride};
use strum::{EnumString, VariantNames};

use crate::plan::{Placement, Site};
use crate::primitive::Primitive;

/// The most clients, pairs or waiters in one case.
pub const MOST_WORKERS: usize = 4096;

#[derive(Clone, Copy)]
pub enum Domain {
    Words(&'static [&'static str]),
    Numbers { least: usize, most: usize },
}

/// The values that a run takes unless told otherwise, written as for `--set`.
#[derive(Clone, Copy)]
pub enum Preset {
    Fixed(&'static str),
    Fitted(fn(&Site<'_>, Primitive) -> String),
}

/// What planning needs to know of a parameter.
#[derive(Clone, Copy)]
pub struct Spec {
    pub key: &'static str,
    pub about: &'static str,
    pub domain: Domain,
    pub preset: Preset,
    /// A case has the parameter only if its primitive passes this.
    pub concerns: fn(Primitive) -> bool,
    /// An earlier parameter that this one is clamped to.
    pub ceiling: Option<&'static str>,
    /// What each unit of a number may add to a trial's duration.
    pub allowance: Duration,
}

impl Spec {
    pub const fn preset(self, values: &'static str) -> Self {
        Self { preset: Preset::Fixed(values), ..self }
    }

    pub const fn fitted(self, fit: fn(&Site<'_>, Primitive) -> String) -> Self {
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
}

/// A parameter whose values are of type `T`.
pub struct Param<T> {
    pub spec: Spec,
    value: PhantomData<T>,
}

impl<T> Param<T> {
    const fn new(
        key: &'static str,
        about: &'static str,
        domain: Domain,
        preset: &'static str,
    ) -> Self {
        let (preset, allowance) = (Preset::Fixed(preset), Duration::ZERO);
        let spec =
            Spec { key, about, domain, preset, concerns: |_| true, ceiling: None, allowance };
        Self { spec, value: PhantomData }
    }

    pub const fn only(self, concerns: fn(Primitive) -> bool) -> Self {
        Self { spec: self.spec.only(concerns), ..self }
    }
}

impl<T: VariantNames> Param<T> {
    /// The first choice is the preset.
    pub const fn choice(key: &'static str, about: &'static str) -> Self {
        Self::new(key, about, Domain::Words(T::VARIANTS), T::VARIANTS[0])
    }
}

impl Param<usize> {
    pub const fn number(key: &'static str, about: &'static str, most: usize) -> Self {
        Self::new(key, about, Domain::Numbers { least: 0, most }, "0")
    }

    pub const fn positive(key: &'static str, about: &'static str, most: usize) -> Self {
        Self::new(key, about, Domain::Numbers { least: 1, most }, "1")
    }

    pub const fn workers(key: &'static str, about: &'static str) -> Self {
        let param = Self::positive(key, about, MOST_WORKERS);
        Self { spec: param.spec.allowing(Duration::from_millis(20)), ..param }
    }

    pub const fn allowing(self, allowance: Duration) -> Self {
        Self { spec: self.spec.allowing(allowance), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Path {
    Uncontended,
    Blocking,
}

pub const WORKERS: Param<Workers> = Param::choice("workers", "what a worker is");
pub const PLACEMENT: Param<Placement> = Param::choice("placement", "where two partners run");
pub const CHANNEL: Param<Channel> =
    Param::choice("channel", "what carries a wake to a multiplexer")
        .only(Primitive::watches_descriptors);
pub const STRIDE: Param<Stride> = Param::choice("stride", "bytes from one semaphore to the next")
    .only(Primitive::lives_in_user_memory);
pub const SETS: Param<Sets> =
    Param::choice("sets", "how SysV semaphores are grouped").only(|p| p == Primitive::SysvSem);
pub const SCOPE: Param<Scope> =
    Param::choice("scope", "which processes may use a futex").only(|p| p == Primitive::Futex);
pub const PATH: Param<Path> = Param::choice("path", "whether the waiter has to sleep");
pub const TRANSPORT: Param<Transport> = Param::choice("transport", "Unix sockets or loopback TCP");

pub const PAIRS: Param<usize> = Param::workers("pairs", "pairs at work at once");
pub const CLIENTS: Param<usize> = Param::workers("clients", "clients at work at once");
pub const IDLE: Param<usize> = Param::number("idle", "sockets that never become readable", 100_000)
    .allowing(Duration::from_millis(1))
    .only(Primitive::watches_descriptors);
pub const STATEMENTS: Param<usize> = Param::positive("statements", "statements in one op", 1000)
    .allowing(Duration::from_millis(200));

/// Partners on one CPU, where the primitives differ most.
pub const NEAR: Spec = PLACEMENT.spec.fitted(|site, _| site.near().to_string());
/// Partners on different cores.
pub const APART: Spec = PLACEMENT.spec.fitted(|site, _| site.apart().to_string());
pub const NEAR_AND_APART: Spec =
    PLACEMENT.spec.fitted(|site, _| format!("{},{}", site.near(), site.apart()));
pub const UNPINNED: Spec = PLACEMENT.spec.preset("unpinned");

/// Counts of workers from `least` to four times the number of CPUs.
pub fn sweep(site: &Site<'_>, least: usize) -> String {
    let cpus = site.cpus.len();
    let counts = [least, cpus / 8, cpus / 2, cpus, 2 * cpus, 4 * cpus];
    counts.map(|count| count.clamp(least, MOST_WORKERS).to_string()).join(",")
}
