//! Making an io_uring, and sleeping in it.

use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::ptr::{from_ref, null};
use std::time::Duration;

use io_uring::types::{SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring};
use nix::errno::Errno;

use crate::{Error, NameCall, Result, Waited, clock, retry_eintr, usage};

/// Some kernels charge rings to RLIMIT_MEMLOCK, and free a closed one only some
/// milliseconds later. This is how long and how often we wait for that.
const STALL: Duration = Duration::from_millis(10);
const MOST_STALLS: u32 = 200;

pub struct Ring {
    pub queues: IoUring,
    wait_flags: EnterFlags,
}

fn create(entries: u32) -> Result<IoUring> {
    for _ in 0..MOST_STALLS {
        let began = clock::now();
        match IoUring::new(entries) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => usage::stall(began, STALL)?,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(Error::Unavailable(
                    "io_uring is forbidden, by a seccomp profile (as in Docker) or by the sysctl \
                     kernel.io_uring_disabled"
                        .into(),
                ));
            }
            made => return made.in_call("io_uring_setup"),
        }
    }
    Err(Error::call("io_uring_setup", Errno::ENOMEM))
}

impl Ring {
    pub fn new(entries: u32) -> Result<Self> {
        let queues = create(entries)?;
        let mut wait_flags = EnterFlags::GETEVENTS;
        // A plain wait counts as iowait, for which some governors raise the frequency.
        wait_flags.set(EnterFlags::NO_IOWAIT, queues.params().is_feature_no_iowait());
        Ok(Self { queues, wait_flags })
    }

    /// Submits what is queued, and sleeps until something has completed. It may also return
    /// early. The crate's own call is not inlined.
    #[inline(always)]
    pub fn enter(&mut self, timeout: Option<Duration>) -> Result<Waited> {
        if timeout.is_some() && !self.queues.params().is_feature_ext_arg() {
            return Err(Error::Unavailable("a timeout for io_uring needs Linux 5.11".into()));
        }
        let time = timeout.map(|time| Timespec::from(time.min(super::timeout::LONGEST)));
        let extra = time.as_ref().map(|time| SubmitArgs::new().timespec(time));
        let (flags, extra, size) = match &extra {
            Some(extra) => {
                (self.wait_flags | EnterFlags::EXT_ARG, from_ref(extra), size_of_val(extra))
            }
            None => (self.wait_flags, null(), 0),
        };
        let fd = self.queues.as_raw_fd();
        let queued = self.queues.submission().len();
        let call = || {
            // SAFETY: the one pointer is null, or leads to the kernel's own structure of that size.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_io_uring_enter, fd, queued, 1, flags.bits(), extra, size)
            })
        };
        // A call that submits gives the number of requests, even if it then times out.
        let deadline = timeout
            .filter(|_| queued > 0)
            .map(|time| clock::now() + time.min(super::timeout::LONGEST));
        match retry_eintr(call) {
            Ok(_)
                if deadline.is_some_and(|deadline| {
                    self.queues.completion().is_empty() && clock::now() >= deadline
                }) =>
            {
                Ok(Waited::Expired)
            }
            Err(Errno::ETIME) => Ok(Waited::Expired),
            outcome => outcome.in_call("io_uring_enter").map(|_| Waited::Woken),
        }
    }
}
