//! Notices CPU time that no account has. Linux adds that of a child to its parent's only if the
//! parent waits for it, and one that ignores SIGCHLD never does.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use platform::counters::TaskClock;
use platform::machine::Fingerprint;
use platform::{NameCall, Result};

use crate::model::metric::{Kind, Metric};
use crate::model::outcome::Measurement;
use crate::trial::Trial;

const REASON: &str = "a process ignored SIGCHLD, and the kernel keeps no account of its children";
/// The two clocks do not start and stop at quite the same points of a process's life.
const MAX_SHARE: f64 = 0.1;
const MAX_TIME: Duration = Duration::from_millis(2);

/// A clock that follows all descendants slows their switches. So only a case's first trial has one,
/// and leaves a file that tells the others what it found.
pub struct Uncounted {
    file: PathBuf,
    clock: Option<TaskClock>,
    pub is_found: bool,
}

impl Uncounted {
    pub fn watch(trial: &Trial<'_>) -> Result<Self> {
        let name = format!("uncounted-{:08x}", Fingerprint::of(trial.case().to_string()).0);
        let file = trial.scratch()?.join(name);
        let known = fs::read(&file).ok();
        let clock = if known.is_none() { TaskClock::of_programs() } else { None };
        Ok(Self { file, clock, is_found: known.is_some_and(|found| found == [1]) })
    }

    /// Call it once the programs have ended.
    pub fn withhold_from(mut self, measured: &mut Measurement) -> Result<()> {
        if let Some(all) = self.clock.as_mut().and_then(TaskClock::read) {
            let counted = platform::usage::Usage::of_children()?.cpu;
            self.is_found |= all.saturating_sub(counted) > MAX_TIME.max(all.mul_f64(MAX_SHARE));
        }
        fs::write(&self.file, [u8::from(self.is_found)]).in_call("write")?;
        if self.is_found {
            let is_a_sum =
                |metric: Metric| metric.kind() == Kind::Cost || metric == Metric::PeakRssBytes;
            measured.withhold(is_a_sum, REASON);
        }
        Ok(())
    }
}
