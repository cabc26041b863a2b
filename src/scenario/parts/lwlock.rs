//! A shared/exclusive lock that behaves like PostgreSQL's LWLock: one atomic
//! word when it is free, and otherwise a queue whose members sleep.
//!
//! A release does not hand the lock over. It wakes the head of the queue to
//! try again, and a newcomer may get there first. So that no wake is lost, a
//! worker tries once more after it has queued: either that succeeds, or the
//! holder is still to release and will see the queue. So that wakes do not
//! pile up, none is sent while an earlier one has yet to lead to a try.

use std::time::Duration;

use platform::atomic::Ordering::{Relaxed, SeqCst};
use platform::atomic::{AtomicBool, AtomicU32, AtomicUsize, SpinLock};
use platform::clock;
use platform::shared::{Padded, Shared};
use platform::{Result, Slot, WaitSet};

/// The low bits count shared holders.
const EXCLUSIVE: u32 = 1 << 24;
const HOLDERS: u32 = 2 * EXCLUSIVE - 1;
const HAS_WAITERS: u32 = 1 << 25;
const WAKE_PENDING: u32 = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Shared,
    Exclusive,
}

impl Mode {
    /// What a holder adds to the state, and which holders keep it out.
    fn bits(self) -> (u32, u32) {
        match self {
            Self::Shared => (1, EXCLUSIVE),
            Self::Exclusive => (EXCLUSIVE, HOLDERS),
        }
    }
}

#[derive(Default)]
struct Header {
    state: AtomicU32,
    queue_lock: SpinLock,
}

/// A link of the circular queue, read and written only under `queue_lock`.
/// One that is not queued points to itself.
#[derive(Default)]
struct Link {
    next: AtomicUsize,
    previous: AtomicUsize,
    exclusive: AtomicBool,
}

platform::plain!(Header { state, queue_lock });
platform::plain!(Link { next, previous, exclusive });

pub struct LwLock<W> {
    header: Shared<Header>,
    /// One for each worker, and last the queue's anchor.
    links: Shared<Padded<Link>>,
    set: W,
}

/// One worker's access to the lock.
pub struct Handle<'a, W: WaitSet> {
    lock: &'a LwLock<W>,
    own: usize,
    waiter: W::Waiter<'a>,
    to_wake: Vec<Slot>,
}

impl<W: WaitSet> LwLock<W> {
    pub fn new(set: W, workers: usize) -> Result<Self> {
        let lock = Self { header: Shared::new(1)?, links: Shared::new(workers + 1)?, set };
        for link in 0..=workers {
            lock.join(link, link);
        }
        Ok(lock)
    }

    pub fn attach(&self, slot: Slot) -> Result<Handle<'_, W>> {
        let waiter = self.set.attach(slot)?;
        let to_wake = Vec::with_capacity(self.anchor());
        Ok(Handle { lock: self, own: slot.0, waiter, to_wake })
    }

    fn state(&self) -> &AtomicU32 {
        &self.header[0].state
    }

    fn anchor(&self) -> usize {
        self.links.len() - 1
    }

    fn next(&self, link: usize) -> usize {
        self.links[link].0.next.load(Relaxed)
    }

    fn join(&self, first: usize, second: usize) {
        self.links[first].0.next.store(second, Relaxed);
        self.links[second].0.previous.store(first, Relaxed);
    }

    fn unlink(&self, link: usize) {
        self.join(self.links[link].0.previous.load(Relaxed), self.next(link));
        self.join(link, link);
        if self.next(self.anchor()) == self.anchor() {
            self.state().fetch_and(!HAS_WAITERS, SeqCst);
        }
    }

    fn with_queue<T>(&self, edit: impl FnOnce() -> T) -> T {
        self.header[0].queue_lock.hold(edit)
    }

    #[inline]
    fn try_acquire(&self, mode: Mode) -> bool {
        let (holder, conflicts) = mode.bits();
        let take = |state| (state & conflicts == 0).then_some(state + holder);
        self.state().fetch_update(SeqCst, SeqCst, take).is_ok()
    }

    fn enqueue(&self, link: usize, mode: Mode) {
        self.with_queue(|| {
            self.links[link].0.exclusive.store(mode == Mode::Exclusive, Relaxed);
            self.join(self.links[self.anchor()].0.previous.load(Relaxed), link);
            self.join(link, self.anchor());
            self.state().fetch_or(HAS_WAITERS, SeqCst);
        });
    }

    /// Fails if a releaser got there first, whose wake is then on its way.
    fn withdraw(&self, link: usize) -> bool {
        self.with_queue(|| {
            let is_queued = self.next(link) != link;
            if is_queued {
                self.unlink(link);
            }
            is_queued
        })
    }

    /// Takes the head of the queue, and if that is shared, all who are.
    fn dequeue(&self, chosen: &mut Vec<Slot>) {
        self.with_queue(|| {
            let mut link = self.next(self.anchor());
            while link != self.anchor() {
                let next = self.next(link);
                let exclusive = self.links[link].0.exclusive.load(Relaxed);
                if !exclusive || chosen.is_empty() {
                    self.state().fetch_or(WAKE_PENDING, SeqCst);
                    self.unlink(link);
                    chosen.push(Slot(link));
                    if exclusive {
                        break;
                    }
                }
                link = next;
            }
        });
    }
}

impl<W: WaitSet> Handle<'_, W> {
    /// Tries to take the lock without joining the queue, and tells whether it has.
    pub fn spin_for(&self, mode: Mode, time: Duration, clock_reads: &mut u64) -> bool {
        let mut end = None;
        while !self.lock.try_acquire(mode) {
            let now = clock::now();
            *clock_reads += 1;
            if now >= *end.get_or_insert(now + time) {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }

    /// Tells whether it had to wait.
    #[inline]
    pub fn acquire(
        &mut self,
        mode: Mode,
        mut after_sleep: impl FnMut() -> Result<()>,
    ) -> Result<bool> {
        let mut has_waited = false;
        while !self.lock.try_acquire(mode) {
            self.lock.enqueue(self.own, mode);
            let has_lock = self.lock.try_acquire(mode);
            if has_lock && self.lock.withdraw(self.own) {
                break;
            }
            self.sleep()?;
            after_sleep()?;
            has_waited = true;
            if has_lock {
                break;
            }
        }
        Ok(has_waited)
    }

    fn sleep(&mut self) -> Result<()> {
        self.lock.set.wait(&mut self.waiter)?;
        self.lock.state().fetch_and(!WAKE_PENDING, SeqCst);
        Ok(())
    }

    #[inline]
    pub fn release(&mut self, mode: Mode) -> Result<()> {
        let (holder, _) = mode.bits();
        if self.lock.state().fetch_sub(holder, SeqCst) - holder != HAS_WAITERS {
            return Ok(());
        }
        self.lock.dequeue(&mut self.to_wake);
        self.to_wake.drain(..).try_for_each(|slot| self.lock.set.wake(slot))
    }
}
