//! wait: IORING_OP_FUTEX_WAIT, in the waiter's own ring.
//! wake: futex(2), since a lone wake gains nothing from a ring.
//! wake_each: an IORING_OP_FUTEX_WAKE for each sleeper, all in one `io_uring_enter`.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use io_uring::opcode::{FutexWait, FutexWake};
use io_uring::{Probe, squeue};
use nix::errno::Errno;

use super::ring::Ring;
use super::{EmptyCalls, Futex, futex_word};
use crate::{Error, Layout, NameCall, Result, Scope, Semaphores, Slot, WaitSet, Waited, limits};

/// A longer batch takes further calls.
const ENTRIES: u32 = 128;
const ANY_BITS: u64 = u32::MAX as u64;
/// What a completion says of its request.
const A_WAIT: u64 = 1;

/// Futexes through io_uring(7), which needs Linux 6.7.
pub struct IoUringFutex {
    futex: Futex,
    flags: u32,
}

pub struct Waiter<'set> {
    owner: &'set IoUringFutex,
    slot: Slot,
    ring: Ring,
    /// A request to wait outlives its timeout, and then serves the next wait.
    is_waiting: bool,
}

impl Waiter<'_> {
    #[inline(always)]
    fn queue(&mut self, request: &squeue::Entry) -> nix::Result<()> {
        // SAFETY: a request refers only to a word of the set, which the waiter borrows.
        unsafe { self.ring.queues.submission().push(request) }.map_err(|_| Errno::EOVERFLOW)
    }

    #[inline(always)]
    fn queue_wake(&mut self, word: &AtomicU32) -> nix::Result<()> {
        self.queue(
            &FutexWake::new(word.as_ptr(), i32::MAX as u64, ANY_BITS, self.owner.flags).build(),
        )
    }

    #[inline(always)]
    fn enter(&mut self, timeout: Option<Duration>) -> Result<Waited> {
        let waited = self.ring.enter(timeout)?;
        for completion in self.ring.queues.completion() {
            self.is_waiting &= completion.user_data() != A_WAIT;
            if completion.result() < 0 && completion.result() != -libc::EAGAIN {
                return Err(Error::call(
                    "an io_uring futex",
                    Errno::from_raw(-completion.result()),
                ));
            }
        }
        Ok(waited)
    }

    /// Sleeps if the word is `expected`.
    #[inline(always)]
    fn sleep(&mut self, expected: u32, timeout: Option<Duration>) -> Result<Waited> {
        if !std::mem::replace(&mut self.is_waiting, true) {
            let word = self.owner.futex.word(self.slot).as_ptr();
            let request = FutexWait::new(word, expected.into(), ANY_BITS, self.owner.flags);
            self.queue(&request.build().user_data(A_WAIT)).in_call("io_uring")?;
        }
        self.enter(timeout)
    }

    #[inline(always)]
    fn take(&mut self, timeout: Option<Duration>) -> Result<Waited> {
        let taken = futex_word::take(self.owner.futex.word(self.slot), |expected| {
            match self.sleep(expected, timeout) {
                Ok(Waited::Woken) => Ok(()),
                ending => Err(ending),
            }
        });
        taken.map_or_else(|ending| ending, |()| Ok(Waited::Woken))
    }
}

impl WaitSet for IoUringFutex {
    type Waiter<'set> = Waiter<'set>;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        limits::need_descriptors(slots)?;
        let private = if layout.scope == Scope::Private { libc::FUTEX2_PRIVATE } else { 0 };
        Ok(Self {
            futex: Futex::create(slots, layout)?,
            flags: (libc::FUTEX2_SIZE_U32 | private) as u32,
        })
    }

    fn attach(&self, slot: Slot) -> Result<Waiter<'_>> {
        let ring = Ring::new(ENTRIES)?;
        let mut probe = Probe::new();
        if ring.queues.submitter().register_probe(&mut probe).is_err()
            || !probe.is_supported(FutexWait::CODE)
        {
            return Err(Error::Unavailable("futexes in io_uring need Linux 6.7".into()));
        }
        Ok(Waiter { owner: self, slot, ring, is_waiting: false })
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.futex.wake(slot)
    }

    #[inline(always)]
    fn wait(&self, waiter: &mut Waiter<'_>) -> Result<()> {
        super::assert_owns(self, waiter.owner);
        waiter.take(None).map(drop)
    }

    #[inline(always)]
    fn wait_for(&self, waiter: &mut Waiter<'_>, timeout: Duration) -> Result<Waited> {
        super::assert_owns(self, waiter.owner);
        waiter.take(Some(timeout))
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        self.futex.wake_many(slot, count)
    }

    #[inline(always)]
    fn wake_each(&self, own: &mut Waiter<'_>, slots: &[Slot]) -> Result<()> {
        super::assert_owns(self, own.owner);
        for batch in slots.chunks(ENTRIES as usize) {
            for word in batch.iter().map(|&slot| self.futex.word(slot)) {
                futex_word::post(word, 1, || own.queue_wake(word)).in_call("io_uring")?;
            }
            while !own.ring.queues.submission().is_empty() {
                own.enter(None)?;
            }
        }
        Ok(())
    }
}

impl Semaphores for IoUringFutex {
    fn renew(&mut self) -> Result<()> {
        self.futex.renew()
    }
}

impl EmptyCalls for IoUringFutex {
    #[inline(always)]
    fn wait_in_vain(&self, waiter: &mut Waiter<'_>) -> Result<()> {
        waiter.sleep(futex_word::NEVER, None).map(drop)
    }

    #[inline(always)]
    fn wake_nobody(&self, waiter: &mut Waiter<'_>) -> Result<()> {
        waiter.queue_wake(self.futex.word(waiter.slot)).in_call("io_uring")?;
        waiter.enter(None).map(drop)
    }
}
