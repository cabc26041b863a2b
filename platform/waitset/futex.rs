//! The smallest semaphore that a futex makes. wake: an atomic add, and a futex
//! wake if the waiter may be asleep. wait: an atomic subtract, or a futex wait.
//!
//! One word holds the count of wakes and a flag that the waiter sets before it
//! sleeps. The kernel sleeps only if the word is still just that flag, so a
//! wake that slips in between the two is not lost.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use nix::errno::Errno;

use crate::shared::Strided;
use crate::{Error, Layout, Result, Scope, Semaphores, Slot, WaitSet, os};

const SLEEPING: u32 = 1;
const WAKE: u32 = 2;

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
        if word.fetch_add(WAKE, Release) == SLEEPING {
            self.kernel.wake(word).map_err(|errno| Error::call("futex wake", errno))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        let word = self.word(*slot);
        loop {
            let seen = word.load(Relaxed);
            if seen >= WAKE {
                word.fetch_sub(WAKE + (seen & SLEEPING), Acquire);
                return Ok(());
            }
            if word.compare_exchange(seen, SLEEPING, Relaxed, Relaxed).is_ok() {
                match self.kernel.wait(word, SLEEPING) {
                    Ok(()) | Err(Errno::EAGAIN | Errno::EINTR) => {}
                    Err(errno) => return Err(Error::call("futex wait", errno)),
                }
            }
        }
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
