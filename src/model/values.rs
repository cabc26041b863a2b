//! The values of one trial, by metric.

use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::metric::{Kind, Metric};

/// The values of one trial, in the order of the table.
#[derive(Clone, Default)]
pub struct Metrics(Vec<(Metric, f64)>);

impl Metrics {
    /// Further ones that are not built in are passed over.
    pub const MOST: usize = 256;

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

    /// A name that is not built in gets its meaning from `declared`, or else is dropped.
    pub fn resolve(&mut self, declared: &[Metric]) {
        let unresolved = self.0.partition_point(|(metric, _)| metric.kind() != Kind::Declared);
        for (unknown, value) in self.0.split_off(unresolved) {
            if let Some(&metric) = declared.iter().find(|own| own.name() == unknown.name()) {
                self.set(metric, value);
            }
        }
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
        while let Some((name, value)) = map.next_entry::<String, f64>()? {
            let is_built_in = Metric::built_in(&name).is_some();
            let is_possible = (0.0..1e18).contains(&value);
            if is_built_in && !is_possible {
                return Err(A::Error::custom(format!("{name} cannot be {value:e}")));
            }
            if is_possible && (is_built_in || self.0.len() < Self::MOST) {
                self.set(Metric::named(&name), value);
            }
        }
        self.0.shrink_to_fit();
        Ok(self)
    }
}
