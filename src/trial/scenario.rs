//! What a scenario declares.

use platform::Result;

use super::{Trial, Workload};
use crate::model::case::CaseId;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::Spec;
use crate::model::primitive::Primitive;

#[derive(Clone, Copy)]
pub struct Scenario {
    pub name: &'static str,
    /// What one op is.
    pub op: &'static str,
    /// The metric that answers the scenario's question.
    pub headline: Metric,
    /// In the order of the case id, which must never change. New ones come last.
    pub params: &'static [Spec],
    pub subject: Subject,
}

/// What is measured. The second part of a case id names it.
#[derive(Clone, Copy)]
pub enum Subject {
    Primitives {
        takes: fn(Primitive) -> bool,
        /// Those that a run tries if it names neither scenarios nor primitives.
        usual: &'static [Primitive],
        run: fn(&Trial<'_>) -> Result<Measurement>,
    },
    Workload(&'static dyn Workload),
}

impl Scenario {
    pub fn workload(&self) -> Option<&'static dyn Workload> {
        match self.subject {
            Subject::Workload(workload) => Some(workload),
            Subject::Primitives { .. } => None,
        }
    }

    pub fn takes(&self, primitive: Primitive) -> bool {
        matches!(self.subject, Subject::Primitives { takes, .. } if takes(primitive))
    }

    pub fn run(&self, trial: &Trial<'_>) -> Result<Measurement> {
        match self.subject {
            Subject::Primitives { run, .. } => run(trial),
            Subject::Workload(workload) => workload.measure(trial),
        }
    }

    /// A workload has no primitive, and all the parameters.
    pub fn params_of(&self, primitive: Option<Primitive>) -> impl Iterator<Item = &'static Spec> {
        self.params.iter().filter(move |spec| primitive.is_none_or(spec.concerns))
    }

    /// A case with a parameter that this release would ignore must not run.
    pub fn has(&self, case: &CaseId) -> bool {
        let primitive = case.primitive().parse().ok();
        let has_subject = match self.workload() {
            Some(workload) => workload.name() == case.primitive(),
            None => primitive.is_some_and(|primitive| self.takes(primitive)),
        };
        let is_spelt = |spec: &&Spec| spec.default.is_none() || case.get(spec.key).is_some();
        let expected = self.params_of(primitive).filter(is_spelt).map(|spec| spec.key);
        let is_open = self.workload().is_some_and(Workload::takes_any_parameter);
        let known = if is_open { self.params.len() } else { usize::MAX };
        has_subject && case.params().take(known).map(|(key, _)| key).eq(expected)
    }
}
