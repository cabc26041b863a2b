//! wake: an atomic add, and a futex wake if a waiter may be asleep.
//! wait: an atomic subtract, or a futex wait. `futex_word` has the protocol.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::errno::Errno;

use super::{EmptyCalls, futex_word, timeout};
use crate::shared::Strided;
use crate::{Layout, NameCall, Result, Scope, Semaphores, Slot, WaitSet, Waited, os};

/// futex(2) on Linux, `_umtx_op` on FreeBSD, `os_sync_wait_on_address` on macOS.
pub struct Futex {
    words: Strided<AtomicU32>,
    kernel: os::Futex,
}

impl Futex {
    #[inline]
    pub(super) fn word(&self, slot: Slot) -> &AtomicU32 {
        // SAFETY: the room is aligned, starts as a valid zero, and lives as long as `self`.
        unsafe { &*self.words.get(slot) }
    }

    #[inline(always)]
    fn take(&self, slot: Slot, timeout: Option<&libc::timespec>) -> nix::Result<()> {
        let word = self.word(slot);
        futex_word::take(word, |expected| match self.kernel.wait(word, expected, timeout) {
            Err(Errno::EAGAIN | Errno::EINTR) => Ok(()),
            outcome => outcome,
        })
    }
}

impl WaitSet for Futex {
    type Waiter<'set> = Slot;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        let kernel = os::Futex::new(layout.scope == Scope::Private)?;
        Ok(Self { words: Strided::new(slots, layout.stride)?, kernel })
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
        self.take(*slot, None).in_call("futex wait")
    }

    #[inline(always)]
    fn wait_for(&self, slot: &mut Slot, timeout: Duration) -> Result<Waited> {
        timeout::waited(self.take(*slot, Some(&timeout::relative(timeout)))).in_call("futex wait")
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        let word = self.word(slot);
        futex_word::post(word, count, || self.kernel.wake(word)).in_call("futex wake")
    }
}

impl Semaphores for Futex {
    #[inline]
    fn renew(&mut self) -> Result<()> {
        for slot in self.words.slots() {
            self.word(slot).store(0, Relaxed);
        }
        Ok(())
    }

    fn extent(&self, slot: Slot) -> Option<Range<usize>> {
        Some(self.words.extent(slot))
    }
}

impl EmptyCalls for Futex {
    /// Only Linux calls a word that differs an error.
    #[inline(always)]
    fn wait_in_vain(&self, slot: &mut Slot) -> Result<()> {
        match self.kernel.wait(self.word(*slot), futex_word::NEVER, None) {
            Err(Errno::EAGAIN) => Ok(()),
            outcome => outcome.in_call("futex wait"),
        }
    }

    #[inline(always)]
    fn wake_nobody(&self, slot: &mut Slot) -> Result<()> {
        self.kernel.wake(self.word(*slot)).in_call("futex wake")
    }
}
