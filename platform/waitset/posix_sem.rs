//! wake: `sem_post`. wait: `sem_wait`. Both stay in user space unless someone
//! has to sleep, and then use a futex.

use std::ops::Range;
use std::time::Duration;

use nix::errno::Errno;

use nix::unistd::Pid;

use crate::os::sem;
use crate::shared::Strided;
use crate::{Layout, NameCall, Result, Semaphores, Slot, WaitSet, Waited, retry_eintr};

const PROCESS_SHARED: libc::c_int = 1;

/// Unnamed, process-shared POSIX semaphores.
pub struct PosixSem {
    semaphores: Strided<libc::sem_t>,
    /// A forked child shares the semaphores, and must not destroy them.
    creator: Pid,
}

/// The semaphore's address, which is then not worked out anew for each wait.
pub struct Waiter<'set>(*mut libc::sem_t, &'set PosixSem);

impl PosixSem {
    #[inline]
    fn init(&mut self, slot: Slot) -> Result<()> {
        // SAFETY: the room is aligned for a sem_t, and `&mut` shows that nobody uses it.
        Errno::result(unsafe { sem::sem_init(self.semaphores.get(slot), PROCESS_SHARED, 0) })
            .in_call("sem_init")
            .map(drop)
    }

    #[inline]
    fn destroy(&mut self, slot: Slot) -> Result<()> {
        // SAFETY: the semaphore is initialised or zero, and `&mut` shows that nobody waits on it.
        Errno::result(unsafe { sem::sem_destroy(self.semaphores.get(slot)) })
            .in_call("sem_destroy")
            .map(drop)
    }
}

impl WaitSet for PosixSem {
    type Waiter<'set> = Waiter<'set>;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        let mut set =
            Self { semaphores: Strided::new(slots, layout.stride)?, creator: Pid::this() };
        set.semaphores.slots().try_for_each(|slot| set.init(slot))?;
        Ok(set)
    }

    fn attach(&self, slot: Slot) -> Result<Waiter<'_>> {
        Ok(Waiter(self.semaphores.get(slot), self))
    }

    #[inline]
    fn wake(&self, slot: Slot) -> Result<()> {
        // SAFETY: every slot holds an initialised semaphore while `self` lives.
        Errno::result(unsafe { sem::sem_post(self.semaphores.get(slot)) })
            .in_call("sem_post")
            .map(drop)
    }

    #[inline]
    fn wait(&self, &mut Waiter(semaphore, owner): &mut Waiter<'_>) -> Result<()> {
        super::assert_owns(self, owner);
        // SAFETY: the waiter borrows its set, which keeps the semaphore initialised.
        retry_eintr(|| Errno::result(unsafe { sem::sem_wait(semaphore) }))
            .in_call("sem_wait")
            .map(drop)
    }

    #[inline]
    fn wait_for(
        &self,
        &mut Waiter(semaphore, owner): &mut Waiter<'_>,
        timeout: Duration,
    ) -> Result<Waited> {
        super::assert_owns(self, owner);
        // SAFETY: the waiter borrows its set, which keeps the semaphore initialised.
        unsafe { super::timeout::sem_wait(semaphore, timeout) }
    }
}

impl Semaphores for PosixSem {
    #[inline]
    fn renew(&mut self) -> Result<()> {
        self.semaphores
            .slots()
            .try_for_each(|slot| self.destroy(slot).and_then(|()| self.init(slot)))
    }

    fn extent(&self, slot: Slot) -> Option<Range<usize>> {
        Some(self.semaphores.extent(slot))
    }
}

impl Drop for PosixSem {
    fn drop(&mut self) {
        if self.creator != Pid::this() {
            return;
        }
        for slot in self.semaphores.slots() {
            let _ = self.destroy(slot);
        }
    }
}
