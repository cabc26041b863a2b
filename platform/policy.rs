//! The scheduling policy of a thread.

use nix::errno::Errno;
use strum::{EnumString, VariantNames};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Policy {
    /// Whatever was inherited, which is SCHED_OTHER unless a wrapper has changed it.
    Other,
    /// A thread that is woken does not preempt its waker.
    Batch,
    Idle,
    /// At the lowest real-time priority.
    Fifo,
}

impl Policy {
    /// Gives it to the calling thread.
    pub fn adopt(self) -> Result<()> {
        let policy = match self {
            Self::Other => return Ok(()),
            Self::Fifo if crate::os::is_like_macos() => {
                return Err(Error::Unavailable(
                    "on macOS the lowest real-time priority is below the usual one".into(),
                ));
            }
            Self::Fifo => libc::SCHED_FIFO,
            #[cfg(target_os = "linux")]
            Self::Batch => libc::SCHED_BATCH,
            #[cfg(target_os = "linux")]
            Self::Idle => libc::SCHED_IDLE,
            #[cfg(not(target_os = "linux"))]
            Self::Batch | Self::Idle => {
                return Err(Error::Unavailable("only Linux has that policy".into()));
            }
        };
        // SAFETY: zeroes are a valid sched_param, which the call only reads.
        let status = unsafe {
            let mut parameters: libc::sched_param = std::mem::zeroed();
            parameters.sched_priority = libc::sched_get_priority_min(policy);
            libc::pthread_setschedparam(libc::pthread_self(), policy, &parameters)
        };
        match Errno::from_raw(status) {
            _ if status == 0 => Ok(()),
            Errno::EPERM => Err(Error::Unavailable(
                "that policy is forbidden; try: root, or ulimit -r 1".into(),
            )),
            errno => Err(Error::call("pthread_setschedparam", errno)),
        }
    }
}
