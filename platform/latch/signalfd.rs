//! Linux: the signal is blocked and read from a signalfd.
//!
//! sleep: the multiplexer's wait, then `read`.

use std::os::fd::AsFd;

use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::{Drained, ParentWatch, SIGNAL, Sleeper};
use crate::{Multiplexer, NameCall, Result};

/// Call it in a process with one thread, whose signal mask it changes for good.
pub fn with_sleep<M: Multiplexer>(parent: ParentWatch<'_>, sleeper: impl Sleeper) -> Result<()> {
    let mask = SigSet::from(SIGNAL);
    mask.thread_block().in_call("sigprocmask")?;
    let signals = SignalFd::with_flags(&mask, SfdFlags::SFD_NONBLOCK).in_call("signalfd")?;
    sleeper.run(Drained::<M>::new(signals.as_fd(), parent)?)
}
