//! Runs one function in several threads or forked processes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::thread;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpid};
use strum::{EnumString, VariantNames};

use crate::shared::Shared;
use crate::{Called, Error, Result, process, restart};

const STACK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Workers {
    Threads,
    Processes,
}

/// Calls `work(0..count)` concurrently, and sleeps until all have returned.
///
/// The peers of a worker that fails would wait for it for ever, and threads
/// cannot be killed. So it tells `on_failure` and ends its process, which with
/// threads is the caller's.
///
/// The caller must have no other child process, nor another thread that holds
/// a lock which `work` needs.
pub fn run<R: Copy + Send + Sync>(
    kind: Workers,
    count: usize,
    work: impl Fn(usize) -> Result<R> + Sync,
    on_failure: fn(&Error),
) -> Result<Vec<R>> {
    let results = Shared::<OnceLock<R>>::new(count)?;
    let abandon = |error: Error| -> ! {
        on_failure(&error);
        process::exit_now(1)
    };
    let worker = |index: usize| match catch_unwind(AssertUnwindSafe(|| work(index))) {
        Ok(Ok(result)) => drop(results[index].set(result)),
        Ok(Err(error)) => abandon(error),
        Err(_) => abandon(Error::Failed("a worker panicked".into())),
    };
    match kind {
        Workers::Threads => thread::scope(|scope| {
            for index in 0..count {
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                if let Err(error) = builder.spawn_scoped(scope, move || worker(index)) {
                    abandon(too_many(count, &error));
                }
            }
        }),
        Workers::Processes => {
            let mut children = Children(Vec::with_capacity(count));
            for index in 0..count {
                children.0.push(spawn(|| worker(index)).map_err(|e| too_many(count, &e.into()))?);
            }
            children.wait()?;
        }
    }
    let results: Option<Vec<R>> = results.iter().map(|result| result.get().copied()).collect();
    results.ok_or_else(|| Error::Failed("a worker left no result".into()))
}

fn too_many(count: usize, error: &std::io::Error) -> Error {
    Error::Unavailable(format!(
        "cannot start {count} workers: {error}; try: raising ulimit -u or the cgroup's \
         pids.max, or a smaller case"
    ))
}

fn spawn(work: impl FnOnce()) -> nix::Result<Pid> {
    let parent = getpid();
    // SAFETY: by `run`'s contract the child meets no held lock, and it never returns.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            if process::die_with_parent(parent).is_err() {
                process::exit_now(1);
            }
            work();
            process::exit_now(0)
        }
    }
}

/// Processes not yet reaped. Dropping them kills them.
struct Children(Vec<Pid>);

impl Children {
    fn wait(&mut self) -> Result<()> {
        while !self.0.is_empty() {
            let status = restart(|| waitpid(None, None)).called("waitpid")?;
            self.0.retain(|&child| Some(child) != status.pid());
            match status {
                WaitStatus::Exited(_, 0) => {}
                WaitStatus::Signaled(_, signal, _) => {
                    return Err(Error::Failed(format!("a worker was killed by {signal}")));
                }
                _ => return Err(Error::Failed("a worker failed".into())),
            }
        }
        Ok(())
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for &child in &self.0 {
            let _ = kill(child, Signal::SIGKILL);
        }
        for &child in &self.0 {
            while waitpid(child, None) == Err(Errno::EINTR) {}
        }
    }
}
