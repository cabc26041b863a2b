//! One worker's queue of requests. They are all alike, so it is only a count.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use platform::clock::Timestamp;

const DISMISSED: u64 = 1 << 62;

/// Whoever puts something on an empty desk must wake its worker, who waits once it is empty again.
#[derive(Default)]
pub struct Desk {
    queued: AtomicU64,
    /// When it last stopped being empty.
    filled: AtomicU64,
    /// Since the last dismissal. Only the worker of the moment uses it.
    begun: AtomicU64,
}

platform::plain!(Desk { queued, filled, begun });

impl Desk {
    /// Tells whether the worker needs a wake, which then makes the time visible to it.
    #[inline]
    pub fn add(&self, now: Timestamp) -> bool {
        let was_empty = self.queued.fetch_add(1, AcqRel) == 0;
        if was_empty {
            self.filled.store(now.0, Relaxed);
        }
        was_empty
    }

    /// Tells whether the worker needs a wake. What is still queued is dropped.
    pub fn dismiss(&self) -> bool {
        self.queued.fetch_add(DISMISSED, AcqRel) == 0
    }

    #[inline]
    pub fn queued(&self) -> u64 {
        self.queued.load(Acquire)
    }

    #[inline]
    pub fn filled(&self) -> Timestamp {
        Timestamp(self.filled.load(Relaxed))
    }

    /// For the worker, before each request. A dismissal leaves the desk empty.
    #[inline]
    pub fn take_dismissal(&self) -> bool {
        let is_dismissed = self.queued() >= DISMISSED;
        if is_dismissed {
            self.queued.store(0, Relaxed);
            self.begun.store(0, Relaxed);
        }
        is_dismissed
    }

    /// For the worker: how many of this desk's requests came before the one in hand.
    #[inline]
    pub fn number_next(&self) -> u64 {
        let number = self.begun.load(Relaxed);
        self.begun.store(number + 1, Relaxed);
        number
    }

    /// For the worker, after each request. Tells whether that was the last.
    #[inline]
    pub fn finish_one(&self) -> bool {
        self.queued.fetch_sub(1, AcqRel) == 1
    }
}
