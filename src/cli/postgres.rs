//! The arguments that concern the servers of the scenario `pgbench`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::knobs::KnobValues;
use super::selection::read_text;
use super::side::Side;
use crate::launch::Target;
use crate::record::Scrubber;
use crate::trial::Workload;
use crate::workload::pgbench::{Choice, Pgbench, RESERVED_SETTINGS};

const LONGEST_SQL: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Servers {
    /// For pgbench: a setting of every server
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pg_setting: Vec<String>,
    /// For pgbench: a setting of the servers, each of whose values is a variant
    #[arg(long, value_name = "KEY=V1,V2", value_parser = |text: &str| KnobValues::parse(&setting(text)?).map_err(String::from))]
    pub pg_knob: Vec<KnobValues>,
    /// For pgbench: SQL that psql runs once, after pgbench has made its tables
    #[arg(long, value_name = "FILE")]
    pg_setup: Option<PathBuf>,
    /// For pgbench: SQL that runs after each trial. Each statement must give a single true
    #[arg(long, value_name = "FILE")]
    pg_check: Option<PathBuf>,
}

fn setting(text: &str) -> Result<String, String> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in shared_buffers=1GB")?;
    // PostgreSQL takes any case, and a hyphen for an underscore.
    let key = key.trim().to_lowercase().replace('-', "_");
    if RESERVED_SETTINGS.contains(&&*key) {
        return Err(format!(
            "waitbench sets {key} itself, to keep its clusters private and to follow their logs"
        ));
    }
    Ok(format!("{key}={}", value.trim()))
}

fn read_sql(flag: &str, path: Option<&Path>) -> Result<Option<String>> {
    let Some(path) = path else { return Ok(None) };
    Ok(Some(read_text(path, LONGEST_SQL).with_context(|| format!("{flag} {}", path.display()))?))
}

impl Servers {
    pub fn is_empty(&self) -> bool {
        self.pg_setting.is_empty()
            && self.pg_knob.is_empty()
            && self.pg_setup.is_none()
            && self.pg_check.is_none()
    }

    /// What all variants share.
    pub fn choice(&self) -> Result<Choice> {
        let keys = self.pg_setting.iter().filter_map(|setting| setting.split('=').next());
        if let Some(key) = keys.chain(self.pg_knob.iter().map(KnobValues::path)).duplicates().next()
        {
            bail!(
                "the setting {key} is given twice\n  try: --pg-knob {key}=V1,V2, which compares the values"
            );
        }
        Ok(Choice {
            programs: None,
            varied: self.pg_knob.iter().map(|values| values.path().into()).collect(),
            settings: self.pg_setting.clone(),
            setup: read_sql("--pg-setup", self.pg_setup.as_deref())?,
            check: read_sql("--pg-check", self.pg_check.as_deref())?,
        })
    }

    /// Values that are spelt differently may be the same to the server, as `4MB` and `4096kB` are.
    pub fn refuse_alike(&self, targets: &[Target]) -> Result<()> {
        let settings = targets
            .iter()
            .map(|target| target.facts().get("postgres_settings").join("\n"))
            .collect_vec();
        let wanted: usize = self.pg_knob.iter().map(KnobValues::values).product();
        ensure!(
            settings.contains(&String::new()) || settings.iter().unique().count() >= wanted,
            "two values of a --pg-knob are the same to the server\n  try: values that differ in what SHOW gives"
        );
        Ok(())
    }

    /// Each flag with its values, fit to be posted.
    pub fn public_flags(&self, scrubber: &Scrubber) -> [(&'static str, Vec<String>); 4] {
        let file = |path: &Option<PathBuf>| {
            path.iter().map(|path| scrubber.path(&path.to_string_lossy())).collect()
        };
        [
            (
                "--pg-setting",
                self.pg_setting.iter().map(|setting| scrubber.setting(setting)).collect(),
            ),
            ("--pg-knob", self.pg_knob.iter().map(|values| values.public_word(scrubber)).collect()),
            ("--pg-setup", file(&self.pg_setup)),
            ("--pg-check", file(&self.pg_check)),
        ]
    }
}

pub fn equip(target: &mut Target, mut choice: Choice, side: &Side) -> Result<()> {
    choice.programs = side.postgres.as_ref().map(std::path::absolute).transpose()?;
    choice.settings.extend(side.settings.iter().map(|one| format!("{}={}", one.path, one.value)));
    Ok(target.extras.choose(Pgbench.name(), &choice)?)
}
