//! What does the real workload say?
//!
//! One op is a transaction of pgbench, against a server of its own that has run for a while.

mod checks;
mod choice;
mod client;
mod cluster;
mod leftovers;
mod log;
mod own_time;
mod params;
mod programs;
mod record;
mod script;
mod server;
mod servers;
mod session;
mod settings;
mod tally;
mod template;
mod trial;
mod turns;
mod wal;
mod window;

use std::path::Path;
use std::time::Duration;

pub use choice::Choice;
use platform::Result;
pub use server::RESERVED_SETTINGS;

use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::preparation::Preparation;
use crate::trial::{Lengths, Scenario, Subject, Tempo, Trial, Workload};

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

    /// A cost that grows with time, such as that of bloat, is in the usual window about what it is
    /// over the first ten seconds.
    fn tempo(&self) -> Tempo {
        Tempo {
            start: Duration::from_millis(100),
            usual: Lengths { warm_up: Duration::from_millis(1500), timed: Duration::from_secs(2) },
            shortest: params::SHORTEST,
            time_per_case: Duration::from_secs(15),
            timeout: Duration::from_secs(10),
        }
    }

    fn prepare(&self, trial: &Trial<'_>) -> Result<Preparation> {
        record::prepare(trial)
    }

    fn measure(&self, trial: &Trial<'_>) -> Result<Measurement> {
        trial::run(trial)
    }

    fn remove(&self, scratch: &Path) {
        leftovers::end_servers(scratch);
    }
}
