//! watch: `epoll_create1`, then `epoll_ctl` per descriptor. wait: `epoll_wait`.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::epoll::{self, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use super::timeout;
use crate::{Error, Multiplexer, NameCall, Result, retry_eintr};

/// epoll(7), level-triggered.
pub type Epoll = EpollWith<false>;

/// epoll(7) with EPOLLEXCLUSIVE: an event need wake only one of the sets that watch it.
pub type EpollExclusive = EpollWith<true>;

pub enum EpollWith<const EXCLUSIVE: bool> {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    flags: EpollFlags,
    instance: epoll::Epoll,
    events: Vec<EpollEvent>,
    ready: Vec<usize>,
}

#[inline(always)]
fn register(descriptors: &[BorrowedFd<'_>], flags: EpollFlags) -> Result<epoll::Epoll> {
    let instance = epoll::Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).in_call("epoll_create1")?;

    for (position, fd) in (0..).zip(descriptors) {
        instance.add(fd, EpollEvent::new(flags, position)).map_err(|errno| match errno {
            Errno::ENOSPC => Error::Unavailable(format!(
                "cannot watch {} descriptors; try: raising the sysctl fs.epoll.max_user_watches",
                descriptors.len()
            )),
            _ => Error::call("epoll_ctl", errno),
        })?;
    }
    Ok(instance)
}

impl<'fd> Set<'fd> {
    fn new(
        descriptors: Vec<BorrowedFd<'fd>>,
        mut flags: EpollFlags,
        exclusive: bool,
    ) -> Result<Self> {
        flags.set(EpollFlags::EPOLLEXCLUSIVE, exclusive);
        Ok(Self {
            instance: register(&descriptors, flags)?,
            events: vec![EpollEvent::empty(); descriptors.len()],
            ready: Vec::with_capacity(descriptors.len()),
            flags,
            descriptors,
        })
    }

    #[inline(always)]
    fn sleep(&mut self, timeout: EpollTimeout) -> Result<usize> {
        retry_eintr(|| self.instance.wait(&mut self.events, timeout)).in_call("epoll_wait")
    }

    /// The call came with Linux 5.11, and its wrapper only with glibc 2.35.
    #[inline(always)]
    fn sleep_precisely(&mut self, timeout: &libc::timespec) -> Result<usize> {
        let fd = self.instance.0.as_raw_fd();
        let events = self.events.as_mut_ptr();
        let room = self.events.len();
        let call = || {
            // SAFETY: there is room for that many events, and the signal mask is null.
            Errno::result(unsafe {
                libc::syscall(
                    libc::SYS_epoll_pwait2,
                    fd,
                    events,
                    room,
                    timeout,
                    null::<()>(),
                    0_usize,
                )
            })
        };
        Ok(retry_eintr(call).in_call("epoll_pwait2")? as usize)
    }

    #[inline(always)]
    fn positions(&mut self, count: usize) -> &[usize] {
        self.ready.clear();
        self.ready.extend(self.events[..count].iter().map(|event| event.data() as usize));
        &self.ready
    }
}

impl<const EXCLUSIVE: bool> Multiplexer for EpollWith<EXCLUSIVE> {
    type Set<'fd> = Set<'fd>;

    const IS_EXCLUSIVE: bool = EXCLUSIVE;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        Set::new(descriptors, EpollFlags::EPOLLIN, EXCLUSIVE)
    }

    fn watch_edges(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        Set::new(descriptors, EpollFlags::EPOLLIN | EpollFlags::EPOLLET, EXCLUSIVE)
    }

    #[inline(always)]
    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.instance = register(&set.descriptors, set.flags)?;
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        let count = set.sleep(EpollTimeout::NONE)?;
        Ok(set.positions(count))
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        let count = match timeout::in_whole_milliseconds(timeout) {
            Some(timeout) => set.sleep(timeout),
            None => set.sleep_precisely(&timeout::relative(timeout)),
        }?;
        Ok(set.positions(count))
    }
}
