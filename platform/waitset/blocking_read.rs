//! wake: `write`. wait: a `read` that blocks. It has no timeout.

use super::WakeFd;
use crate::{Channel, Layout, Result, Semaphores, Slot, WaitSet, limits};

/// A pipe or an eventfd for each slot, used as a semaphore, as make's jobserver does.
pub struct BlockingRead {
    wake_fds: Vec<WakeFd>,
    channel: Channel,
}

impl WaitSet for BlockingRead {
    type Waiter<'set> = Slot;

    fn create(slots: usize, Layout { channel, .. }: Layout) -> Result<Self> {
        limits::need_descriptors(slots.saturating_mul(2))?;
        let wake_fds = (0..slots).map(|_| WakeFd::blocking(channel)).collect::<Result<_>>()?;
        Ok(Self { wake_fds, channel })
    }

    fn attach(&self, slot: Slot) -> Result<Slot> {
        Ok(slot)
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.wake_fds[slot.0].notify()
    }

    #[inline(always)]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        self.wake_fds[slot.0].consume().map(drop)
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        self.wake_fds[slot.0].notify_many(count)
    }
}

impl Semaphores for BlockingRead {
    fn renew(&mut self) -> Result<()> {
        self.wake_fds
            .iter_mut()
            .try_for_each(|wake_fd| WakeFd::blocking(self.channel).map(|new| *wake_fd = new))
    }
}
