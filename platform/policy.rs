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

/// Whether the system keeps some time back from real-time threads, for everything else.
fn throttles_real_time() -> bool {
    let runtime = std::fs::read_to_string("/proc/sys/kernel/sched_rt_runtime_us");
    cfg!(target_os = "linux") && !runtime.is_ok_and(|text| text.trim() == "-1")
}

impl Policy {
    /// Refuses what could freeze the machine, if this many CPUs have a worker.
    pub fn check_room(self, busy_cpus: usize) -> Result<()> {
        if self != Self::Fifo || crate::os::is_like_macos() || throttles_real_time() {
            return Ok(());
        }
        // SAFETY: sysconf has no precondition.
        if (busy_cpus as libc::c_long) < unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } {
            return Ok(());
        }
        Err(Error::Unavailable(
            "real-time workers on every CPU would freeze this system, which does not throttle them; \
             try: --cpus that leave one free"
                .into(),
        ))
    }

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
            Errno::EPERM => Err(Error::Unavailable(format!(
                "that policy is forbidden; try: root{}",
                if cfg!(target_os = "linux") { ", or ulimit -r 1" } else { "" }
            ))),
            errno => Err(Error::call("pthread_setschedparam", errno)),
        }
    }
}
