//! Ties the lives of processes together, so that none is left behind.

mod program;
mod watcher;

use std::io::{Cursor, Write};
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
use crate::{Error, NameCall, Result, os};

/// What `cc` needs for a library that calls the functions of the program which loads it.
pub const PLUGIN_FLAGS: &[&str] = if cfg!(target_os = "macos") {
    &["-shared", "-undefined", "dynamic_lookup"]
} else {
    &["-shared", "-fPIC"]
};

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

/// How a child has ended.
pub struct Reaped {
    pub status: ExitStatus,
    /// The peak resident size of the largest process among it and those that it has reaped.
    pub peak_bytes: u64,
    pub ignored_its_children: bool,
}

/// Sleeps until a child has ended, and leaves it to be reaped. It gives false if the child has
/// stopped for want of the terminal.
pub fn await_end(child: &Child) -> Result<bool> {
    let wait = |events| {
        // SAFETY: zeroes are a valid siginfo_t, and the call writes only that.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let status = libc::waitid(libc::P_PID, child.id() as _, &mut info, events);
            Errno::result(status).map(|_| (info.si_code, info.si_status()))
        }
    };
    loop {
        match crate::retry_eintr(|| wait(libc::WEXITED | libc::WSTOPPED | libc::WNOWAIT))
            .in_call("waitid")?
        {
            (libc::CLD_STOPPED, libc::SIGTTIN | libc::SIGTTOU) => return Ok(false),
            // That takes the news of the stop away.
            (libc::CLD_STOPPED, _) => _ = wait(libc::WSTOPPED | libc::WNOHANG),
            _ => return Ok(true),
        }
    }
}

pub fn reap(child: Child) -> Result<Reaped> {
    let id = child.id() as libc::pid_t;
    // Linux still shows what a zombie ignores.
    let text = std::fs::read(format!("/proc/{id}/status")).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let ignored = text
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let mut status = 0;
    // SAFETY: zeroes are a valid rusage.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the call writes one int and one rusage.
    crate::retry_eintr(|| Errno::result(unsafe { libc::wait4(id, &mut status, 0, &mut usage) }))
        .in_call("wait4")?;
    Ok(Reaped {
        status: ExitStatus::from_raw(status),
        peak_bytes: usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 },
        ignored_its_children: ignored.is_some_and(|mask| mask >> (libc::SIGCHLD - 1) & 1 == 1),
    })
}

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
    let parent = Pid::this();
    let hook = move || {
        os::signal_on_parent_death(signal)?;
        // We may have died before it asked.
        if getppid() == parent { Ok(()) } else { Err(Errno::ESRCH.into()) }
    };
    // SAFETY: the hook makes two system calls, which are async-signal-safe.
    unsafe { command.pre_exec(hook) };
}

/// Has another program's process write its id as a line, before the program runs.
pub fn write_id_to(command: &mut Command, pipe: BorrowedFd<'_>) {
    let number = pipe.as_raw_fd();
    // SAFETY: the hook formats on its stack, without a lock or an allocation, and getpid and
    // write are async-signal-safe. The length is within the buffer.
    unsafe {
        command.pre_exec(move || {
            let mut line = Cursor::new([0_u8; 16]);
            writeln!(line, "{}", std::process::id())?;
            let length = line.position() as usize;
            Errno::result(libc::write(number, line.get_ref().as_ptr().cast(), length))?;
            Ok(())
        })
    };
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
