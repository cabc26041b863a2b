//! What one waitbench knows of itself and its machine. A variant sends this
//! first, so plans are made from data and never from the local machine.

use std::collections::BTreeMap;

use platform::affinity;
use platform::machine::Machine;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::primitive::Primitive;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Build {
    pub version: String,
    pub commit: Option<String>,
    pub compiler: Option<String>,
    pub debug: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub build: Build,
    pub machine: Machine,
    /// The primitives that cannot be used here, each with the reason.
    pub lacks: BTreeMap<String, String>,
    /// Why threads cannot be pinned, if they cannot.
    pub cannot_pin: Option<String>,
}

impl Host {
    pub fn this() -> platform::Result<Self> {
        let build = Build {
            version: env!("CARGO_PKG_VERSION").into(),
            commit: option_env!("WAITBENCH_COMMIT").map(String::from),
            compiler: option_env!("WAITBENCH_COMPILER").map(String::from),
            debug: cfg!(debug_assertions),
        };
        // What a killed run has left may be all that a low limit allows.
        platform::waitset::reclaim();
        let lacks = Primitive::VARIANTS.iter().filter_map(|primitive| match primitive.probe() {
            Err(platform::Error::Unavailable(reason)) => Some((primitive.to_string(), reason)),
            // Any other trouble is for a trial to meet and report.
            _ => None,
        });
        Ok(Self {
            build,
            machine: Machine::this()?,
            lacks: lacks.collect(),
            cannot_pin: affinity::check_pinning().err().map(|error| error.to_string()),
        })
    }

    pub fn has(&self, primitive: Primitive) -> bool {
        !self.lacks.contains_key::<str>(primitive.into())
    }
}
