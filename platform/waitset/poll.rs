//! wait: `poll`. The kernel keeps nothing between calls.

use std::os::fd::BorrowedFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::{Error, Multiplexer, Result, retry_eintr};

/// poll(2).
pub enum Poll {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    requests: Vec<PollFd<'fd>>,
    ready: Vec<usize>,
}

impl Multiplexer for Poll {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        let ready = Vec::with_capacity(descriptors.len());
        let mut set = Set { descriptors, requests: Vec::new(), ready };
        Self::renew(&mut set)?;
        Ok(set)
    }

    #[inline]
    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.requests.clear();
        set.requests.extend(set.descriptors.iter().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)));
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        let count = retry_eintr(|| poll(&mut set.requests, PollTimeout::NONE))
            .map_err(|errno| refusal(errno, set.requests.len()))?;
        let ready = set.requests.iter().enumerate().filter(|(_, fd)| fd.any() != Some(false));
        set.ready.clear();
        set.ready.extend(ready.map(|(position, _)| position).take(count as usize));
        Ok(&set.ready)
    }
}

#[cold]
fn refusal(errno: Errno, count: usize) -> Error {
    match errno {
        Errno::EINVAL => Error::Unavailable(format!(
            "poll refuses {count} descriptors (macOS takes at most 10240); try: fewer"
        )),
        _ => Error::call("poll", errno),
    }
}
