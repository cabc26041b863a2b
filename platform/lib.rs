//! The ways in which an operating system puts a thread to sleep and wakes it,
//! behind one trait.
//!
//! ```
//! use waitbench::waitset::{Piped, Poll};
//! use waitbench::{Layout, Slot, WaitSet};
//!
//! let set = Piped::<Poll>::create(1, Layout::default())?;
//! let mut waiter = set.attach(Slot(0))?;
//! set.wake(Slot(0))?;
//! set.wait(&mut waiter)?;
//! # Ok::<(), waitbench::Error>(())
//! ```
//!
//! What this documentation shows is stable. The hidden modules serve the
//! `waitbench` program alone, and change with it. The default feature `program` builds it;
//! with `default-features = false`, the library needs only the system crates.

// Much of what each system offers is used by the program alone.
#![cfg_attr(not(feature = "program"), allow(dead_code, unused_imports))]

mod error;
mod layout;
mod os;
pub mod waitset;

#[cfg(feature = "program")]
#[doc(hidden)]
pub mod affinity;
#[doc(hidden)]
pub mod atomic;
#[doc(hidden)]
pub mod clock;
#[cfg(feature = "program")]
#[doc(hidden)]
pub mod counters;
#[doc(hidden)]
pub mod cpu;
#[doc(hidden)]
pub mod file;
#[doc(hidden)]
pub mod futex_hash;
#[doc(hidden)]
pub mod ipc;
#[doc(hidden)]
pub mod kernel_log;
#[doc(hidden)]
pub mod latch;
#[doc(hidden)]
pub mod limits;
#[cfg(feature = "program")]
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod marker;
#[doc(hidden)]
pub mod memory;
#[doc(hidden)]
pub mod mutex;
#[doc(hidden)]
pub mod plain;
#[doc(hidden)]
pub mod policy;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod scheduling;
#[cfg(feature = "program")]
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod shared;
#[doc(hidden)]
pub mod socket;
#[cfg(feature = "program")]
#[doc(hidden)]
pub mod topology;
#[cfg(feature = "program")]
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod usage;
#[doc(hidden)]
pub mod workers;

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::time::Duration;

pub use error::{Error, Result};
#[doc(hidden)]
pub use error::{NameCall, retry_eintr};
pub use layout::{Channel, Layout, Scope, Sets, Stride, Trigger};
#[doc(hidden)]
pub use layout::{Drain, Sharing};

/// A place where one worker sleeps. Slots are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

/// How a wait with a timeout has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    /// It took a wake.
    Woken,
    /// Its time ran out, and it took no wake.
    Expired,
}

/// A row of slots that workers sleep on and wake each other through.
///
/// - Each wake ends exactly one wait on its slot, and none on any other.
/// - A wake that comes before its wait is kept. A slot keeps at least 100.
/// - Nothing else ends a wait: not a signal, nor a spurious wakeup.
/// - What a worker wrote before a wake is visible after the wait it ends.
/// - `wake` and `wait` neither allocate nor lock, except that a condition variable has its mutex.
/// - Dropping the set and its waiters releases every kernel object. A forked
///   child that drops its copy leaves the parent's set as it is.
///
/// Naming a slot that the set does not have is a bug, and panics. So does using a
/// waiter with another set, unless the waiter is only a [`Slot`], which fits any.
pub trait WaitSet: Sized + Sync {
    /// The state that one worker needs to sleep on one slot.
    type Waiter<'set>
    where
        Self: 'set;

    /// Makes all that workers share. Call it before any of them starts.
    fn create(slots: usize, layout: Layout) -> Result<Self>;

    /// Makes a waiter. Call it in the worker that will wait, because a kqueue
    /// does not survive `fork`. If a slot has several, a wake ends the wait of one.
    fn attach(&self, slot: Slot) -> Result<Self::Waiter<'_>>;

    /// Ends the slot's current or next wait. Any worker may call it.
    fn wake(&self, slot: Slot) -> Result<()>;

    /// Returns once the waiter's slot has been woken, sleeping if need be.
    fn wait(&self, waiter: &mut Self::Waiter<'_>) -> Result<()>;

    /// Like `wait`, but gives up after `timeout`. A signal may start that time anew.
    /// It is [`Error::Unavailable`] where the primitive has no timeout.
    fn wait_for(&self, _waiter: &mut Self::Waiter<'_>, _timeout: Duration) -> Result<Waited> {
        Err(Error::lacks("timeout"))
    }

    /// Makes `count` wakes of one slot in one call, or is [`Error::Unavailable`].
    fn wake_many(&self, _slot: Slot, _count: u16) -> Result<()> {
        Err(Error::lacks("call that wakes several sleepers"))
    }

    /// Whose wake the last wait took, if the set lets a waiter take those of other slots.
    #[doc(hidden)]
    fn last_taken(&self, _waiter: &Self::Waiter<'_>) -> Option<Slot> {
        None
    }

    /// Wakes each of the slots, with as few calls as the primitive allows.
    /// `own` is any waiter of the calling worker.
    fn wake_each(&self, _own: &mut Self::Waiter<'_>, slots: &[Slot]) -> Result<()> {
        slots.iter().try_for_each(|&slot| self.wake(slot))
    }
}

/// A [`WaitSet`] whose slots are semaphores.
pub trait Semaphores: WaitSet {
    /// Destroys every semaphore and makes it again, keeping the memory.
    fn renew(&mut self) -> Result<()>;

    /// The addresses that a slot occupies, unless it lives in the kernel.
    fn extent(&self, _slot: Slot) -> Option<Range<usize>> {
        None
    }
}

/// A way to sleep until one of several descriptors is readable.
/// [`waitset::Piped`] makes a [`WaitSet`] of any of them.
pub trait Multiplexer: 'static {
    /// The descriptors that one worker watches.
    type Set<'fd>;

    /// Whether an event may wake only one of the sets that watch its descriptor.
    const IS_EXCLUSIVE: bool = false;

    /// Registers the descriptors. Call it in the worker that will wait.
    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Self::Set<'_>>;

    /// Destroys the registration and makes it again, keeping the memory.
    fn renew(set: &mut Self::Set<'_>) -> Result<()>;

    /// Sleeps until something is readable, and gives the positions in
    /// `descriptors` of one or more that are. It is level-triggered: a
    /// descriptor is reported again for as long as it stays readable.
    fn wait<'a>(set: &'a mut Self::Set<'_>) -> Result<&'a [usize]>;

    /// Like `wait`, but gives no position once `timeout` has passed. A signal may start that
    /// time anew. It is [`Error::Unavailable`] where the system has no timeout this fine.
    fn wait_for<'a>(_set: &'a mut Self::Set<'_>, _timeout: Duration) -> Result<&'a [usize]> {
        Err(Error::lacks("timeout"))
    }

    /// Like `watch`, but a descriptor is reported only when something new has arrived.
    /// It is [`Error::Unavailable`] where the multiplexer cannot do that.
    fn watch_edges(_descriptors: Vec<BorrowedFd<'_>>) -> Result<Self::Set<'_>> {
        Err(Error::lacks("edge trigger"))
    }
}
