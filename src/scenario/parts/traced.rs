//! A wait set that notes when each wake began and when its wait returned.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::clock::{self, Timestamp};
use platform::shared::{Padded, Shared};
use platform::trace::ThreadId;
use platform::{Layout, Result, Slot, WaitSet, Waited, scheduling};

use crate::trial::{Wakeup, note_wakeup};

/// Each slot must have one waiter.
pub struct Traced<W> {
    set: W,
    last_wakes: Shared<Padded<AtomicU64>>,
}

pub struct Waiter<T> {
    own: T,
    slot: Slot,
    thread: ThreadId,
}

impl<W: WaitSet> Traced<W> {
    fn note(&self, waiter: &Waiter<W::Waiter<'_>>) {
        let returned = clock::now();
        let woken = Timestamp(
            self.last_wakes[self.set.last_taken(&waiter.own).unwrap_or(waiter.slot).0]
                .0
                .load(Relaxed),
        );
        note_wakeup(Wakeup { waiter: waiter.thread, woken, returned });
    }
}

impl<W: WaitSet> WaitSet for Traced<W> {
    type Waiter<'set>
        = Waiter<W::Waiter<'set>>
    where
        Self: 'set;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        Ok(Self { set: W::create(slots, layout)?, last_wakes: Shared::new(slots)? })
    }

    fn attach(&self, slot: Slot) -> Result<Self::Waiter<'_>> {
        Ok(Waiter {
            own: self.set.attach(slot)?,
            slot,
            thread: scheduling::this_thread().unwrap_or_default(),
        })
    }

    fn wake(&self, slot: Slot) -> Result<()> {
        self.last_wakes[slot.0].0.store(clock::now().0, Relaxed);
        self.set.wake(slot)
    }

    fn wait(&self, waiter: &mut Self::Waiter<'_>) -> Result<()> {
        self.set.wait(&mut waiter.own)?;
        self.note(waiter);
        Ok(())
    }

    fn last_taken(&self, waiter: &Self::Waiter<'_>) -> Option<Slot> {
        self.set.last_taken(&waiter.own)
    }

    fn wait_for(&self, waiter: &mut Self::Waiter<'_>, timeout: Duration) -> Result<Waited> {
        let waited = self.set.wait_for(&mut waiter.own, timeout)?;
        if waited == Waited::Woken {
            self.note(waiter);
        }
        Ok(waited)
    }
}
