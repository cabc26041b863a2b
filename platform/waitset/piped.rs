//! A wait set made of a multiplexer and one pipe or eventfd per slot.
//!
//! wake: `write`. wait: the multiplexer's call, then `read`.

use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{pipe, read, write};

use crate::{Channel, Error, Layout, Multiplexer, NameCall, Result, Slot, WaitSet, limits, os};

/// A descriptor that is readable while it holds a wake that nobody has consumed.
pub struct WakeFd {
    reader: OwnedFd,
    /// An eventfd is its own writer.
    writer: Option<OwnedFd>,
    message_length: usize,
}

impl WakeFd {
    pub fn new(channel: Channel) -> Result<Self> {
        let wake_fd = match channel {
            Channel::Pipe => {
                let (reader, writer) = pipe().in_call("pipe")?;
                Self { reader, writer: Some(writer), message_length: 1 }
            }
            Channel::Eventfd => Self { reader: os::eventfd()?, writer: None, message_length: 8 },
        };
        // If `read` could block, it would hide a multiplexer that returned too soon.
        fcntl(&wake_fd.reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).in_call("fcntl")?;
        Ok(wake_fd)
    }

    #[inline(always)]
    pub fn notify(&self) -> Result<()> {
        let writer = self.writer.as_ref().unwrap_or(&self.reader);
        let one = 1_u64.to_ne_bytes();
        crate::retry_eintr(|| write(writer, &one[..self.message_length])).in_call("write").map(drop)
    }

    /// Takes one wake, and tells whether there was one.
    #[inline(always)]
    pub fn consume(&self) -> Result<bool> {
        match read(&self.reader, &mut [0; 8][..self.message_length]) {
            Ok(1..) => Ok(true),
            Ok(0) => Err(Error::call("read", Errno::EPIPE)),
            Err(Errno::EAGAIN) => Ok(false),
            Err(errno) => Err(Error::call("read", errno)),
        }
    }

    /// Sleeps in a set that watches this descriptor, until it has taken one wake.
    #[inline(always)]
    pub fn wait_in<M: Multiplexer>(&self, set: &mut M::Set<'_>) -> Result<()> {
        loop {
            M::wait(set)?;
            if self.consume()? {
                return Ok(());
            }
        }
    }
}

impl AsFd for WakeFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

/// Sleeps in the multiplexer `M`, and is woken through a descriptor.
pub struct Piped<M> {
    wake_fds: Vec<WakeFd>,
    multiplexer: PhantomData<fn() -> M>,
}

pub struct Waiter<'set, M: Multiplexer> {
    owner: &'set Piped<M>,
    wake_fd: &'set WakeFd,
    set: M::Set<'set>,
}

impl<M: Multiplexer> WaitSet for Piped<M> {
    type Waiter<'set> = Waiter<'set, M>;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        // Two ends of a pipe, and the multiplexer's own descriptor.
        limits::need_descriptors(slots.saturating_mul(3))?;
        let wake_fds = (0..slots).map(|_| WakeFd::new(layout.channel)).collect::<Result<_>>()?;
        Ok(Self { wake_fds, multiplexer: PhantomData })
    }

    fn attach(&self, slot: Slot) -> Result<Waiter<'_, M>> {
        let wake_fd = &self.wake_fds[slot.0];
        Ok(Waiter { owner: self, wake_fd, set: M::watch(vec![wake_fd.as_fd()])? })
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.wake_fds[slot.0].notify()
    }

    #[inline(always)]
    fn wait(&self, waiter: &mut Waiter<'_, M>) -> Result<()> {
        super::assert_owns(self, waiter.owner);
        waiter.wake_fd.wait_in::<M>(&mut waiter.set)
    }
}
