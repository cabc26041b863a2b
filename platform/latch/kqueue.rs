//! FreeBSD and macOS: the signal is ignored, and kqueue counts it all the same.
//!
//! sleep: `kevent`. There is nothing to drain.

use std::any::TypeId;
use std::os::fd::AsRawFd;

use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::sys::signal::{SigHandler, SigSet, signal};
use nix::unistd::getppid;

use super::{ParentWatch, SIGNAL, Sleep, Sleeper, orphaned};
use crate::{Error, Multiplexer, NameCall, Result, Waited, retry_eintr};
use std::time::Duration;

struct SignalQueue {
    queue: Kqueue,
    event: [KEvent; 1],
}

impl Sleep for SignalQueue {
    #[inline]
    fn sleep(&mut self, timeout: Option<Duration>) -> Result<Waited> {
        let timeout =
            timeout.map(|timeout| *nix::sys::time::TimeSpec::from_duration(timeout).as_ref());
        let count =
            retry_eintr(|| self.queue.kevent(&[], &mut self.event, timeout)).in_call("kevent")?;
        match self.event[0].filter() {
            _ if count == 0 => Ok(Waited::Expired),
            Ok(EventFilter::EVFILT_SIGNAL) => Ok(Waited::Woken),
            _ => Err(orphaned()),
        }
    }
}

/// Call it in a process of its own, which ignores the signal for good.
pub fn with_sleep<M: Multiplexer>(parent: ParentWatch<'_>, sleeper: impl Sleeper) -> Result<()> {
    if TypeId::of::<M>() != TypeId::of::<crate::waitset::Kqueue>() {
        return Err(Error::Unavailable("only kqueue can wait for a signal on this system".into()));
    }
    // SAFETY: ignoring a signal runs no code.
    unsafe { signal(SIGNAL, SigHandler::SigIgn) }.in_call("signal")?;
    SigSet::from(SIGNAL).thread_unblock().in_call("sigprocmask")?;
    let add = |ident, filter, flags| KEvent::new(ident, filter, EvFlags::EV_ADD, flags, 0, 0);
    let signals = add(SIGNAL as usize, EventFilter::EVFILT_SIGNAL, FilterFlag::empty());
    let mut changes = vec![signals];
    changes.extend(match parent {
        ParentWatch::None => None,
        ParentWatch::Pipe(pipe) => {
            Some(add(pipe.as_raw_fd() as usize, EventFilter::EVFILT_READ, FilterFlag::empty()))
        }
        ParentWatch::Process => {
            Some(add(getppid().as_raw() as usize, EventFilter::EVFILT_PROC, FilterFlag::NOTE_EXIT))
        }
    });
    let queue = Kqueue::new().in_call("kqueue")?;
    retry_eintr(|| queue.kevent(&changes, &mut [], None)).in_call("kevent")?;
    sleeper.run(SignalQueue { queue, event: [signals] })
}
