//! What a side can be found to do wrong, and what is done to find it. These types are part of the
//! protocol and of the file format.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// A wait ended without a wake.
    NoWake,
    /// A trial hung, with its workers asleep.
    LostWake,
    EarlyTimeout,
    /// A trial hung in another way, or did not come to a result.
    #[default]
    Crash,
    KernelWarning,
    /// A workload's results were wrong.
    #[serde(other)]
    Check,
}

impl FaultKind {
    pub fn ends_the_run(self) -> bool {
        matches!(self, Self::LostWake | Self::Crash)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fault {
    #[serde(default)]
    pub kind: FaultKind,
    /// What may differ between two sides with the same fault comes last, in brackets.
    pub reason: String,
    /// Whether it came before the trial, as a warning during the boot does, and so is of no case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub before_trial: bool,
}

impl Fault {
    pub fn new(kind: FaultKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), before_trial: false }
    }

    /// The reason without its last part in brackets.
    pub fn gist(&self) -> &str {
        self.reason.split(" (").next().unwrap_or_default()
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    #[strum(to_string = "wakes and timeouts")]
    Contract,
    #[strum(to_string = "kernel log")]
    KernelLog,
    #[strum(to_string = "taint")]
    KernelTaint,
    #[strum(to_string = "TPC-B's balances")]
    Balances,
    #[strum(to_string = "notifications")]
    Notifications,
    #[strum(to_string = "--pg-check")]
    Sql,
    #[strum(to_string = "what a later release checks")]
    #[serde(other)]
    Unknown,
}
