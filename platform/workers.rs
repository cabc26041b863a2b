//! Runs one function in several threads or forked processes.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork, getpid};
use strum::{EnumString, VariantNames};

use crate::plain::Plain;
use crate::shared::Shared;
use crate::{Error, NameCall, Result, os, process, retry_eintr};

const STACK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Workers {
    Threads,
    Processes,
}

/// Leave to fork. A child has only the thread that forked it, so a lock that
/// another thread held would stay locked for ever.
pub struct ForkPermit {
    is_vouched_for: bool,
    stays_in_its_thread: PhantomData<*const ()>,
}

impl ForkPermit {
    /// With this one, [`run`] refuses to fork unless the caller is the only thread.
    pub fn if_alone() -> Self {
        Self { is_vouched_for: false, stays_in_its_thread: PhantomData }
    }

    /// # Safety
    ///
    /// No other thread may hold a lock that a worker needs, or leave half done
    /// what a worker reads, while [`run`] forks.
    pub unsafe fn vouched_for() -> Self {
        Self { is_vouched_for: true, ..Self::if_alone() }
    }

    fn check(&self) -> Result<()> {
        if self.is_vouched_for {
            return Ok(());
        }
        match os::thread_count().map(|threads| threads - process::watcher_threads()) {
            Some(1) => Ok(()),
            Some(_) => Err(Error::Failed("a process with several threads must not fork".into())),
            None => Err(Error::Unavailable(
                "forking needs a count of our threads, which cannot be read; try: \
                 --set workers=threads"
                    .into(),
            )),
        }
    }
}

/// Where one worker leaves its result.
struct Answer<R>(UnsafeCell<Option<R>>);

impl<R> Default for Answer<R> {
    fn default() -> Self {
        Self(UnsafeCell::new(None))
    }
}

// SAFETY: one worker writes it, and it is read only after that worker has ended.
unsafe impl<R: Plain> Sync for Answer<R> {}
// SAFETY: it adds only a tag.
unsafe impl<R: Plain> Plain for Answer<R> {}

/// Calls `work(0..count)` concurrently, and sleeps until all have returned.
///
/// The peers of a worker that fails would wait for it for ever, and threads
/// cannot be killed. So it tells `on_failure` and ends its process, which with
/// threads is the caller's.
///
/// Other children of the caller that end meanwhile are reaped.
pub fn run<R: Copy + Plain>(
    kind: Workers,
    permit: ForkPermit,
    count: usize,
    work: impl Fn(usize) -> Result<R> + Sync,
    on_failure: fn(&Error),
) -> Result<Vec<R>> {
    let answers = Shared::<Answer<R>>::new(count)?;
    let abandon = |error: Error| -> ! {
        on_failure(&error);
        process::exit_now(1)
    };
    let worker = |index: usize| match catch_unwind(AssertUnwindSafe(|| work(index))) {
        // SAFETY: each index has one worker.
        Ok(Ok(result)) => unsafe { *answers[index].0.get() = Some(result) },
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
            permit.check()?;
            let mut children = Children(Vec::with_capacity(count));
            for index in 0..count {
                children.0.push(spawn(|| worker(index)).map_err(|e| too_many(count, &e.into()))?);
            }
            children.wait()?;
        }
    }
    // SAFETY: every worker has ended.
    let results: Option<Vec<R>> = answers.iter().map(|answer| unsafe { *answer.0.get() }).collect();
    results.ok_or_else(|| Error::Failed("a worker left no result".into()))
}

fn too_many(count: usize, error: &std::io::Error) -> Error {
    Error::Unavailable(format!(
        "cannot start {count} workers: {error}; try: raising {}, or a smaller case",
        os::PROCESS_LIMITS
    ))
}

fn spawn(work: impl FnOnce()) -> nix::Result<Pid> {
    let parent = getpid();
    // SAFETY: `run` has a permit, so the child meets no held lock. It never returns.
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
            let status = retry_eintr(|| waitpid(None, None)).in_call("waitpid")?;
            let Some(ours) = self.0.iter().position(|&child| Some(child) == status.pid()) else {
                continue;
            };
            self.0.swap_remove(ours);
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
