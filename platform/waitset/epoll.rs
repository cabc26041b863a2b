//! watch: `epoll_create1`, then `epoll_ctl` per descriptor. wait: `epoll_wait`.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::epoll::{self, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use super::timeout;
use crate::{Error, Multiplexer, NameCall, Result, Trigger, retry_eintr};

/// epoll(7), level-triggered.
pub type Epoll = EpollWith<false>;

/// epoll(7) with EPOLLEXCLUSIVE: an event need wake only one of the sets that watch it.
pub type EpollExclusive = EpollWith<true>;

pub enum EpollWith<const EXCLUSIVE: bool> {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    flags: EpollFlags,
    instance: epoll::Epoll,
    events: Events,
}

/// Room for what one wait reports.
pub struct Events {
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
            events: Events::with_room(descriptors.len()),
            flags,
            descriptors,
        })
    }
}

impl Events {
    pub fn with_room(count: usize) -> Self {
        Self { events: vec![EpollEvent::empty(); count], ready: Vec::with_capacity(count) }
    }

    #[inline(always)]
    fn wait(&mut self, instance: &epoll::Epoll, timeout: Option<Duration>) -> Result<&[usize]> {
        let count = match timeout {
            None => self.sleep(instance, EpollTimeout::NONE),
            Some(timeout) => match timeout::in_whole_milliseconds(timeout) {
                Some(timeout) => self.sleep(instance, timeout),
                None => self.sleep_precisely(instance, &timeout::relative(timeout)),
            },
        }?;
        Ok(self.positions(count))
    }

    #[inline(always)]
    fn sleep(&mut self, instance: &epoll::Epoll, timeout: EpollTimeout) -> Result<usize> {
        retry_eintr(|| instance.wait(&mut self.events, timeout)).in_call("epoll_wait")
    }

    /// The call came with Linux 5.11, and its wrapper only with glibc 2.35.
    #[inline(always)]
    fn sleep_precisely(
        &mut self,
        instance: &epoll::Epoll,
        timeout: &libc::timespec,
    ) -> Result<usize> {
        let fd = instance.0.as_raw_fd();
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
        set.events.wait(&set.instance, None)
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        set.events.wait(&set.instance, Some(timeout))
    }
}

/// An instance that several workers may wait on, and whose descriptors can be armed again.
pub struct Instance(epoll::Epoll, EpollFlags);

impl Instance {
    pub fn watch(descriptors: &[BorrowedFd<'_>], trigger: Trigger) -> Result<Self> {
        let flags = match trigger {
            Trigger::Level => EpollFlags::EPOLLIN,
            Trigger::Edge => EpollFlags::EPOLLIN | EpollFlags::EPOLLET,
            Trigger::Oneshot => EpollFlags::EPOLLIN | EpollFlags::EPOLLONESHOT,
        };
        Ok(Self(register(descriptors, flags)?, flags))
    }

    /// A descriptor that is readable is then reported anew.
    #[inline(always)]
    pub fn arm(&self, descriptor: BorrowedFd<'_>, position: usize) -> Result<()> {
        self.0
            .modify(descriptor, &mut EpollEvent::new(self.1, position as u64))
            .in_call("epoll_ctl")
    }

    #[inline(always)]
    pub fn wait<'a>(
        &self,
        events: &'a mut Events,
        timeout: Option<Duration>,
    ) -> Result<&'a [usize]> {
        events.wait(&self.0, timeout)
    }
}
