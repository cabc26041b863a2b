//! One file per primitive. Every name exists on every system: where the
//! primitive does not, creating it gives [`Error::Unavailable`](crate::Error).
//!
//! Wakes and waits are always inlined. With Spectre mitigations on, each frame
//! that lives across a system call costs a mispredicted return, which C's
//! loops do not pay.

mod absent;
#[cfg(target_os = "linux")]
mod epoll;
mod futex;
mod futex_word;
#[cfg(target_os = "linux")]
mod io_uring;
#[cfg(not(target_os = "linux"))]
mod kqueue;
mod piped;
mod poll;
mod posix_named_sem;
#[cfg(not(target_os = "macos"))]
mod posix_sem;
mod select;
mod sysv_lease;
mod sysv_sem;

#[cfg(target_os = "linux")]
pub use absent::Kqueue;
#[cfg(target_os = "macos")]
pub use absent::PosixSem;
#[cfg(not(target_os = "linux"))]
pub use absent::{Epoll, EpollExclusive, IoUring};
#[cfg(not(target_os = "linux"))]
pub use kqueue::Kqueue;
#[cfg(not(target_os = "macos"))]
pub use posix_sem::PosixSem;
#[cfg(target_os = "linux")]
pub use {
    epoll::{Epoll, EpollExclusive},
    io_uring::IoUring,
};

pub use futex::Futex;
pub use piped::Piped;
#[doc(hidden)]
pub use piped::WakeFd;
pub use poll::Poll;
pub use posix_named_sem::PosixNamedSem;
pub use select::Select;
pub use sysv_sem::SysvSem;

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
