//! epoll or kqueue as language runtimes use them.
//!
//! wake: `write`. wait: `epoll_wait` or `kevent`, then `read` unless the descriptor is never drained,
//! then `epoll_ctl` or `kevent` if it is one-shot.
//!
//! With a shared instance, all the slots but the last are one pool, and a waiter on any of them may
//! take the wake of any other. The last is for the worker that feeds the pool.
//!
//! Several wakes may make only one edge. So they are also counted in memory, and a waiter that has
//! left some sees to it that they are taken.

use std::os::fd::AsFd;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use super::{Events, Instance, WakeFd};
use crate::shared::{Padded, Shared};
use crate::{Drain, Layout, Result, Sharing, Slot, Trigger, WaitSet, Waited, limits};

#[derive(Default)]
struct Counts {
    wakes: AtomicUsize,
    waiters: AtomicUsize,
}
crate::plain!(Counts { wakes, waiters });

pub struct Pooled {
    wake_fds: Vec<WakeFd>,
    counts: Shared<Padded<Counts>>,
    pool: Option<Instance>,
    trigger: Trigger,
    drain: Drain,
}

pub struct Waiter {
    /// Unless it waits in the pool.
    own: Option<Instance>,
    events: Events,
    /// Its own, or in the pool that of its last wake.
    slot: usize,
    has_left_some: bool,
}

impl Pooled {
    /// Tells whether there was a wake, and whether more are left that no new edge may report.
    #[inline(always)]
    fn take(&self, slot: usize) -> Result<(bool, bool)> {
        if self.drain == Drain::Yes && !self.wake_fds[slot].consume()? {
            return Ok((false, false));
        }
        if self.trigger != Trigger::Edge {
            return Ok((true, false));
        }
        let before =
            self.counts[slot].0.wakes.fetch_update(AcqRel, Acquire, |wakes| wakes.checked_sub(1));
        Ok((before.is_ok(), before.is_ok_and(|wakes| wakes > 1)))
    }

    #[inline(always)]
    fn sleep(&self, waiter: &mut Waiter, timeout: Option<Duration>) -> Result<Waited> {
        let instance =
            waiter.own.as_ref().or(self.pool.as_ref()).expect("a waiter has an instance");
        // Whoever drains an edge cannot know that nothing is left, and reads once more.
        let mut looks_first =
            waiter.has_left_some || (self.trigger == Trigger::Edge && self.drain == Drain::Yes);
        loop {
            if !std::mem::take(&mut looks_first) {
                let Some(&position) = instance.wait(&mut waiter.events, timeout)?.first() else {
                    return Ok(Waited::Expired);
                };
                if waiter.own.is_none() {
                    waiter.slot = position;
                }
            }
            let slot = waiter.slot;
            let (has_taken, has_left_some) = self.take(slot)?;
            let others_must_hear = has_left_some
                && (waiter.own.is_none() || self.counts[slot].0.waiters.load(Acquire) > 1);
            if self.trigger == Trigger::Oneshot || others_must_hear {
                instance.arm(
                    self.wake_fds[slot].as_fd(),
                    if waiter.own.is_none() { slot } else { 0 },
                )?;
            }
            waiter.has_left_some = has_left_some;
            if has_taken {
                return Ok(Waited::Woken);
            }
        }
    }
}

impl WaitSet for Pooled {
    type Waiter<'set> = Waiter;

    /// Without draining, the layout must have an eventfd and an edge trigger.
    fn create(slots: usize, layout: Layout) -> Result<Self> {
        limits::need_descriptors(slots.saturating_mul(3))?;
        let wake_fds: Vec<WakeFd> =
            (0..slots).map(|_| WakeFd::new(layout.channel)).collect::<Result<_>>()?;
        let mut pool = None;
        if layout.sharing == Sharing::Shared {
            let pooled: Vec<_> = wake_fds[..slots - 1].iter().map(AsFd::as_fd).collect();
            pool = Some(Instance::watch(&pooled, layout.trigger)?);
        }
        Ok(Self {
            wake_fds,
            counts: Shared::new(slots)?,
            pool,
            trigger: layout.trigger,
            drain: layout.drain,
        })
    }

    fn attach(&self, Slot(slot): Slot) -> Result<Waiter> {
        let mut own = None;
        if self.pool.is_none() || slot + 1 == self.wake_fds.len() {
            own = Some(Instance::watch(&[self.wake_fds[slot].as_fd()], self.trigger)?);
        }
        self.counts[slot].0.waiters.fetch_add(1, AcqRel);
        Ok(Waiter { own, events: Events::with_room(1), slot, has_left_some: false })
    }

    #[inline(always)]
    fn wake(&self, Slot(slot): Slot) -> Result<()> {
        if self.trigger == Trigger::Edge {
            self.counts[slot].0.wakes.fetch_add(1, AcqRel);
        }
        self.wake_fds[slot].notify()
    }

    #[inline(always)]
    fn wait(&self, waiter: &mut Waiter) -> Result<()> {
        self.sleep(waiter, None).map(drop)
    }

    #[inline(always)]
    fn wait_for(&self, waiter: &mut Waiter, timeout: Duration) -> Result<Waited> {
        self.sleep(waiter, Some(timeout))
    }

    #[inline(always)]
    fn last_taken(&self, waiter: &Waiter) -> Option<Slot> {
        Some(Slot(waiter.slot))
    }
}
