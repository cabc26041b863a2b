//! The settings that change what a wait costs, without being another kernel or machine.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    Policy,
    Nice,
    Speculation,
    SchedExt,
    Preemption,
    IdleGovernor,
    DisabledIdleStates,
    Boost,
    TimerSlack,
    TimerCoalescing,
    KernelConfig,
    KernelDebugging,
}

/// The value of a setting of which there is none, or that is not in use.
pub const NONE: &str = "none";

/// One that is missing is unknown. Those of a later release are kept, by their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn get(&self, setting: Setting) -> Option<&str> {
        self.0.get::<str>(setting.into()).map(String::as_str)
    }

    pub fn set(&mut self, setting: Setting, value: Option<String>) {
        self.0.extend(value.map(|value| (<&str>::from(setting).into(), value)));
    }

    /// Whether nothing that both know is different.
    pub fn agree(&self, other: &Self) -> bool {
        self.0.iter().all(|(name, value)| other.0.get(name).is_none_or(|others| others == value))
    }

    /// Adds what the other knows.
    pub fn learn(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// The options that make this a debug kernel, if it is one.
    pub fn debugging(&self) -> Option<&str> {
        self.get(Setting::KernelDebugging).filter(|&options| options != NONE)
    }
}

/// The words, or [`NONE`].
#[cfg(not(target_os = "macos"))]
pub(crate) fn list(words: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Some(itertools::join(words, " ")).filter(|text| !text.is_empty()).unwrap_or(NONE.into())
}

pub(crate) fn nice() -> Option<String> {
    nix::errno::Errno::clear();
    // SAFETY: it takes no pointer. Id 0 is the caller.
    let nice = unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    (nix::errno::Errno::last_raw() == 0).then(|| nice.to_string())
}
