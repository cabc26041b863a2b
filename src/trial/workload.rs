//! What waitbench needs of somebody else's program, in order to measure it.

use std::path::Path;
use std::time::Duration;

use platform::Result;

use super::Trial;
use crate::model::outcome::Measurement;
use crate::model::preparation::Preparation;

/// `prepare` and `measure` each run in a fresh process. They find what the user has chosen in
/// [`Trial::choice`], and share [`Trial::scratch`] for the whole run. SIGTERM tells them that the run has ended.
pub trait Workload: Sync {
    /// The second part of its case ids. The keys of its facts begin with it too.
    fn name(&self) -> &'static str;

    fn tempo(&self) -> Tempo;

    /// Whether its cases may end in parameters that the user has made up.
    fn takes_any_parameter(&self) -> bool {
        false
    }

    /// Comes once for each case and variant, before any trial. It is [`platform::Error::Unavailable`]
    /// if the machine lacks something. For a guest it runs on the host, and what it leaves in the
    /// scratch directory is carried in.
    fn prepare(&self, trial: &Trial<'_>) -> Result<Preparation>;

    fn measure(&self, trial: &Trial<'_>) -> Result<Measurement>;

    /// Ends and removes what a killed trial has left, apart from the files in `scratch`.
    fn remove(&self, _scratch: &Path) {}
}

/// What planning needs to know of a workload.
#[derive(Clone, Copy)]
pub struct Tempo {
    /// What a trial takes besides its lengths.
    pub start: Duration,
    pub usual: Lengths,
    /// For a budget that has no room for more.
    pub shortest: Lengths,
    /// The usual budget of one case in one variant is this at the least.
    pub time_per_case: Duration,
    /// The usual `--timeout`.
    pub timeout: Duration,
}

/// Those of one trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths {
    pub warm_up: Duration,
    pub timed: Duration,
}
