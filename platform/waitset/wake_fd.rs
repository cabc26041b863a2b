//! A pipe or an eventfd that counts wakes.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::{pipe, read, write};

use crate::{Channel, Error, Multiplexer, NameCall, Result, Waited, os, retry_eintr};

/// A descriptor that is readable while it holds a wake that nobody has consumed.
pub struct WakeFd {
    reader: OwnedFd,
    /// An eventfd is its own writer.
    writer: Option<OwnedFd>,
    message_length: usize,
}

impl WakeFd {
    /// For a multiplexer. If `read` could block, it would hide one that returned too soon.
    pub fn new(channel: Channel) -> Result<Self> {
        let wake_fd = Self::blocking(channel)?;
        fcntl(&wake_fd.reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).in_call("fcntl")?;
        Ok(wake_fd)
    }

    pub(super) fn blocking(channel: Channel) -> Result<Self> {
        match channel {
            Channel::Pipe => {
                let (reader, writer) = pipe().in_call("pipe")?;
                Ok(Self { reader, writer: Some(writer), message_length: 1 })
            }
            Channel::Eventfd => {
                Ok(Self { reader: os::eventfd()?, writer: None, message_length: 8 })
            }
            Channel::User => Err(Error::Unavailable(
                "channel=user is kqueue's EVFILT_USER, and cannot stand in for a descriptor".into(),
            )),
        }
    }

    #[inline(always)]
    pub fn notify(&self) -> Result<()> {
        let writer = self.writer.as_ref().unwrap_or(&self.reader);
        let one = 1_u64.to_ne_bytes();
        retry_eintr(|| write(writer, &one[..self.message_length])).in_call("write").map(drop)
    }

    #[inline(always)]
    pub(super) fn notify_many(&self, count: u16) -> Result<()> {
        static BYTES: [u8; 4096] = [0; _];
        let Some(writer) = &self.writer else {
            return retry_eintr(|| write(&self.reader, &u64::from(count).to_ne_bytes()))
                .in_call("write")
                .map(drop);
        };
        let mut left = usize::from(count);
        while left > 0 {
            left -=
                retry_eintr(|| write(writer, &BYTES[..left.min(BYTES.len())])).in_call("write")?;
        }
        Ok(())
    }

    /// Takes one wake, and tells whether there was one.
    #[inline(always)]
    pub fn consume(&self) -> Result<bool> {
        match retry_eintr(|| read(&self.reader, &mut [0; 8][..self.message_length])) {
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

    #[inline(always)]
    pub fn wait_in_for<M: Multiplexer>(
        &self,
        set: &mut M::Set<'_>,
        timeout: Duration,
    ) -> Result<Waited> {
        while !M::wait_for(set, timeout)?.is_empty() {
            if self.consume()? {
                return Ok(Waited::Woken);
            }
        }
        Ok(Waited::Expired)
    }
}

impl AsFd for WakeFd {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}
