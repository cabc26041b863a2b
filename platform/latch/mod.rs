//! How a PostgreSQL backend sleeps until SIGURG arrives or its parent dies:
//! one file for each way that it has.

#[cfg(not(target_os = "linux"))]
mod kqueue;
mod self_pipe;
#[cfg(target_os = "linux")]
mod signalfd;

use std::os::fd::BorrowedFd;

#[cfg(not(target_os = "linux"))]
pub use kqueue::with_sleep as with_native_sleep;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
pub use self_pipe::with_sleep as with_self_pipe_sleep;
#[cfg(target_os = "linux")]
pub use signalfd::with_sleep as with_native_sleep;

use crate::{Error, Multiplexer, NameCall, Result, Waited};
use std::time::Duration;

const SIGNAL: Signal = Signal::SIGURG;

/// What tells a backend that its parent has died.
#[derive(Clone, Copy)]
pub enum ParentWatch<'fd> {
    None,
    /// The reading end of a pipe that nobody writes to.
    Pipe(BorrowedFd<'fd>),
    /// EVFILT_PROC, which only kqueue has.
    Process,
}

/// A process's means of sleeping.
pub trait Sleep {
    /// Returns once [`signal`] has been called since the last return, or spuriously.
    fn sleep(&mut self, timeout: Option<Duration>) -> Result<Waited>;
}

/// What a process does with its [`Sleep`]. A closure cannot be generic over it.
pub trait Sleeper {
    fn run(self, sleep: impl Sleep) -> Result<()>;
}

#[inline]
pub fn signal(sleeper: Pid) -> Result<()> {
    kill(sleeper, SIGNAL).in_call("kill")
}

#[cold]
fn orphaned() -> Error {
    Error::Failed("the parent process has gone".into())
}

/// Sleeps in `M` on a descriptor that the signal makes readable, then drains it.
struct Drained<'fd, M: Multiplexer> {
    signals: BorrowedFd<'fd>,
    set: M::Set<'fd>,
    buffer: [u8; 1024],
}

impl<'fd, M: Multiplexer> Drained<'fd, M> {
    fn new(signals: BorrowedFd<'fd>, parent: ParentWatch<'fd>) -> Result<Self> {
        let descriptors = match parent {
            ParentWatch::None => vec![signals],
            ParentWatch::Pipe(pipe) => vec![signals, pipe],
            ParentWatch::Process => {
                return Err(Error::Unavailable("only kqueue can watch a process".into()));
            }
        };
        Ok(Self { signals, set: M::watch(descriptors)?, buffer: [0; 1024] })
    }
}

impl<M: Multiplexer> Sleep for Drained<'_, M> {
    #[inline]
    fn sleep(&mut self, timeout: Option<Duration>) -> Result<Waited> {
        let ready = match timeout {
            Some(timeout) => M::wait_for(&mut self.set, timeout),
            None => M::wait(&mut self.set),
        };
        match ready? {
            [] => Ok(Waited::Expired),
            [0] => nix::unistd::read(self.signals, &mut self.buffer)
                .in_call("read")
                .map(|_| Waited::Woken),
            _ => Err(orphaned()),
        }
    }
}
