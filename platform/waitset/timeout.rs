//! Timeouts, in the forms that the calls take them.

use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::poll::PollTimeout;
use nix::sys::time::TimeSpec;

use crate::{Result, Waited};

/// A timeout in whole milliseconds goes to `poll` and `epoll_wait`, as PostgreSQL's do.
/// A finer one needs their younger siblings.
#[inline]
pub fn in_whole_milliseconds(timeout: Duration) -> Option<PollTimeout> {
    timeout.subsec_nanos().is_multiple_of(1_000_000).then(|| timeout.try_into().ok())?
}

/// About three years. macOS's `select` refuses a longer one.
pub const LONGEST: Duration = Duration::from_secs(100_000_000);

#[inline]
pub fn relative(timeout: Duration) -> libc::timespec {
    *TimeSpec::from_duration(timeout.min(LONGEST)).as_ref()
}

/// POSIX wants a deadline by the wall clock, so its callers pay for reading that.
#[inline]
pub fn deadline(timeout: Duration) -> libc::timespec {
    *TimeSpec::from_duration(
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() + timeout.min(LONGEST),
    )
    .as_ref()
}

#[inline]
pub fn waited<T>(outcome: nix::Result<T>) -> nix::Result<Waited> {
    match outcome {
        Err(Errno::ETIMEDOUT) => Ok(Waited::Expired),
        outcome => outcome.map(|_| Waited::Woken),
    }
}

/// # Safety
///
/// The semaphore is initialised or open.
#[cfg(not(target_os = "macos"))]
#[inline]
pub unsafe fn sem_wait(semaphore: *mut libc::sem_t, timeout: Duration) -> Result<Waited> {
    let deadline = deadline(timeout);
    // SAFETY: the caller vouches for the semaphore.
    let wait = || Errno::result(unsafe { crate::os::sem::sem_timedwait(semaphore, &deadline) });
    crate::NameCall::in_call(waited(crate::retry_eintr(wait)), "sem_timedwait")
}

#[cfg(target_os = "macos")]
pub unsafe fn sem_wait(_: *mut libc::sem_t, _: Duration) -> Result<Waited> {
    Err(crate::Error::lacks("timeout"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_timeout_is_longer_than_macos_takes() {
        assert_eq!(relative(Duration::MAX).tv_sec, 100_000_000);
    }
}
