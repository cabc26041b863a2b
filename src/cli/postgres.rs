//! The arguments that choose the PostgreSQL of the scenario `pgbench`.

use std::path::Path;

use anyhow::Result;

use crate::launch::Target;
use crate::trial::Workload;
use crate::workload::pgbench::{Choice, Pgbench, RESERVED_SETTINGS};

pub fn setting(text: &str) -> Result<String, String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in shared_buffers=1GB")?;
    // PostgreSQL takes any case, and a hyphen for an underscore.
    let key = key.trim().to_lowercase().replace('-', "_");
    if RESERVED_SETTINGS.contains(&&*key) {
        Err(format!(
            "waitbench sets {key} itself, to keep its clusters private and to follow their logs"
        ))
    } else {
        Ok(format!("{key}={}", value.trim()))
    }
}

pub fn equip(target: &mut Target, programs: Option<&Path>, settings: &[String]) -> Result<()> {
    let mut choice = Choice { programs: None, settings: settings.into() };
    if let Some(programs) = programs {
        choice.programs = Some(std::path::absolute(programs)?);
    }
    Ok(target.extras.choose(Pgbench.name(), &choice)?)
}
