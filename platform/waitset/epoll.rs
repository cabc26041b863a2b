//! watch: `epoll_create1`, then `epoll_ctl` per descriptor. wait: `epoll_wait`.

use std::os::fd::BorrowedFd;

use nix::errno::Errno;
use nix::sys::epoll::{self, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use crate::{Error, Multiplexer, NameCall, Result, retry_eintr};

/// epoll(7), level-triggered.
pub type Epoll = EpollWith<false>;

/// epoll(7) with EPOLLEXCLUSIVE: an event need wake only one of the sets that watch it.
pub type EpollExclusive = EpollWith<true>;

pub enum EpollWith<const EXCLUSIVE: bool> {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    instance: epoll::Epoll,
    events: Vec<EpollEvent>,
    ready: Vec<usize>,
}

#[inline]
fn register(descriptors: &[BorrowedFd<'_>], exclusive: bool) -> Result<epoll::Epoll> {
    let instance = epoll::Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).in_call("epoll_create1")?;
    let mut flags = EpollFlags::EPOLLIN;
    flags.set(EpollFlags::EPOLLEXCLUSIVE, exclusive);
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

impl<const EXCLUSIVE: bool> Multiplexer for EpollWith<EXCLUSIVE> {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        Ok(Set {
            instance: register(&descriptors, EXCLUSIVE)?,
            events: vec![EpollEvent::empty(); descriptors.len()],
            ready: Vec::with_capacity(descriptors.len()),
            descriptors,
        })
    }

    #[inline]
    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.instance = register(&set.descriptors, EXCLUSIVE)?;
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        let count = retry_eintr(|| set.instance.wait(&mut set.events, EpollTimeout::NONE))
            .in_call("epoll_wait")?;
        set.ready.clear();
        set.ready.extend(set.events[..count].iter().map(|event| event.data() as usize));
        Ok(&set.ready)
    }
}
