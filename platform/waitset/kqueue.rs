//! watch: `kqueue`, then one `kevent` for all descriptors. wait: `kevent`.

use std::os::fd::{AsRawFd, BorrowedFd};

use nix::sys::event::{self, EvFlags, EventFilter, FilterFlag, KEvent};

use crate::{Multiplexer, NameCall, Result, retry_eintr};

/// kqueue(2), level-triggered.
pub enum Kqueue {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    queue: event::Kqueue,
    /// Carries changes to the kernel, and events back.
    events: Vec<KEvent>,
    ready: Vec<usize>,
}

#[inline]
fn register(descriptors: &[BorrowedFd<'_>], changes: &mut Vec<KEvent>) -> Result<event::Kqueue> {
    changes.clear();
    changes.extend((0..).zip(descriptors).map(|(position, fd)| {
        let ident = fd.as_raw_fd() as usize;
        let filter = EventFilter::EVFILT_READ;
        KEvent::new(ident, filter, EvFlags::EV_ADD, FilterFlag::empty(), 0, position)
    }));
    let queue = event::Kqueue::new().in_call("kqueue")?;
    // With no room for events the call returns at once, and a failed change sets errno.
    retry_eintr(|| queue.kevent(changes, &mut [], None)).in_call("kevent")?;
    Ok(queue)
}

impl Multiplexer for Kqueue {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        let mut events = Vec::new();
        let queue = register(&descriptors, &mut events)?;
        Ok(Set { ready: Vec::with_capacity(descriptors.len()), descriptors, queue, events })
    }

    #[inline]
    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.queue = register(&set.descriptors, &mut set.events)?;
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        let count =
            retry_eintr(|| set.queue.kevent(&[], &mut set.events, None)).in_call("kevent")?;
        set.ready.clear();
        set.ready.extend(set.events[..count].iter().map(|event| event.udata() as usize));
        Ok(&set.ready)
    }
}
