//! The arguments that choose the PostgreSQL of the scenario `pgbench`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::launch::Target;
use crate::model::request::PostgresChoice;
use crate::scenario::postgres::{Programs, RESERVED_SETTINGS};

pub fn setting(text: &str) -> Result<String, String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in shared_buffers=1GB")?;
    // PostgreSQL takes any case, and a hyphen for an underscore.
    let key = key.trim().to_lowercase().replace('-', "_");
    match RESERVED_SETTINGS.contains(&&*key) {
        true => Err(format!(
            "waitbench sets {key} itself, to keep its clusters private and to follow their logs"
        )),
        false => Ok(format!("{key}={}", value.trim())),
    }
}

/// For a target on this machine. It finds a missing program before anything is measured.
pub fn equip_here(target: &mut Target, programs: Option<&Path>, settings: &[String]) -> Result<()> {
    target.postgres_version = Some(Programs::find(programs)?.version()?);
    equip(target, programs.map(std::path::absolute).transpose()?, settings);
    Ok(())
}

pub fn equip(target: &mut Target, programs: Option<PathBuf>, settings: &[String]) {
    target.extras.postgres = Some(PostgresChoice { programs, settings: settings.into() });
}
