//! Busy workers beside the measured ones. They are the trial's own, and so no foreign load.

use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use platform::cpu::CpuSet;
use platform::shared::Shared;
use platform::{Result, affinity, clock};

#[derive(Default)]
struct State {
    /// The measured workers that are still at it.
    remaining: AtomicUsize,
    /// When the timed part began and ended, or 0.
    edges: [AtomicU64; 2],
    /// What the busy workers got in between.
    cpu_ns: AtomicU64,
}

platform::plain!(State { remaining, edges, cpu_ns });

pub(super) struct Load {
    /// The CPUs of each busy worker.
    seats: Vec<CpuSet>,
    cpus: usize,
    state: Shared<State>,
}

impl Load {
    pub fn new(per_cpu: usize, cpus: &CpuSet, is_pinned: bool, measured: usize) -> Result<Self> {
        let seat = |cpu| if is_pinned { CpuSet::from_iter([cpu]) } else { cpus.clone() };
        let seats = (0..per_cpu).flat_map(|_| cpus.iter().map(seat)).collect();
        let state = Shared::<State>::new(1)?;
        state[0].remaining.store(measured, Relaxed);
        Ok(Self { seats, cpus: cpus.len(), state })
    }

    pub fn workers(&self) -> usize {
        self.seats.len()
    }

    /// A worker that is not running at an edge uses nothing until it sees that.
    pub fn keep_busy(&self, index: usize) -> Result<()> {
        affinity::confine(&self.seats[index])?;
        platform::trace::name_as_load();
        let state = &self.state[0];
        self.spin_until(|| state.edges[0].load(Relaxed) != 0);
        let before = clock::thread_cpu_time()?;
        self.spin_until(|| state.edges[1].load(Relaxed) != 0);
        state.cpu_ns.fetch_add((clock::thread_cpu_time()? - before).as_nanos() as u64, Relaxed);
        self.spin_until(|| false);
        Ok(())
    }

    /// Without a pause instruction, which a hypervisor would take for a lock and act on.
    fn spin_until(&self, has_happened: impl Fn() -> bool) {
        while !has_happened() && black_box(self.state[0].remaining.load(Relaxed)) > 0 {}
    }

    /// Edge 0 is the start of the timed part, and 1 its end.
    pub fn mark(&self, edge: usize) {
        if self.workers() > 0 {
            self.state[0].edges[edge].store(clock::now().0, Relaxed);
        }
    }

    pub fn one_has_finished(&self) {
        self.state[0].remaining.fetch_sub(1, Relaxed);
    }

    /// The busy workers' share of their CPUs, if there are any.
    pub fn progress(&self) -> Option<f64> {
        let [began, ended] = self.state[0].edges.each_ref().map(|edge| edge.load(Relaxed));
        let available = ended.checked_sub(began).filter(|&time| time > 0)? * self.cpus as u64;
        Some((self.state[0].cpu_ns.load(Relaxed) as f64 / available as f64).min(1.0))
    }
}
