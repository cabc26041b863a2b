//! What a trial leaves behind in a guest's kernel. Nothing else runs there.

use std::thread::sleep;
use std::time::Duration;

use platform::memory::unreclaimable_slab;

use crate::model::metric::Metric;
use crate::model::outcome::Measurement;

/// The kernel frees many objects only after a grace period. Where the slab has grown by more than a few
/// pages, it gets that time for as long as it shrinks.
const FEW_PAGES: u64 = 16 << 10;
const GRACE_PERIODS: Duration = Duration::from_millis(100);

/// The size before a trial.
pub struct Slab(Option<u64>);

impl Slab {
    pub fn now() -> Self {
        Self(unreclaimable_slab())
    }

    fn growth(&self) -> Option<u64> {
        Some(unreclaimable_slab()?.saturating_sub(self.0?))
    }

    fn lasting_growth(&self) -> Option<u64> {
        let mut last = u64::MAX;
        let mut growth = self.growth()?;
        while growth > FEW_PAGES && growth < last {
            // What waits for `kfree_rcu` would stay for seconds, unless memory is asked for.
            let _ = std::fs::write("/proc/sys/vm/drop_caches", "2");
            sleep(GRACE_PERIODS);
            last = growth;
            growth = self.growth()?;
        }
        Some(growth)
    }

    pub fn add_growth_to(&self, measured: &mut Measurement) {
        let metric = Metric::SlabGrowthBytesPerOp;
        match self.lasting_growth() {
            Some(bytes) => {
                measured.set(metric, bytes as f64 / (measured.ops + measured.warm_up_ops) as f64)
            }
            None => measured.set_absent(metric, "this kernel has no /proc/meminfo"),
        }
    }
}
