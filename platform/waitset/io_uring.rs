//! watch: `io_uring_setup`, and IORING_OP_POLL_ADD per descriptor.
//! wait: one `io_uring_enter`, which also re-arms the polls that fired last time.
//!
//! The polls are one-shot because multishot polls are edge-triggered.

use std::io::ErrorKind;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null;
use std::time::Duration;

use io_uring::{EnterFlags, opcode, types};
use nix::errno::Errno;

use crate::{Error, Multiplexer, NameCall, Result, clock, retry_eintr, usage};

/// The kernel's limit on a submission queue.
const MOST_ENTRIES: usize = 32_768;

/// Some kernels charge rings to RLIMIT_MEMLOCK, and free a closed one only some
/// milliseconds later. This is how long and how often we wait for that.
const STALL: Duration = Duration::from_millis(10);
const MOST_STALLS: u32 = 200;

/// io_uring(7), used to poll.
pub enum IoUring {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    ring: io_uring::IoUring,
    wait_flags: EnterFlags,
    /// Those last reported, which are also those with no poll pending.
    ready: Vec<usize>,
}

fn register(descriptors: &[BorrowedFd<'_>]) -> Result<io_uring::IoUring> {
    if descriptors.len() > MOST_ENTRIES {
        let reason = format!("an io_uring holds at most {MOST_ENTRIES} polls; try: fewer");
        return Err(Error::Unavailable(reason));
    }
    let mut ring = create(descriptors.len() as u32)?;
    arm(&mut ring, descriptors, 0..descriptors.len())?;
    while !ring.submission().is_empty() {
        ring.submit().in_call("io_uring_enter")?;
    }
    Ok(ring)
}

fn create(entries: u32) -> Result<io_uring::IoUring> {
    for _ in 0..MOST_STALLS {
        let began = clock::now();
        match io_uring::IoUring::new(entries) {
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

/// A plain wait counts as iowait, for which some governors raise the frequency.
fn wait_flags(ring: &io_uring::IoUring) -> EnterFlags {
    let mut flags = EnterFlags::GETEVENTS;
    flags.set(EnterFlags::NO_IOWAIT, ring.params().is_feature_no_iowait());
    flags
}

#[inline(always)]
fn arm(
    ring: &mut io_uring::IoUring,
    descriptors: &[BorrowedFd<'_>],
    positions: impl Iterator<Item = usize>,
) -> Result<()> {
    let mut queue = ring.submission();
    for position in positions {
        let fd = types::Fd(descriptors[position].as_raw_fd());
        let poll = opcode::PollAdd::new(fd, libc::POLLIN as u32).build().user_data(position as u64);
        // SAFETY: a poll refers to no memory, and the set borrows its descriptor.
        unsafe { queue.push(&poll) }.map_err(|_| Error::call("io_uring", Errno::EOVERFLOW))?;
    }
    Ok(())
}

/// The crate's own is not inlined.
#[inline(always)]
fn submit_and_wait(ring: &mut io_uring::IoUring, flags: EnterFlags) -> nix::Result<libc::c_long> {
    let (fd, pending, flags) = (ring.as_raw_fd(), ring.submission().len(), flags.bits());
    // SAFETY: the one pointer, to a signal mask, is null.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_io_uring_enter, fd, pending, 1, flags, null::<()>(), 0_usize)
    })
}

impl Multiplexer for IoUring {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        let ring = register(&descriptors)?;
        let (ready, wait_flags) = (Vec::with_capacity(descriptors.len()), wait_flags(&ring));
        Ok(Set { descriptors, ring, wait_flags, ready })
    }

    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.ring = register(&set.descriptors)?;
        set.ready.clear();
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        arm(&mut set.ring, &set.descriptors, set.ready.drain(..))?;
        while set.ready.is_empty() {
            retry_eintr(|| submit_and_wait(&mut set.ring, set.wait_flags))
                .in_call("io_uring_enter")?;
            for completion in set.ring.completion() {
                if completion.result() < 0 {
                    let errno = Errno::from_raw(-completion.result());
                    return Err(Error::call("IORING_OP_POLL_ADD", errno));
                }
                set.ready.push(completion.user_data() as usize);
            }
        }
        Ok(&set.ready)
    }
}
