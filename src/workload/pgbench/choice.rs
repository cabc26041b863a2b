//! What the user has chosen, besides the case. It is part of the protocol.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    /// The directory of the programs, if not the installed ones.
    pub programs: Option<PathBuf>,
    /// Each as `key=value`.
    pub settings: Vec<String>,
    /// The keys of those that make the sides.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub varied: Vec<String>,
    /// SQL that runs once, after the tables have been made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// SQL that runs after each trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
}
