//! wake: `kevent` with NOTE_TRIGGER. wait: `kevent`.
//!
//! Triggers merge, so the wakes are counted in memory. A waiter that leaves some behind
//! triggers the event again.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::unistd::Pid;

use crate::shared::Padded;
use crate::{Layout, NameCall, Result, Slot, WaitSet, Waited, limits, retry_eintr};

/// kqueue's EVFILT_USER, with a queue for each slot. It serves the threads of one process only.
pub struct KqueueUser {
    slots: Vec<(Kqueue, Padded<AtomicU32>)>,
    creator: Pid,
}

impl Drop for KqueueUser {
    fn drop(&mut self) {
        // A forked child inherits no queue, so there the numbers are free or name other files.
        if Pid::this() != self.creator {
            self.slots.drain(..).for_each(std::mem::forget);
        }
    }
}

#[inline(always)]
fn event(flags: EvFlags, note: FilterFlag) -> [KEvent; 1] {
    [KEvent::new(0, EventFilter::EVFILT_USER, flags, note, 0, 0)]
}

#[inline(always)]
fn change(queue: &Kqueue, flags: EvFlags, note: FilterFlag) -> Result<()> {
    retry_eintr(|| queue.kevent(&event(flags, note), &mut [], None)).in_call("kevent").map(drop)
}

impl KqueueUser {
    #[inline(always)]
    fn take(&self, slot: Slot, timeout: Option<libc::timespec>) -> Result<Waited> {
        let (queue, Padded(wakes)) = &self.slots[slot.0];
        let mut fired = event(EvFlags::empty(), FilterFlag::empty());
        while retry_eintr(|| queue.kevent(&[], &mut fired, timeout)).in_call("kevent")? > 0 {
            if let Ok(count) = wakes.fetch_update(Acquire, Relaxed, |count| count.checked_sub(1)) {
                if count > 1 {
                    self.wake_many(slot, 0)?;
                }
                return Ok(Waited::Woken);
            }
        }
        Ok(Waited::Expired)
    }
}

impl WaitSet for KqueueUser {
    type Waiter<'set> = Slot;

    fn create(slots: usize, _: Layout) -> Result<Self> {
        limits::need_descriptors(slots)?;
        let slot = |_| {
            let queue = Kqueue::new().in_call("kqueue")?;
            change(&queue, EvFlags::EV_ADD | EvFlags::EV_CLEAR, FilterFlag::empty())?;
            Ok((queue, Padded::default()))
        };
        Ok(Self { slots: (0..slots).map(slot).collect::<Result<_>>()?, creator: Pid::this() })
    }

    fn attach(&self, slot: Slot) -> Result<Slot> {
        Ok(slot)
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.wake_many(slot, 1)
    }

    #[inline(always)]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        self.take(*slot, None).map(drop)
    }

    #[inline(always)]
    fn wait_for(&self, slot: &mut Slot, timeout: Duration) -> Result<Waited> {
        self.take(*slot, Some(super::timeout::relative(timeout)))
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        let (queue, Padded(wakes)) = &self.slots[slot.0];
        wakes.fetch_add(count.into(), Release);
        change(queue, EvFlags::empty(), FilterFlag::NOTE_TRIGGER)
    }
}
