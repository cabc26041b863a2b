//! watch: `kqueue`, then one `kevent` for all descriptors. wait: `kevent`.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use nix::sys::event::{self, EvFlags, EventFilter, FilterFlag, KEvent};

use crate::{Multiplexer, NameCall, Result, Trigger, retry_eintr};

/// kqueue(2), level-triggered.
pub enum Kqueue {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    flags: EvFlags,
    queue: event::Kqueue,
    events: Events,
}

/// Room for what one wait reports.
pub struct Events {
    /// Carries changes to the kernel, and events back.
    events: Vec<KEvent>,
    ready: Vec<usize>,
}

#[inline(always)]
fn change(descriptor: BorrowedFd<'_>, flags: EvFlags, position: usize) -> KEvent {
    let ident = descriptor.as_raw_fd() as usize;
    KEvent::new(ident, EventFilter::EVFILT_READ, flags, FilterFlag::empty(), 0, position as isize)
}

#[inline]
fn register(
    descriptors: &[BorrowedFd<'_>],
    flags: EvFlags,
    changes: &mut Vec<KEvent>,
) -> Result<event::Kqueue> {
    changes.clear();
    changes
        .extend(descriptors.iter().enumerate().map(|(position, &fd)| change(fd, flags, position)));
    let queue = event::Kqueue::new().in_call("kqueue")?;
    // With no room for events the call returns at once, and a failed change sets errno.
    retry_eintr(|| queue.kevent(changes, &mut [], None)).in_call("kevent")?;
    Ok(queue)
}

impl<'fd> Set<'fd> {
    fn new(descriptors: Vec<BorrowedFd<'fd>>, flags: EvFlags) -> Result<Self> {
        let mut events = Events::with_room(descriptors.len());
        let queue = register(&descriptors, flags, &mut events.events)?;
        Ok(Self { descriptors, flags, queue, events })
    }
}

impl Events {
    pub fn with_room(count: usize) -> Self {
        let blank =
            KEvent::new(0, EventFilter::EVFILT_READ, EvFlags::empty(), FilterFlag::empty(), 0, 0);
        Self { events: vec![blank; count], ready: Vec::with_capacity(count) }
    }

    #[inline(always)]
    fn wait(&mut self, queue: &event::Kqueue, timeout: Option<Duration>) -> Result<&[usize]> {
        let timeout = timeout.map(super::timeout::relative);
        let count =
            retry_eintr(|| queue.kevent(&[], &mut self.events, timeout)).in_call("kevent")?;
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
        set.queue = register(&set.descriptors, set.flags, &mut set.events.events)?;
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        set.events.wait(&set.queue, None)
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        set.events.wait(&set.queue, Some(timeout))
    }
}

/// A queue that several threads may wait on, and whose descriptors can be armed again.
pub struct Instance(event::Kqueue, EvFlags);

impl Instance {
    pub fn watch(descriptors: &[BorrowedFd<'_>], trigger: Trigger) -> Result<Self> {
        let flags = match trigger {
            Trigger::Level => EvFlags::EV_ADD,
            Trigger::Edge => EvFlags::EV_ADD | EvFlags::EV_CLEAR,
            Trigger::Oneshot => EvFlags::EV_ADD | EvFlags::EV_ONESHOT,
        };
        Ok(Self(register(descriptors, flags, &mut Vec::new())?, flags))
    }

    /// A descriptor that is readable is then reported anew.
    #[inline(always)]
    pub fn arm(&self, descriptor: BorrowedFd<'_>, position: usize) -> Result<()> {
        retry_eintr(|| self.0.kevent(&[change(descriptor, self.1, position)], &mut [], None))
            .in_call("kevent")
            .map(drop)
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
