//! What a workload tells of itself before its first trial.

use std::collections::BTreeMap;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::metric::Declaration;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preparation {
    pub facts: Facts,
    /// What puts all the figures in doubt, each with its remedy.
    pub alerts: Vec<String>,
    pub description: Description,
    /// That of the case, if it is not the scenario's.
    pub headline: Option<String>,
    /// Those that are not built in.
    pub metrics: Vec<Declaration>,
    /// The files and directories that a guest needs, apart from their libraries.
    pub files: Vec<PathBuf>,
    /// Whether the sides can take short turns, or why not. A workload that never does has none.
    pub turns: Option<Result<(), String>>,
    /// Its scratch directory, if later sides may take something from there.
    pub scratch: Option<PathBuf>,
}

/// What a reader needs in order to do the same without waitbench.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    pub sentences: Vec<String>,
    pub quotes: Vec<Quote>,
    /// Each as its words.
    pub commands: Vec<Vec<String>>,
}

/// A short file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Quote {
    pub name: String,
    pub lines: Vec<String>,
    /// Any other is the user's, and is recorded only with `--hide-nothing`.
    #[serde(default)]
    pub is_built_in: bool,
}

impl Description {
    /// Says each thing once.
    pub fn of_all<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        use itertools::Itertools;
        Self {
            sentences: parts.clone().flat_map(|part| &part.sentences).unique().cloned().collect(),
            quotes: parts.clone().flat_map(|part| &part.quotes).unique().cloned().collect(),
            commands: parts.flat_map(|part| &part.commands).unique().cloned().collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Versions, settings and the like. A key is the workload's name, alone or with `_` and more. Its
/// value is a text or a list of them. One that ends in `_build` should be the same on both sides.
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

    /// Lists under one key are joined.
    pub fn extend(&mut self, more: &Self) {
        for (key, value) in &more.0 {
            match (self.0.get_mut(key), value) {
                (Some(Value::Array(own)), Value::Array(items)) => {
                    for item in items {
                        if !own.contains(item) {
                            own.push(item.clone());
                        }
                    }
                }
                _ => _ = self.0.insert(key.clone(), value.clone()),
            }
        }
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

    pub fn edit(&mut self, change: impl Fn(&str, &str) -> String) {
        for (key, value) in &mut self.0 {
            let items = match value {
                Value::Array(items) => items,
                one => std::slice::from_mut(one),
            };
            for item in items {
                if let Value::String(text) = item {
                    *text = change(key, text);
                }
            }
        }
    }
}
