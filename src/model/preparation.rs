//! What a workload tells of itself before its first trial.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preparation {
    pub facts: Facts,
}

/// Versions, settings and the like. A key is the workload's name, alone or with `_` and more. Its
/// value is a text or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facts(BTreeMap<String, Value>);

impl Facts {
    pub fn set(&mut self, key: &str, text: String) {
        self.0.insert(key.into(), text.into());
    }

    /// An empty list is left out.
    pub fn set_list(&mut self, key: &str, texts: Vec<String>) {
        if !texts.is_empty() {
            self.0.insert(key.into(), texts.into());
        }
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn get(&self, key: &str) -> Vec<&str> {
        match self.0.get(key) {
            Some(Value::String(text)) => vec![text],
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        }
    }

    pub fn edit(&mut self, change: impl Fn(&str) -> String) {
        for value in self.0.values_mut() {
            let items = match value {
                Value::Array(items) => items,
                one => std::slice::from_mut(one),
            };
            for item in items {
                if let Value::String(text) = item {
                    *text = change(text);
                }
            }
        }
    }
}
