//! The experiments, one to a file. `param`, `rally`, `wire` and `lwlock` are
//! parts that they are built from.

mod cacheline;
mod clients;
mod herd;
mod idle;
mod latch;
mod lock;
mod lwlock;
pub mod param;
mod pingpong;
mod pipeline;
mod rally;
mod setup;
mod uncontended;
mod wakeup;
mod wire;

use std::time::Duration;

use platform::{Error, Result};

use crate::case::CaseId;
use crate::metric::Metric;
use crate::primitive::Primitive;
use crate::trial::{Measurement, Trial};

pub const ALL: [&Scenario; 11] = [
    &setup::SCENARIO,
    &uncontended::SCENARIO,
    &pingpong::SCENARIO,
    &wakeup::SCENARIO,
    &cacheline::SCENARIO,
    &idle::SCENARIO,
    &latch::SCENARIO,
    &clients::SCENARIO,
    &pipeline::SCENARIO,
    &lock::SCENARIO,
    &herd::SCENARIO,
];

pub struct Scenario {
    pub name: &'static str,
    /// What one op is.
    pub op: &'static str,
    /// The metric that answers the scenario's question.
    pub headline: Metric,
    pub takes: fn(Primitive) -> bool,
    /// In the order of the case id, which must never change.
    pub params: &'static [param::Spec],
    pub run: fn(&Trial<'_>) -> Result<Measurement>,
}

impl Scenario {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.into_iter().find(|scenario| scenario.name == name)
    }

    pub fn params_of(&self, primitive: Primitive) -> impl Iterator<Item = &'static param::Spec> {
        self.params.iter().filter(move |spec| (spec.concerns)(primitive))
    }

    /// Finds what runs a case, which another release may have planned. One
    /// with a parameter that this release would ignore must not run.
    pub fn of(case: &CaseId) -> Result<(&'static Self, Primitive)> {
        let known = Self::named(case.scenario()).zip(case.primitive().parse().ok());
        let fits = |&(scenario, primitive): &(&Self, Primitive)| {
            let keys = case.params().map(|(key, _)| key);
            (scenario.takes)(primitive)
                && keys.eq(scenario.params_of(primitive).map(|spec| spec.key))
        };
        known.filter(fits).ok_or_else(unknown_case)
    }
}

pub fn unknown_case() -> Error {
    Error::Unavailable(format!("waitbench {} has no such case", env!("CARGO_PKG_VERSION")))
}

/// The key that this one is clamped to in the case's scenario.
pub fn ceiling_of(case: &CaseId, key: &str) -> Option<&'static str> {
    Scenario::named(case.scenario())?.params.iter().find(|spec| spec.key == key)?.ceiling
}

/// How much longer than a small case this one may take before it counts as stuck.
pub fn allowance(case: &CaseId) -> Duration {
    let params = Scenario::named(case.scenario()).map_or(&[][..], |scenario| scenario.params);
    params.iter().filter_map(|spec| Some(spec.allowance * case.number(spec.key)?)).sum()
}
