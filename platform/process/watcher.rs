//! Where no signal tells of a parent's death, a thread sleeps until it happens.
//!
//! This runs in forked children on macOS. There Rust parks a thread on a Mach
//! port that the child has not inherited, so nothing here may park: no channel,
//! no join, and no `std::thread`, whose start takes locks of the runtime.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::null;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::Pid;

use crate::os::ExitWatch;
use crate::{Error, NameCall, Result};

/// The process whose watchers have been counted. A forked child inherits the count, and no thread.
static PROCESS: AtomicI32 = AtomicI32::new(0);
static STARTED: AtomicUsize = AtomicUsize::new(0);

/// How many of this process's threads are watchers. They hold no lock.
pub fn watcher_threads() -> usize {
    if PROCESS.load(SeqCst) == Pid::this().as_raw() { STARTED.load(SeqCst) } else { 0 }
}

extern "C" fn watch(exit: *mut c_void) -> *mut c_void {
    STARTED.fetch_add(1, SeqCst);
    // SAFETY: `start` leaked it for this thread.
    let (exit, signal) = unsafe { &*exit.cast::<(ExitWatch, Signal)>() };
    exit.wait();
    let _ = kill(Pid::this(), *signal);
    std::ptr::null_mut()
}

/// Returns once the thread runs, because a fork must not copy one that is half started.
pub(super) fn start(parent: Pid, signal: Signal) -> Result<()> {
    let exit = Box::into_raw(Box::new((ExitWatch::new(parent)?, signal)));
    let before = watcher_threads();
    STARTED.store(before, SeqCst);
    PROCESS.store(Pid::this().as_raw(), SeqCst);
    // The thread inherits a full mask, so that it takes no signal meant for the worker.
    let mask = SigSet::thread_get_mask().in_call("sigprocmask")?;
    SigSet::all().thread_set_mask().in_call("sigprocmask")?;
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the argument is never freed, and null stands for the default attributes.
    let status = unsafe { libc::pthread_create(thread.as_mut_ptr(), null(), watch, exit.cast()) };
    mask.thread_set_mask().in_call("sigprocmask")?;
    if status != 0 {
        return Err(Error::call("pthread_create", Errno::from_raw(status)));
    }
    while STARTED.load(SeqCst) == before {
        std::thread::yield_now();
    }
    Ok(())
}
