//! Ties the lives of processes together, so that none is left behind.

mod program;
mod watcher;

use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getppid};

pub use program::Program;
pub(crate) use watcher::watcher_threads;

pub use crate::os::{adopt_orphans, become_init, children_of, thread_states, threads_of};

/// What a thread of another process is doing.
pub struct ThreadState {
    pub activity: Activity,
    /// The number of its system call.
    pub call: Option<u32>,
    /// The kernel's name for where it sleeps.
    pub wait_channel: Option<String>,
    /// Its voluntary switches so far.
    pub sleeps: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Awake,
    Asleep,
    /// Asleep for a time, and waiting for nobody.
    Napping,
    Stopped,
}

/// Waits for a child. It also gives the peak resident size of the largest process among the child
/// and those that it has reaped, in bytes.
pub fn reap(child: Child) -> Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: zeroes are a valid rusage.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    let id = child.id() as libc::pid_t;
    // SAFETY: the call writes one int and one rusage.
    crate::retry_eintr(|| Errno::result(unsafe { libc::wait4(id, &mut status, 0, &mut usage) }))
        .in_call("wait4")?;
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Ok((ExitStatus::from_raw(status), unit * usage.ru_maxrss as u64))
}
use crate::{Error, NameCall, Result, os};

/// Ends the process without running the destructors and exit handlers that a
/// forked child has inherited.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: _exit has no precondition.
    unsafe { libc::_exit(status) }
}

/// Has this process killed when `parent` ends, however that happens.
pub fn die_with_parent(parent: Pid) -> Result<()> {
    signal_when_orphaned(parent, Signal::SIGKILL)
}

/// The same with any signal.
pub fn signal_when_orphaned(parent: Pid, signal: Signal) -> Result<()> {
    if os::is_like_macos() {
        watcher::start(parent, signal)?;
    } else {
        os::signal_on_parent_death(signal).in_call("parent-death signal")?;
    }
    // It may have died before we asked.
    if getppid() != parent {
        return Err(Error::Failed("the parent process has gone".into()));
    }
    Ok(())
}

/// Has another program sent a signal when this process ends. macOS cannot, and
/// there the program must learn of it in another way.
pub fn end_with_us(command: &mut Command, signal: Signal) {
    // SAFETY: the hook makes one system call, which is async-signal-safe.
    unsafe { command.pre_exec(move || Ok(os::signal_on_parent_death(signal)?)) };
}

/// Keeps a descriptor open in another program, and gives the path that it has there.
pub fn lend(command: &mut Command, descriptor: BorrowedFd<'_>) -> String {
    let number = descriptor.as_raw_fd();
    // SAFETY: fcntl is async-signal-safe, and changes only the child's own table.
    unsafe {
        command
            .pre_exec(move || Ok(Errno::result(libc::fcntl(number, libc::F_SETFD, 0)).map(drop)?))
    };
    format!("/dev/fd/{number}")
}

/// Whether the program was started with this signal ignored, as `nohup` does.
pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeroes are a valid sigaction, and with no new action the call only reads the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as libc::c_int, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Kills and reaps all our children but these. After [`adopt_orphans`], their own children become
/// ours and go the same way. It tells how many were still alive.
pub fn end_children(spared: &[Pid]) -> usize {
    let mut spared = spared.to_vec();
    let mut alive = 0;
    loop {
        let mut children = children_of(Pid::this());
        children.retain(|child| !spared.contains(child));
        if children.is_empty() {
            return alive;
        }
        let mut killed = Vec::new();
        for child in children {
            match waitpid(child, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::StillAlive) if kill(child, Signal::SIGKILL).is_ok() => {
                    killed.push(child)
                }
                // It has changed its user, or is not ours to wait for.
                Ok(WaitStatus::StillAlive) | Err(_) => spared.push(child),
                Ok(_) => {}
            }
        }
        alive += killed.len();
        for child in killed {
            let _ = crate::retry_eintr(|| waitpid(child, None));
        }
    }
}
