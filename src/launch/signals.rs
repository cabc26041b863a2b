//! Turns signals into something that a sleeping coordinator can poll for, so
//! that it cleans up before it ends.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use nix::sys::signal::Signal;
use platform::process;
use signal_hook::{flag, low_level};

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

struct Handlers {
    wake_fd: io::PipeReader,
    ending: Arc<AtomicUsize>,
    resumed: Arc<AtomicBool>,
}

static HANDLERS: OnceLock<Handlers> = OnceLock::new();

pub fn watch() -> io::Result<()> {
    if HANDLERS.get().is_some() {
        return Ok(());
    }
    let (wake_fd, ringer) = io::pipe()?;
    let watch = Handlers { wake_fd, ending: Arc::default(), resumed: Arc::default() };
    let ignores_hangup = process::is_ignored(Signal::SIGHUP);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        if signal != Signal::SIGHUP || !ignores_hangup {
            flag::register_usize(signal as i32, Arc::clone(&watch.ending), signal as usize)?;
            low_level::pipe::register(signal as i32, ringer.try_clone()?)?;
        }
    }
    flag::register(Signal::SIGCONT as i32, Arc::clone(&watch.resumed))?;
    // A file size limit is then an error of `write`, and an ignored SIGCHLD no longer hides exits.
    for signal in [Signal::SIGXFSZ, Signal::SIGCHLD] {
        if signal == Signal::SIGXFSZ || process::is_ignored(signal) {
            flag::register(signal as i32, Arc::default())?;
        }
    }
    HANDLERS.set(watch).map_err(|_| io::Error::other("signals are already watched"))
}

/// Readable once a signal has asked us to end.
pub(super) fn wake_fd() -> Option<BorrowedFd<'static>> {
    HANDLERS.get().map(|watch| watch.wake_fd.as_fd())
}

fn ending() -> Option<i32> {
    HANDLERS.get().map(|watch| watch.ending.load(SeqCst) as i32).filter(|&signal| signal != 0)
}

pub(super) fn check() -> Result<(), Interrupted> {
    ending().map_or(Ok(()), |_| Err(Interrupted))
}

/// Whether we were suspended and resumed since this was last asked.
pub(super) fn take_resumed() -> bool {
    HANDLERS.get().is_some_and(|watch| watch.resumed.swap(false, SeqCst))
}

/// Dies of the signal that asked us to end, if one did, so that a shell's loop ends too.
pub fn exit_by_pending_signal() {
    if let Some(signal) = ending() {
        let _ = low_level::emulate_default_handler(signal);
    }
}
