//! The settings that change what a wait costs, without being another kernel or machine.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::machine::Fingerprint;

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
    Preload,
    LibraryPath,
    /// A hash of a guest's kernel.
    Image,
    Emulator,
}

const LOADER_VARIABLES: [&str; 2] = if cfg!(target_os = "macos") {
    ["DYLD_INSERT_LIBRARIES", "DYLD_LIBRARY_PATH"]
} else {
    ["LD_PRELOAD", "LD_LIBRARY_PATH"]
};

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

/// The name of each library that is preloaded, with a hash of its contents.
pub(crate) fn preloaded() -> String {
    let list = std::env::var(LOADER_VARIABLES[0]).unwrap_or_default();
    let mut libraries = Vec::new();
    for path in list.split([':', ' ']).filter(|path| !path.is_empty()) {
        let name = path.rsplit('/').next().unwrap_or(path);
        match std::fs::read(path) {
            Ok(contents) => libraries.push(format!("{name} {:08x}", Fingerprint::of(contents).0)),
            Err(_) => libraries.push(name.into()),
        }
    }
    if libraries.is_empty() { NONE.into() } else { libraries.join(", ") }
}

/// Only a hash, since the directories may name someone.
pub(crate) fn library_path() -> String {
    match std::env::var_os(LOADER_VARIABLES[1]).filter(|path| !path.is_empty()) {
        Some(path) => format!("hash {:04x}", Fingerprint::of(path.as_encoded_bytes()).short()),
        None => NONE.into(),
    }
}
