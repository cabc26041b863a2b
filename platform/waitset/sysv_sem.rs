//! wake: `semop` of +1. wait: `semop` of -1. As in PostgreSQL, there is one
//! operation per call and no SEM_UNDO.

use nix::errno::Errno;

use super::EmptyCalls;
use super::sysv_lease::{Lease, SetId};
use crate::{Error, Layout, Result, Semaphores, Sets, Slot, WaitSet, retry_eintr};

/// System V semaphores.
pub struct SysvSem {
    /// Each slot's set, and its number there.
    slots: Vec<(SetId, u16)>,
    per_set: usize,
    lease: Lease,
}

impl SysvSem {
    fn fill(&mut self, slots: usize) -> Result<()> {
        while self.slots.len() < slots {
            let set = self.lease.create_set(self.per_set, slots)?;
            self.slots.extend((0..=u16::MAX).take(self.per_set).map(|number| (set, number)));
        }
        Ok(())
    }

    #[inline(always)]
    fn add(&self, slot: Slot, amount: i16) -> Result<()> {
        let (set, number) = self.slots[slot.0];
        let mut operation = [libc::sembuf { sem_num: number, sem_op: amount, sem_flg: 0 }];
        retry_eintr(|| set.apply(&mut operation)).map_err(refusal)
    }
}

#[cold]
fn refusal(errno: Errno) -> Error {
    match errno {
        Errno::EIDRM | Errno::EINVAL => {
            Error::Disturbed("a semaphore set was removed while in use".into())
        }
        _ => Error::call("semop", errno),
    }
}

impl WaitSet for SysvSem {
    type Waiter<'set> = Slot;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        let per_set = match layout.sets {
            Sets::Shared => slots,
            Sets::PerWorker => 1,
        };
        let mut set = Self { slots: Vec::new(), per_set, lease: Lease::take()? };
        set.fill(slots)?;
        Ok(set)
    }

    fn attach(&self, slot: Slot) -> Result<Slot> {
        Ok(slot)
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.add(slot, 1)
    }

    #[inline(always)]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        self.add(*slot, -1)
    }

    #[cfg(target_os = "linux")]
    #[inline(always)]
    fn wait_for(&self, slot: &mut Slot, timeout: std::time::Duration) -> Result<crate::Waited> {
        let (set, number) = self.slots[slot.0];
        let timeout = super::timeout::relative(timeout);
        let mut operation = libc::sembuf { sem_num: number, sem_op: -1, sem_flg: 0 };
        match retry_eintr(|| set.apply_within(&mut operation, &timeout)) {
            Err(Errno::EAGAIN) => Ok(crate::Waited::Expired),
            outcome => outcome.map(|()| crate::Waited::Woken).map_err(refusal),
        }
    }

    #[inline(always)]
    fn wake_many(&self, slot: Slot, count: u16) -> Result<()> {
        match i16::try_from(count).map_err(|_| refusal(Errno::ERANGE))? {
            // To semop, zero means waiting for zero.
            0 => Ok(()),
            count => self.add(slot, count),
        }
    }
}

impl Semaphores for SysvSem {
    fn renew(&mut self) -> Result<()> {
        let slots = self.slots.len();
        self.slots.clear();
        self.lease.remove_sets().map_err(refusal)?;
        self.fill(slots)
    }
}

impl EmptyCalls for SysvSem {
    #[inline(always)]
    fn wait_in_vain(&self, slot: &mut Slot) -> Result<()> {
        let (set, number) = self.slots[slot.0];
        let take = libc::sembuf { sem_num: number, sem_op: -1, sem_flg: libc::IPC_NOWAIT as i16 };
        match set.apply(&mut [take]) {
            Err(Errno::EAGAIN) => Ok(()),
            outcome => outcome.map_err(refusal),
        }
    }
}
