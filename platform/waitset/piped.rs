//! A wait set made of a multiplexer and one pipe or eventfd per slot.
//!
//! wake: `write`. wait: the multiplexer's call, then `read`.

use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{pipe, read, write};

use crate::{Called, Channel, Error, Layout, Multiplexer, Result, Slot, WaitSet, limits, os};

/// A descriptor that is readable while it has been rung more often than answered.
pub struct Bell {
    reader: OwnedFd,
    /// An eventfd is its own writer.
    writer: Option<OwnedFd>,
    message_length: usize,
}

impl Bell {
    pub fn new(channel: Channel) -> Result<Self> {
        let bell = match channel {
            Channel::Pipe => {
                let (reader, writer) = pipe().called("pipe")?;
                Self { reader, writer: Some(writer), message_length: 1 }
            }
            Channel::Eventfd => Self { reader: os::eventfd()?, writer: None, message_length: 8 },
        };
        // If `read` could block, it would hide a multiplexer that returned too soon.
        fcntl(&bell.reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).called("fcntl")?;
        Ok(bell)
    }

    #[inline(always)]
    pub fn ring(&self) -> Result<()> {
        let writer = self.writer.as_ref().unwrap_or(&self.reader);
        let one = 1_u64.to_ne_bytes();
        crate::restart(|| write(writer, &one[..self.message_length])).called("write").map(drop)
    }

    /// Takes one ring, and tells whether there was one.
    #[inline(always)]
    pub fn answer(&self) -> Result<bool> {
        match read(&self.reader, &mut [0; 8][..self.message_length]) {
            Ok(1..) => Ok(true),
            Ok(0) => Err(Error::call("read", Errno::EPIPE)),
            Err(Errno::EAGAIN) => Ok(false),
            Err(errno) => Err(Error::call("read", errno)),
        }
    }

    /// Sleeps in a set that watches this bell, until it has taken one ring.
    #[inline(always)]
    pub fn wait_in<M: Multiplexer>(&self, set: &mut M::Set<'_>) -> Result<()> {
        loop {
            M::wait(set)?;
            if self.answer()? {
                return Ok(());
            }
        }
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

/// Sleeps in the multiplexer `M`, and is woken through a descriptor.
pub struct Piped<M> {
    bells: Vec<Bell>,
    multiplexer: PhantomData<fn() -> M>,
}

pub struct Waiter<'set, M: Multiplexer> {
    bell: &'set Bell,
    set: M::Set<'set>,
}

impl<M: Multiplexer> WaitSet for Piped<M> {
    type Waiter<'set> = Waiter<'set, M>;

    fn create(slots: usize, layout: Layout) -> Result<Self> {
        // Two ends of a pipe, and the multiplexer's own descriptor.
        limits::need_descriptors(slots.saturating_mul(3))?;
        let bells = (0..slots).map(|_| Bell::new(layout.channel)).collect::<Result<_>>()?;
        Ok(Self { bells, multiplexer: PhantomData })
    }

    fn attach(&self, slot: Slot) -> Result<Waiter<'_, M>> {
        let bell = &self.bells[slot.0];
        Ok(Waiter { bell, set: M::watch(vec![bell.as_fd()])? })
    }

    #[inline(always)]
    fn wake(&self, slot: Slot) -> Result<()> {
        self.bells[slot.0].ring()
    }

    #[inline(always)]
    fn wait(&self, waiter: &mut Waiter<'_, M>) -> Result<()> {
        waiter.bell.wait_in::<M>(&mut waiter.set)
    }
}
