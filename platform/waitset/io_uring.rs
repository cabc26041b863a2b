//! watch: `io_uring_setup`, and IORING_OP_POLL_ADD per descriptor.
//! wait: one `io_uring_enter`, which also re-arms the polls that fired last time.
//!
//! Level-triggered polls are one-shot, because multishot polls are edge-triggered.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use io_uring::{cqueue, opcode, types};
use nix::errno::Errno;

use super::ring::Ring;
use crate::{Error, Multiplexer, NameCall, Result, Trigger, Waited};

/// The kernel's limit on a submission queue.
const MOST_ENTRIES: usize = 32_768;

/// io_uring(7), used to poll.
pub enum IoUring {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    trigger: Trigger,
    ring: Ring,
    ready: Vec<usize>,
    /// Those with no poll pending.
    unarmed: Vec<usize>,
}

impl<'fd> Set<'fd> {
    fn new(descriptors: Vec<BorrowedFd<'fd>>, trigger: Trigger) -> Result<Self> {
        if descriptors.len() > MOST_ENTRIES {
            let reason = format!("an io_uring holds at most {MOST_ENTRIES} polls; try: fewer");
            return Err(Error::Unavailable(reason));
        }
        let ring = Ring::new(descriptors.len() as u32)?;
        let ready = Vec::with_capacity(ring.queues.params().cq_entries() as usize);
        let mut set = Self { descriptors, trigger, ring, ready, unarmed: Vec::new() };
        set.register().map(|()| set)
    }

    fn register(&mut self) -> Result<()> {
        self.unarmed.clear();
        self.unarmed.extend(0..self.descriptors.len());
        self.arm()?;
        while !self.ring.queues.submission().is_empty() {
            self.ring.queues.submit().in_call("io_uring_enter")?;
        }
        Ok(())
    }

    #[inline(always)]
    fn arm(&mut self) -> Result<()> {
        let mut queue = self.ring.queues.submission();
        while let Some(position) = self.unarmed.pop() {
            let fd = types::Fd(self.descriptors[position].as_raw_fd());
            let poll =
                opcode::PollAdd::new(fd, libc::POLLIN as u32).multi(self.trigger == Trigger::Edge);
            // SAFETY: a poll refers to no memory, and the set borrows its descriptor.
            unsafe { queue.push(&poll.build().user_data(position as u64)) }
                .map_err(|_| Error::call("io_uring", Errno::EOVERFLOW))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn sleep(&mut self, timeout: Option<Duration>) -> Result<&[usize]> {
        self.arm()?;
        self.ready.clear();
        while self.ready.is_empty() && self.ring.enter(timeout)? == Waited::Woken {
            for completion in self.ring.queues.completion() {
                if completion.result() < 0 {
                    return Err(Error::call(
                        "IORING_OP_POLL_ADD",
                        Errno::from_raw(-completion.result()),
                    ));
                }
                self.ready.push(completion.user_data() as usize);
                if !cqueue::more(completion.flags()) {
                    self.unarmed.push(completion.user_data() as usize);
                }
            }
        }
        Ok(&self.ready)
    }
}

impl Multiplexer for IoUring {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        Set::new(descriptors, Trigger::Level)
    }

    fn watch_edges(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        let set = Set::new(descriptors, Trigger::Edge)?;
        // That feature came with the same release.
        if set.ring.queues.params().is_feature_resource_tagging() {
            Ok(set)
        } else {
            Err(Error::Unavailable("a multishot poll in io_uring needs Linux 5.13".into()))
        }
    }

    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.ring = Ring::new(set.descriptors.len() as u32)?;
        set.register()
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        set.sleep(None)
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        set.sleep(Some(timeout))
    }
}
