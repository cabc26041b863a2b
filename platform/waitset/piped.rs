//! A wait set made of a multiplexer and one pipe or eventfd per slot.
//!
//! wake: `write`. wait: the multiplexer's call, then `read`. With an edge trigger, a `read` comes first.

use std::marker::PhantomData;
use std::os::fd::AsFd;
use std::time::Duration;

use super::WakeFd;
use crate::{Layout, Multiplexer, Result, Slot, Trigger, WaitSet, Waited, limits};

/// Sleeps in the multiplexer `M`, and is woken through a descriptor.
pub struct Piped<M> {
    wake_fds: Vec<WakeFd>,
    trigger: Trigger,
    multiplexer: PhantomData<fn() -> M>,
}

pub struct Waiter<'set, M: Multiplexer> {
    owner: &'set Piped<M>,
    wake_fd: &'set WakeFd,
    set: M::Set<'set>,
}

impl<M: Multiplexer> WaitSet for Piped<M> {
    type Waiter<'set> = Waiter<'set, M>;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        // Two ends of a pipe, and the multiplexer's own descriptor.
        limits::need_descriptors(slots.saturating_mul(3))?;
        let wake_fds = (0..slots).map(|_| WakeFd::new(layout.channel)).collect::<Result<_>>()?;
        Ok(Self { wake_fds, trigger: layout.trigger, multiplexer: PhantomData })
    }

    fn attach(&self, slot: Slot) -> Result<Waiter<'_, M>> {
        let wake_fd = &self.wake_fds[slot.0];
        Ok(Waiter { owner: self, wake_fd, set: self.trigger.watch::<M>(vec![wake_fd.as_fd()])? })
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.wake_fds[slot.0].notify()
    }

    #[inline(always)]
    fn wait(&self, waiter: &mut Waiter<'_, M>) -> Result<()> {
        if self.takes_an_old_wake(waiter)? {
            Ok(())
        } else {
            waiter.wake_fd.wait_in::<M>(&mut waiter.set)
        }
    }

    #[inline(always)]
    fn wait_for(&self, waiter: &mut Waiter<'_, M>, timeout: Duration) -> Result<Waited> {
        if self.takes_an_old_wake(waiter)? {
            Ok(Waited::Woken)
        } else {
            waiter.wake_fd.wait_in_for::<M>(&mut waiter.set, timeout)
        }
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        if M::IS_EXCLUSIVE {
            Err(crate::Error::lacks("call that wakes several sleepers"))
        } else {
            self.wake_fds[slot.0].notify_many(count)
        }
    }
}

impl<M: Multiplexer> Piped<M> {
    /// An edge trigger would not report it again.
    #[inline(always)]
    fn takes_an_old_wake(&self, waiter: &Waiter<'_, M>) -> Result<bool> {
        super::assert_owns(self, waiter.owner);
        Ok(self.trigger == Trigger::Edge && waiter.wake_fd.consume()?)
    }
}
