//! What a scenario declares.

use platform::Result;

use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::Spec;
use crate::model::primitive::Primitive;
use crate::trial::Trial;

pub struct Scenario {
    pub name: &'static str,
    /// What one op is.
    pub op: &'static str,
    /// The metric that answers the scenario's question.
    pub headline: Metric,
    pub takes: fn(Primitive) -> bool,
    /// Those that a run tries if it names neither scenarios nor primitives.
    pub usual: &'static [Primitive],
    /// In the order of the case id, which must never change. New ones come last.
    pub params: &'static [Spec],
    pub run: fn(&Trial<'_>) -> Result<Measurement>,
}

impl Scenario {
    pub fn needs_postgres(&self) -> bool {
        (self.takes)(Primitive::Postgres)
    }

    pub fn params_of(&self, primitive: Primitive) -> impl Iterator<Item = &'static Spec> {
        self.params.iter().filter(move |spec| (spec.concerns)(primitive))
    }

    /// A case with a parameter that this release would ignore must not run.
    pub(super) fn has(&self, primitive: Primitive, case: &CaseId) -> bool {
        let is_spelt = |spec: &&Spec| spec.default.is_none() || case.get(spec.key).is_some();
        let expected = self.params_of(primitive).filter(is_spelt).map(|spec| spec.key);
        (self.takes)(primitive) && case.params().map(|(key, _)| key).eq(expected)
    }
}

/// Calls `$run::<W>($trial)` with the case's [`platform::WaitSet`] as `W`.
macro_rules! with_wait_set {
    ($run:ident, $trial:expr) => {
        match ($trial.primitive, $trial.layout()?.channel) {
            (Primitive::Kqueue, platform::Channel::User) => $run::<platform::waitset::KqueueUser>($trial),
            (primitive, _) => {
                use $crate::model::primitive::dispatch;
                dispatch!(primitive, W => $run::<W>($trial))
            }
        }
    };
}
pub(super) use with_wait_set;
