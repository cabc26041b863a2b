//! What waitbench needs of somebody else's program, in order to measure it.

use std::path::Path;
use std::time::Duration;

use platform::Result;

use super::Trial;
use crate::model::outcome::Measurement;
use crate::model::preparation::Preparation;

/// `prepare` and `measure` each run in a fresh process, on the machine that is measured. They find
/// what the user has chosen in [`Trial::choice`], and share [`Trial::scratch`] for the whole run.
pub trait Workload: Sync {
    /// The second part of its case ids. The keys of its facts begin with it too.
    fn name(&self) -> &'static str;

    fn tempo(&self) -> Tempo;

    /// Comes once for each case and variant, before any trial. It is [`platform::Error::Unavailable`]
    /// if the machine lacks something.
    fn prepare(&self, trial: &Trial<'_>) -> Result<Preparation>;

    fn measure(&self, trial: &Trial<'_>) -> Result<Measurement>;

    /// Ends and removes what a killed trial has left, apart from the files in `scratch`.
    fn remove(&self, _scratch: &Path) {}
}

/// What planning needs to know of a workload.
#[derive(Clone, Copy)]
pub struct Tempo {
    /// What a trial takes besides its timed part.
    pub start: Duration,
    pub trial_time: Duration,
    /// The usual budget of one case in one variant.
    pub time_per_case: Duration,
}
