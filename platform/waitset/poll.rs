//! wait: `poll`. The kernel keeps nothing between calls.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::timeout;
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
        set.sleep(|requests| poll(requests, PollTimeout::NONE))
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        match timeout::in_whole_milliseconds(timeout) {
            Some(timeout) => set.sleep(|requests| poll(requests, timeout)),
            #[cfg(not(target_os = "macos"))]
            None => set.sleep(|requests| {
                nix::poll::ppoll(requests, Some(timeout::relative(timeout).into()), None)
            }),
            #[cfg(target_os = "macos")]
            None => Err(Error::lacks("timeout finer than a millisecond")),
        }
    }
}

impl<'fd> Set<'fd> {
    #[inline(always)]
    fn sleep(&mut self, call: impl Fn(&mut [PollFd<'fd>]) -> nix::Result<i32>) -> Result<&[usize]> {
        let count = retry_eintr(|| call(&mut self.requests))
            .map_err(|errno| refusal(errno, self.requests.len()))?;
        let ready = self.requests.iter().enumerate().filter(|(_, fd)| fd.any() != Some(false));
        self.ready.clear();
        self.ready.extend(ready.map(|(position, _)| position).take(count as usize));
        Ok(&self.ready)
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
