//! wake: an atomic add, and a futex wake if a waiter may be asleep.
//! wait: an atomic subtract, or a futex wait. `futex_word` has the protocol.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use nix::errno::Errno;

use super::futex_word;
use crate::shared::Strided;
use crate::{Error, Layout, Result, Scope, Semaphores, Slot, WaitSet, os};

/// futex(2) on Linux, `_umtx_op` on FreeBSD, `os_sync_wait_on_address` on macOS.
pub struct Futex {
    words: Strided<AtomicU32>,
    kernel: os::Futex,
}

impl Futex {
    #[inline]
    fn word(&self, slot: Slot) -> &AtomicU32 {
        // SAFETY: the room is aligned, starts as a valid zero, and lives as long as `self`.
        unsafe { &*self.words.get(slot) }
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
        let word = self.word(slot);
        futex_word::post(word, || self.kernel.wake(word))
            .map_err(|errno| Error::call("futex wake", errno))
    }

    #[inline(always)]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        let word = self.word(*slot);
        futex_word::take(word, |expected| match self.kernel.wait(word, expected) {
            Ok(()) | Err(Errno::EAGAIN | Errno::EINTR) => Ok(()),
            Err(errno) => Err(Error::call("futex wait", errno)),
        })
    }
}

impl Semaphores for Futex {
    #[inline]
    fn renew(&mut self) -> Result<()> {
        self.words.slots().for_each(|slot| self.word(slot).store(0, Relaxed));
        Ok(())
    }

    fn extent(&self, slot: Slot) -> Option<Range<usize>> {
        Some(self.words.extent(slot))
    }
}
