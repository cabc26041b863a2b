//! Stand-ins for what this system lacks, so that callers need no `cfg`.
//! None can be created.

use std::convert::Infallible;
use std::os::fd::BorrowedFd;

use crate::{Error, Multiplexer, Result};

macro_rules! absent_multiplexer {
    ($name:ident, $reason:literal) => {
        #[doc = $reason]
        pub enum $name {}

        impl Multiplexer for $name {
            type Set<'fd> = Infallible;

            fn watch(_: Vec<BorrowedFd<'_>>) -> Result<Infallible> {
                Err(Error::Unavailable($reason.into()))
            }

            fn renew(set: &mut Infallible) -> Result<()> {
                match *set {}
            }

            fn wait(set: &mut Infallible) -> Result<&[usize]> {
                match *set {}
            }
        }
    };
}

#[cfg(target_os = "linux")]
absent_multiplexer!(Kqueue, "kqueue needs FreeBSD or macOS");
#[cfg(not(target_os = "linux"))]
absent_multiplexer!(Epoll, "epoll needs Linux");
#[cfg(not(target_os = "linux"))]
absent_multiplexer!(EpollExclusive, "epoll needs Linux");
#[cfg(not(target_os = "linux"))]
absent_multiplexer!(IoUring, "io_uring needs Linux");

#[cfg(target_os = "macos")]
pub use unnamed::PosixSem;

#[cfg(target_os = "macos")]
mod unnamed {
    use crate::{Error, Layout, Result, Semaphores, Slot, WaitSet};

    /// macOS answers `sem_init` with ENOSYS.
    pub enum PosixSem {}

    impl WaitSet for PosixSem {
        type Waiter<'set> = Slot;

        fn create(_: usize, _: Layout) -> Result<Self> {
            let reason = "macOS has no unnamed POSIX semaphores; try: posix-named-sem";
            Err(Error::Unavailable(reason.into()))
        }

        fn attach(&self, _: Slot) -> Result<Slot> {
            match *self {}
        }

        fn wake(&self, _: Slot) -> Result<()> {
            match *self {}
        }

        fn wait(&self, _: &mut Slot) -> Result<()> {
            match *self {}
        }
    }

    impl Semaphores for PosixSem {
        fn renew(&mut self) -> Result<()> {
            match *self {}
        }
    }
}
