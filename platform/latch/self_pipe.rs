//! Any system: the signal's handler writes a byte to a pipe.
//!
//! sleep: the wait, which the signal interrupts; the handler's `write`; the wait
//! again; then `read`.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::SeqCst;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, sigaction};
use nix::unistd::pipe;

use super::{Drained, ParentWatch, SIGNAL, Sleeper};
use crate::{Multiplexer, NameCall, Result};

static WRITER: AtomicI32 = AtomicI32::new(-1);

extern "C" fn on_signal(_: c_int) {
    let saved = Errno::last_raw();
    // SAFETY: write is async-signal-safe and reads one byte. It can fail only
    // on a full pipe, which wakes the sleeper just as well.
    unsafe { libc::write(WRITER.load(SeqCst), [0_u8].as_ptr().cast(), 1) };
    Errno::set_raw(saved);
}

/// While it lives, the handler writes to the pipe. It must never write to a number that has been
/// closed, and may by then be another file's.
struct AimedHandler<'fd>(PhantomData<BorrowedFd<'fd>>);

impl<'fd> AimedHandler<'fd> {
    fn at(writer: BorrowedFd<'fd>) -> Self {
        WRITER.store(writer.as_raw_fd(), SeqCst);
        Self(PhantomData)
    }
}

impl Drop for AimedHandler<'_> {
    fn drop(&mut self) {
        WRITER.store(-1, SeqCst);
    }
}

/// Call it in a process of its own, whose handler it replaces for good.
pub fn with_sleep<M: Multiplexer>(parent: ParentWatch<'_>, sleeper: impl Sleeper) -> Result<()> {
    let (reader, writer) = pipe().in_call("pipe")?;
    for end in [&reader, &writer] {
        fcntl(end, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).in_call("fcntl")?;
    }
    let _aimed = AimedHandler::at(writer.as_fd());
    let action =
        SigAction::new(SigHandler::Handler(on_signal), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler is async-signal-safe.
    unsafe { sigaction(SIGNAL, &action) }.in_call("sigaction")?;
    SigSet::from(SIGNAL).thread_unblock().in_call("sigprocmask")?;
    sleeper.run(Drained::<M>::new(reader.as_fd(), parent)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::latch::Sleep;
    use crate::waitset::Poll;

    struct Panics;

    impl Sleeper for Panics {
        fn run(self, _: impl Sleep) -> Result<()> {
            assert!(WRITER.load(SeqCst) >= 0);
            std::panic::resume_unwind(Box::new("on purpose"))
        }
    }

    #[test]
    fn a_panic_leaves_the_handler_without_a_descriptor() {
        let panic =
            std::panic::catch_unwind(|| with_sleep::<Poll>(ParentWatch::None, Panics)).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"on purpose"));
        assert_eq!(WRITER.load(SeqCst), -1);
    }
}
