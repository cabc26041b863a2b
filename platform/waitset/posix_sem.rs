//! wake: `sem_post`. wait: `sem_wait`. Both stay in user space unless someone
//! has to sleep, and then use a futex.

use std::marker::PhantomData;
use std::ops::Range;

use nix::errno::Errno;

use crate::shared::Strided;
use crate::{Called, Layout, Result, Semaphores, Slot, WaitSet, restart};

const PROCESS_SHARED: libc::c_int = 1;

/// Unnamed, process-shared POSIX semaphores.
pub struct PosixSem(Strided<libc::sem_t>);

/// The semaphore's address, which is then not worked out anew for each wait.
pub struct Waiter<'set>(*mut libc::sem_t, PhantomData<&'set PosixSem>);

impl PosixSem {
    #[inline]
    fn init(&mut self, slot: Slot) -> Result<()> {
        // SAFETY: the room is aligned for a sem_t, and `&mut` shows that nobody uses it.
        Errno::result(unsafe { libc::sem_init(self.0.get(slot), PROCESS_SHARED, 0) })
            .called("sem_init")
            .map(drop)
    }

    #[inline]
    fn destroy(&mut self, slot: Slot) -> Result<()> {
        // SAFETY: the semaphore is initialised or zero, and `&mut` shows that nobody waits on it.
        Errno::result(unsafe { libc::sem_destroy(self.0.get(slot)) })
            .called("sem_destroy")
            .map(drop)
    }
}

impl WaitSet for PosixSem {
    type Waiter<'set> = Waiter<'set>;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        let mut set = Self(Strided::new(slots, layout.stride)?);
        set.0.slots().try_for_each(|slot| set.init(slot))?;
        Ok(set)
    }

    fn attach(&self, slot: Slot) -> Result<Waiter<'_>> {
        Ok(Waiter(self.0.get(slot), PhantomData))
    }

    #[inline]
    fn wake(&self, slot: Slot) -> Result<()> {
        // SAFETY: every slot holds an initialised semaphore while `self` lives.
        Errno::result(unsafe { libc::sem_post(self.0.get(slot)) }).called("sem_post").map(drop)
    }

    #[inline]
    fn wait(&self, &mut Waiter(semaphore, _): &mut Waiter<'_>) -> Result<()> {
        // SAFETY: the waiter borrows its set, which keeps the semaphore initialised.
        restart(|| Errno::result(unsafe { libc::sem_wait(semaphore) })).called("sem_wait").map(drop)
    }
}

impl Semaphores for PosixSem {
    #[inline]
    fn renew(&mut self) -> Result<()> {
        self.0.slots().try_for_each(|slot| self.destroy(slot).and_then(|()| self.init(slot)))
    }

    fn extent(&self, slot: Slot) -> Option<Range<usize>> {
        Some(self.0.extent(slot))
    }
}

impl Drop for PosixSem {
    fn drop(&mut self) {
        for slot in self.0.slots() {
            let _ = self.destroy(slot);
        }
    }
}
