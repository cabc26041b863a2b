//! One file per primitive. Every name exists on every system: where the
//! primitive does not, creating it gives [`Error::Unavailable`](crate::Error).
//!
//! Wakes and waits are always inlined. With Spectre mitigations on, each frame
//! that lives across a system call costs a mispredicted return, which C's
//! loops do not pay.

mod absent;
mod blocking_read;
mod condvar;
#[cfg(target_os = "linux")]
mod epoll;
mod futex;
mod futex_word;
#[cfg(target_os = "linux")]
mod io_uring;
#[cfg(target_os = "linux")]
mod io_uring_futex;
#[cfg(not(target_os = "linux"))]
mod kqueue;
#[cfg(not(target_os = "linux"))]
mod kqueue_user;
mod piped;
mod poll;
mod pooled;
mod posix_named_sem;
#[cfg(not(target_os = "macos"))]
mod posix_sem;
mod requeue;
#[cfg(target_os = "linux")]
mod ring;
mod select;
mod sysv_lease;
mod sysv_sem;
mod timeout;
mod wake_fd;

#[cfg(target_os = "macos")]
pub use absent::PosixSem;
#[cfg(not(target_os = "linux"))]
pub use absent::{Epoll, EpollExclusive, IoUring, IoUringFutex};
#[cfg(target_os = "linux")]
pub use absent::{Kqueue, KqueueUser};
#[cfg(not(target_os = "macos"))]
pub use posix_sem::PosixSem;
#[cfg(target_os = "linux")]
pub use {
    epoll::{Epoll, EpollExclusive},
    io_uring::IoUring,
    io_uring_futex::IoUringFutex,
};
#[cfg(not(target_os = "linux"))]
pub use {kqueue::Kqueue, kqueue_user::KqueueUser};

#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use epoll::{Events, Instance};
#[cfg(not(target_os = "linux"))]
#[doc(hidden)]
pub use kqueue::{Events, Instance};
#[doc(hidden)]
pub use {pooled::Pooled, requeue::Requeue};

pub use blocking_read::BlockingRead;
pub use condvar::PthreadCondvar;
pub use futex::Futex;
pub use piped::Piped;
pub use poll::Poll;
pub use posix_named_sem::PosixNamedSem;
pub use select::Select;
pub use sysv_sem::SysvSem;
#[doc(hidden)]
pub use wake_fd::WakeFd;

use crate::{Error, Result, WaitSet};

/// Calls that enter the kernel and find nothing to do. The waiter's slot must never be woken.
#[doc(hidden)]
pub trait EmptyCalls: WaitSet {
    fn wait_in_vain(&self, waiter: &mut Self::Waiter<'_>) -> Result<()>;

    fn wake_nobody(&self, _waiter: &mut Self::Waiter<'_>) -> Result<()> {
        Err(Error::Failed("only a futex can wake nobody".into()))
    }
}

/// A waiter that sleeps on its own set would miss this one's wakes.
#[inline(always)]
fn assert_owns<S>(set: &S, waiters_set: &S) {
    assert!(std::ptr::eq(set, waiters_set), "the waiter belongs to another set");
}

/// Removes the semaphores that killed processes of this user left behind.
/// Those of living processes, and of other programs, are untouched.
pub fn reclaim() {
    sysv_lease::reclaim();
    posix_named_sem::reclaim();
}
