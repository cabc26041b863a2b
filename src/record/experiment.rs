//! A scenario as the file describes it, so that a report needs the file alone.

use serde::{Deserialize, Serialize};

use crate::model::case::CaseId;
use crate::model::metric::{Declaration, Kind, Metric};
use crate::model::param::{ParamUnit, Spec};
use crate::model::preparation::Description;
use crate::model::primitive::Primitive;

/// Stands for the default of a parameter that the file says nothing about.
const UNNAMED_DEFAULT: &str = "default";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Experiment {
    pub name: String,
    pub op: String,
    pub headline: String,
    /// In the order in which they were asked for.
    pub cases: Vec<CaseId>,
    /// The first release wrote none.
    #[serde(default)]
    pub params: Vec<ParamRecord>,
    /// Those that are not built in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Declaration>,
    /// Of a workload.
    #[serde(default, skip_serializing_if = "Description::is_empty")]
    pub description: Description,
}

/// The fields are those of [`Spec`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ParamRecord {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<ParamUnit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_most: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lone_switches: Option<u32>,
    /// Those that have the parameter, if not all do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primitives: Option<Vec<String>>,
}

impl From<&Spec> for ParamRecord {
    fn from(spec: &Spec) -> Self {
        let concerned =
            Primitive::WAIT_SETS.iter().filter(|&&primitive| (spec.concerns)(primitive));
        let concerned: Vec<String> = concerned.map(ToString::to_string).collect();
        Self {
            key: spec.key.into(),
            default: spec.default.map(String::from),
            unit: spec.unit,
            label: spec.label.map(String::from),
            at_most: spec.ceiling.map(String::from),
            lone_switches: spec.lone_switches,
            primitives: (concerned.len() < Primitive::WAIT_SETS.len()).then_some(concerned),
        }
    }
}

impl Experiment {
    pub fn headline(&self) -> Metric {
        match self.metrics.iter().find(|declared| declared.name == self.headline) {
            Some(declared) => declared.metric(),
            None => Metric::named(&self.headline),
        }
    }

    /// Those that its trials may have besides the built-in ones. A headline is among them even if
    /// nothing declares it.
    pub fn declared_metrics(&self) -> Vec<Metric> {
        let mut metrics = vec![self.headline()];
        for declared in self.metrics.iter().filter(|declared| declared.name != self.headline) {
            metrics.push(declared.metric());
        }
        metrics.retain(|metric| metric.kind() == Kind::Declared);
        metrics
    }

    /// All that its trials may have, in the order of the columns.
    pub fn all_metrics(&self) -> Vec<Metric> {
        [&self.declared_metrics(), Metric::BUILT_IN].concat()
    }

    /// Whether each op is a program's whole life, so that a longer trial would show nothing more of it.
    pub fn has_whole_ops(&self) -> bool {
        self.name == "command"
    }

    pub fn param(&self, key: &str) -> Option<&ParamRecord> {
        self.params.iter().find(|param| param.key == key)
    }

    /// The key that this one is clamped to.
    pub fn ceiling(&self, key: &str) -> Option<&str> {
        self.param(key)?.at_most.as_deref()
    }

    pub fn concerns(&self, key: &str, primitive: &str) -> bool {
        let only = self.param(key).and_then(|param| param.primitives.as_ref());
        only.is_none_or(|only| only.iter().any(|name| name == primitive))
    }

    /// A key that the id lacks is at its default, unless the primitive has no such parameter.
    pub fn value<'a>(&'a self, case: &'a CaseId, axis: &str) -> Option<&'a str> {
        let default = || self.param(axis).and_then(|param| param.default.as_deref());
        case.get(axis).or_else(|| {
            self.concerns(axis, case.primitive()).then(|| default().unwrap_or(UNNAMED_DEFAULT))
        })
    }

    pub fn number(&self, case: &CaseId, axis: &str) -> Option<u32> {
        self.value(case, axis)?.parse().ok()
    }

    /// The switches that one op of a lone client needs, where the scenario knows.
    pub fn lone_switches(&self, case: &CaseId) -> Option<u64> {
        self.params.iter().find_map(|param| {
            Some(u64::from(param.lone_switches?) * u64::from(self.number(case, &param.key)?))
        })
    }
}
