//! wake: lock, count, unlock, `pthread_cond_signal`.
//! On macOS the call comes before the unlock. Its library reads the counts of waiters one by one,
//! and a broadcast that races with a new waiter can be lost.
//!
//! wait: lock, `pthread_cond_wait` while the count is zero, unlock.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::time::Duration;

use nix::errno::Errno;
use nix::unistd::Pid;

use super::timeout;
use crate::shared::Strided;
use crate::{Layout, NameCall, Result, Scope, Semaphores, Slot, WaitSet, Waited};

#[repr(C)]
struct Monitor {
    mutex: libc::pthread_mutex_t,
    condition: libc::pthread_cond_t,
    wakes: u32,
}

/// A pthread condition variable for each slot, with its mutex and a count.
pub struct PthreadCondvar {
    monitors: Strided<Monitor>,
    sharing: c_int,
    notifies_under_the_lock: bool,
    /// A forked child shares the monitors, and must not destroy them.
    creator: Pid,
}

/// These calls return their error.
#[inline(always)]
fn check(status: c_int) -> nix::Result<()> {
    if status == 0 { Ok(()) } else { Err(Errno::from_raw(status)) }
}

impl PthreadCondvar {
    fn init(&mut self, slot: Slot) -> Result<()> {
        let monitor = self.monitors.get(slot);
        let mut for_mutex = MaybeUninit::uninit();
        let mut for_condition = MaybeUninit::uninit();
        let for_mutex = for_mutex.as_mut_ptr();
        let for_condition = for_condition.as_mut_ptr();
        // SAFETY: each object is initialised before its use, and `&mut` shows that nobody uses the monitor.
        unsafe {
            check(libc::pthread_mutexattr_init(for_mutex)).in_call("pthread_mutexattr_init")?;
            let mutex = check(libc::pthread_mutexattr_setpshared(for_mutex, self.sharing))
                .and_then(|()| {
                    check(libc::pthread_mutex_init(&raw mut (*monitor).mutex, for_mutex))
                });
            libc::pthread_mutexattr_destroy(for_mutex);
            check(libc::pthread_condattr_init(for_condition)).in_call("pthread_condattr_init")?;
            let condition = check(libc::pthread_condattr_setpshared(for_condition, self.sharing))
                .and_then(|()| {
                    check(libc::pthread_cond_init(&raw mut (*monitor).condition, for_condition))
                });
            libc::pthread_condattr_destroy(for_condition);
            (*monitor).wakes = 0;
            mutex.in_call("pthread_mutex_init").and(condition.in_call("pthread_cond_init"))
        }
    }

    fn destroy(&mut self, slot: Slot) {
        let monitor = self.monitors.get(slot);
        // SAFETY: both are initialised or zero, and `&mut` shows that nobody uses them.
        unsafe {
            libc::pthread_cond_destroy(&raw mut (*monitor).condition);
            libc::pthread_mutex_destroy(&raw mut (*monitor).mutex);
        }
    }

    #[inline(always)]
    fn post(
        &self,
        slot: Slot,
        count: u16,
        notify: unsafe extern "C" fn(*mut libc::pthread_cond_t) -> c_int,
    ) -> nix::Result<()> {
        let monitor = self.monitors.get(slot);
        // SAFETY: the monitor is initialised while `self` lives, and its mutex guards the count.
        unsafe {
            check(libc::pthread_mutex_lock(&raw mut (*monitor).mutex))?;
            (*monitor).wakes += u32::from(count);
            if self.notifies_under_the_lock {
                let outcome = check(notify(&raw mut (*monitor).condition));
                return check(libc::pthread_mutex_unlock(&raw mut (*monitor).mutex)).and(outcome);
            }
            check(libc::pthread_mutex_unlock(&raw mut (*monitor).mutex))?;
            check(notify(&raw mut (*monitor).condition))
        }
    }

    #[inline(always)]
    fn take(&self, slot: Slot, deadline: Option<&libc::timespec>) -> nix::Result<()> {
        let monitor = self.monitors.get(slot);
        let mut outcome = Ok(());
        // SAFETY: the monitor is initialised while `self` lives, and its mutex guards the count.
        unsafe {
            let mutex = &raw mut (*monitor).mutex;
            let condition = &raw mut (*monitor).condition;
            check(libc::pthread_mutex_lock(mutex))?;
            while (*monitor).wakes == 0 && outcome.is_ok() {
                outcome = check(match deadline {
                    Some(deadline) => libc::pthread_cond_timedwait(condition, mutex, deadline),
                    None => libc::pthread_cond_wait(condition, mutex),
                });
            }
            if let Some(left) = (*monitor).wakes.checked_sub(1) {
                (*monitor).wakes = left;
                outcome = Ok(());
            }
            check(libc::pthread_mutex_unlock(mutex)).and(outcome)
        }
    }
}

impl WaitSet for PthreadCondvar {
    type Waiter<'set> = Slot;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        let sharing = if layout.scope == Scope::Private {
            libc::PTHREAD_PROCESS_PRIVATE
        } else {
            libc::PTHREAD_PROCESS_SHARED
        };
        let mut set = Self {
            monitors: Strided::new(slots, layout.stride)?,
            sharing,
            notifies_under_the_lock: crate::os::is_like_macos(),
            creator: Pid::this(),
        };
        set.monitors.slots().try_for_each(|slot| set.init(slot))?;
        Ok(set)
    }

    fn attach(&self, slot: Slot) -> Result<Slot> {
        Ok(slot)
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.post(slot, 1, libc::pthread_cond_signal).in_call("pthread_cond_signal")
    }

    #[inline(always)]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        self.take(*slot, None).in_call("pthread_cond_wait")
    }

    #[inline(always)]
    fn wait_for(&self, slot: &mut Slot, timeout: Duration) -> Result<Waited> {
        timeout::waited(self.take(*slot, Some(&timeout::deadline(timeout))))
            .in_call("pthread_cond_timedwait")
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        self.post(slot, count, libc::pthread_cond_broadcast).in_call("pthread_cond_broadcast")
    }
}

impl Semaphores for PthreadCondvar {
    fn renew(&mut self) -> Result<()> {
        self.monitors.slots().try_for_each(|slot| {
            self.destroy(slot);
            self.init(slot)
        })
    }
}

impl Drop for PthreadCondvar {
    fn drop(&mut self) {
        if self.creator == Pid::this() {
            for slot in self.monitors.slots() {
                self.destroy(slot);
            }
        }
    }
}
