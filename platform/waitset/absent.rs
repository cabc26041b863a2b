//! Stand-ins for what this system lacks, so that callers need no `cfg`.
//! None can be created.

use std::convert::Infallible;
use std::os::fd::BorrowedFd;

use crate::{Error, Layout, Multiplexer, Result, Semaphores, Slot, WaitSet};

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

macro_rules! absent_semaphores {
    ($name:ident, $reason:literal) => {
        #[doc = $reason]
        pub enum $name {}

        impl WaitSet for $name {
            type Waiter<'set> = Slot;

            fn create(_: usize, _: Layout) -> Result<Self> {
                Err(Error::Unavailable($reason.into()))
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

        impl Semaphores for $name {
            fn renew(&mut self) -> Result<()> {
                match *self {}
            }
        }

        impl super::EmptyCalls for $name {
            fn wait_in_vain(&self, _: &mut Slot) -> Result<()> {
                match *self {}
            }
        }
    };
}

#[cfg(target_os = "linux")]
absent_semaphores!(KqueueUser, "kqueue needs FreeBSD or macOS");
#[cfg(not(target_os = "linux"))]
absent_semaphores!(IoUringFutex, "io_uring needs Linux");
#[cfg(target_os = "macos")]
absent_semaphores!(PosixSem, "macOS has no unnamed POSIX semaphores; try: posix-named-sem");
