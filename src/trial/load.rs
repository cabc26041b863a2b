//! Busy workers beside the measured ones. They are the trial's own, and so no foreign load.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use platform::cpu::CpuSet;
use platform::shared::Shared;
use platform::{Result, affinity};

pub(super) struct Load {
    /// The CPUs of each busy worker.
    seats: Vec<CpuSet>,
    /// The measured workers that are still at it.
    remaining: Shared<AtomicUsize>,
}

impl Load {
    pub fn new(per_cpu: usize, cpus: &CpuSet, is_pinned: bool, measured: usize) -> Result<Self> {
        let seat = |cpu| if is_pinned { CpuSet::from_iter([cpu]) } else { cpus.clone() };
        let seats = (0..per_cpu).flat_map(|_| cpus.iter().map(seat)).collect();
        let remaining = Shared::<AtomicUsize>::new(1)?;
        remaining[0].store(measured, Relaxed);
        Ok(Self { seats, remaining })
    }

    pub fn workers(&self) -> usize {
        self.seats.len()
    }

    pub fn keep_busy(&self, index: usize) -> Result<()> {
        affinity::confine(&self.seats[index])?;
        platform::trace::name_as_load();
        // Without a pause instruction, which a hypervisor would take for a lock and act on.
        while std::hint::black_box(self.remaining[0].load(Relaxed)) > 0 {}
        Ok(())
    }

    pub fn one_has_finished(&self) {
        self.remaining[0].fetch_sub(1, Relaxed);
    }
}
