//! PostgreSQL's latch.
//!
//! The waiter announces that it may sleep and then looks at the flag; the
//! setter raises the flag and then looks at the announcement. With a full
//! fence inside each pair, at least one of them sees the other, so either the
//! waiter stays awake or the setter sends the signal.

use platform::Result;
use platform::atomic::Ordering::{Relaxed, SeqCst};
use platform::atomic::{AtomicBool, fence};

#[derive(Default)]
pub struct Latch {
    is_set: AtomicBool,
    maybe_sleeping: AtomicBool,
}

platform::plain!(Latch { is_set, maybe_sleeping });

impl Latch {
    #[inline]
    pub fn set(&self, signal: impl FnOnce() -> Result<()>) -> Result<()> {
        fence(SeqCst);
        if self.is_set.load(Relaxed) {
            return Ok(());
        }
        self.is_set.store(true, Relaxed);
        fence(SeqCst);
        if self.maybe_sleeping.load(Relaxed) { signal() } else { Ok(()) }
    }

    #[inline]
    pub fn wait_and_reset(&self, mut sleep: impl FnMut() -> Result<()>) -> Result<()> {
        while !self.is_set.load(Relaxed) {
            self.maybe_sleeping.store(true, Relaxed);
            fence(SeqCst);
            if !self.is_set.load(Relaxed) {
                sleep()?;
            }
            self.maybe_sleeping.store(false, Relaxed);
        }
        self.is_set.store(false, Relaxed);
        fence(SeqCst);
        Ok(())
    }
}
