//! The atomics of the code that `tests/loom.rs` checks, where loom's take their place.

pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering, fence};

/// Guards a few instructions, between threads or processes.
#[derive(Default)]
pub struct SpinLock {
    is_held: AtomicBool,
}

crate::plain!(SpinLock { is_held });

impl SpinLock {
    #[inline]
    pub fn hold<T>(&self, work: impl FnOnce() -> T) -> T {
        for spins in 0_u64.. {
            if !self.is_held.load(Ordering::Relaxed) && !self.is_held.swap(true, Ordering::Acquire)
            {
                break;
            }
            // The holder may have been preempted.
            if spins < 200 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        let result = work();
        self.is_held.store(false, Ordering::Release);
        result
    }
}
