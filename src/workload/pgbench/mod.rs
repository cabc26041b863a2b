//! What does the real workload say?
//!
//! One op is a transaction of pgbench, against a fresh server in a private cluster.

mod choice;
mod client;
mod cluster;
mod leftovers;
mod params;
mod programs;
mod script;
mod server;
mod trial;

use std::path::Path;
use std::time::Duration;

pub use choice::Choice;
use platform::Result;
pub use server::RESERVED_SETTINGS;

use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::preparation::Preparation;
use crate::trial::{Scenario, Subject, Tempo, Trial, Workload};

pub const SCENARIO: Scenario = Scenario {
    name: "pgbench",
    op: "a transaction of real pgbench",
    headline: Metric::OpsPerS,
    params: params::ALL,
    subject: Subject::Workload(&Pgbench),
};

pub struct Pgbench;

impl Workload for Pgbench {
    fn name(&self) -> &'static str {
        "postgres"
    }

    fn tempo(&self) -> Tempo {
        Tempo {
            start: Duration::from_millis(100),
            trial_time: Duration::from_millis(100),
            time_per_case: Duration::from_secs(15),
        }
    }

    fn prepare(&self, trial: &Trial<'_>) -> Result<Preparation> {
        let choice: Choice = trial.choice()?;
        let mut preparation = Preparation::default();
        preparation
            .facts
            .set("postgres", programs::Programs::find(choice.programs.as_deref())?.version()?);
        preparation.facts.set_list("postgres_settings", choice.settings);
        Ok(preparation)
    }

    fn measure(&self, trial: &Trial<'_>) -> Result<Measurement> {
        trial::run(trial)
    }

    fn remove(&self, scratch: &Path) {
        leftovers::end_servers(scratch);
    }
}
