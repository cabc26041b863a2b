//! watch: `kqueue`, then one `kevent` for all descriptors. wait: `kevent`.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use nix::sys::event::{self, EvFlags, EventFilter, FilterFlag, KEvent};

use crate::{Multiplexer, NameCall, Result, retry_eintr};

/// kqueue(2), level-triggered.
pub enum Kqueue {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    flags: EvFlags,
    queue: event::Kqueue,
    /// Carries changes to the kernel, and events back.
    events: Vec<KEvent>,
    ready: Vec<usize>,
}

#[inline]
fn register(
    descriptors: &[BorrowedFd<'_>],
    flags: EvFlags,
    changes: &mut Vec<KEvent>,
) -> Result<event::Kqueue> {
    changes.clear();
    changes.extend((0..).zip(descriptors).map(|(position, fd)| {
        let ident = fd.as_raw_fd() as usize;
        let filter = EventFilter::EVFILT_READ;
        KEvent::new(ident, filter, flags, FilterFlag::empty(), 0, position)
    }));
    let queue = event::Kqueue::new().in_call("kqueue")?;
    // With no room for events the call returns at once, and a failed change sets errno.
    retry_eintr(|| queue.kevent(changes, &mut [], None)).in_call("kevent")?;
    Ok(queue)
}

impl<'fd> Set<'fd> {
    fn new(descriptors: Vec<BorrowedFd<'fd>>, flags: EvFlags) -> Result<Self> {
        let mut events = Vec::new();
        let queue = register(&descriptors, flags, &mut events)?;
        Ok(Self { ready: Vec::with_capacity(descriptors.len()), descriptors, flags, queue, events })
    }

    #[inline(always)]
    fn sleep(&mut self, timeout: Option<libc::timespec>) -> Result<&[usize]> {
        let count =
            retry_eintr(|| self.queue.kevent(&[], &mut self.events, timeout)).in_call("kevent")?;
        self.ready.clear();
        self.ready.extend(self.events[..count].iter().map(|event| event.udata() as usize));
        Ok(&self.ready)
    }
}

impl Multiplexer for Kqueue {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        Set::new(descriptors, EvFlags::EV_ADD)
    }

    fn watch_edges(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        Set::new(descriptors, EvFlags::EV_ADD | EvFlags::EV_CLEAR)
    }

    #[inline]
    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.queue = register(&set.descriptors, set.flags, &mut set.events)?;
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        set.sleep(None)
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        set.sleep(Some(super::timeout::relative(timeout)))
    }
}
