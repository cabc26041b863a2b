//! What the user has chosen, besides the case. It is part of the protocol.

use std::path::PathBuf;

use platform::{NameCall, Result};
use serde::{Deserialize, Serialize};

use super::Pattern;
use crate::trial::Trial;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub commands: Vec<Named>,
    /// It runs untimed before each run of a command.
    pub prepare: Option<Named>,
    pub patterns: Vec<Pattern>,
    /// The least change that matters, in percent.
    pub threshold: f64,
    /// What a guest needs besides the files that the commands name.
    pub carried: Vec<PathBuf>,
    /// Those of parameters, which case ids have other words for.
    pub private_values: Vec<String>,
    /// Where they run, if not in the working directory.
    pub directory: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    /// At least one. `{key}` within one stands for that parameter of the case.
    pub words: Vec<String>,
}

impl Choice {
    /// That of this trial, whose directory it enters.
    pub fn enter(trial: &Trial<'_>) -> Result<Self> {
        let choice: Self = trial.choice()?;
        choice.directory.iter().try_for_each(std::env::set_current_dir).in_call("chdir")?;
        Ok(choice)
    }

    pub fn named(&self, name: &str) -> Option<&Named> {
        self.commands.iter().find(|command| command.name == name)
    }
}
