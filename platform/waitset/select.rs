//! wait: `select`, on a fresh copy of the bitmap, since the kernel overwrites it.
//!
//! The bitmap is as long as the highest descriptor needs. `fd_set` stops at
//! 1023, but the Linux and FreeBSD kernels take any length.

use std::ffi::c_ulong;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{from_mut, null_mut};
use std::time::Duration;

use nix::errno::Errno;

use crate::{Error, Multiplexer, NameCall, Result, retry_eintr};

const WORD_BITS: usize = c_ulong::BITS as usize;

/// select(2).
pub enum Select {}

pub struct Set<'fd> {
    descriptors: Vec<BorrowedFd<'fd>>,
    /// One more than the highest descriptor.
    end: usize,
    wanted: Vec<c_ulong>,
    readable: Vec<c_ulong>,
    ready: Vec<usize>,
}

/// The word that holds a descriptor's bit, and that bit.
#[inline]
fn locate(fd: &BorrowedFd<'_>) -> (usize, c_ulong) {
    let number = fd.as_raw_fd() as usize;
    (number / WORD_BITS, 1 << (number % WORD_BITS))
}

impl Multiplexer for Select {
    type Set<'fd> = Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Set<'_>> {
        let end = descriptors.iter().map(|fd| fd.as_raw_fd() as usize + 1).max().unwrap_or(0);
        if cfg!(target_os = "macos") && end > libc::FD_SETSIZE {
            let reason = "select on macOS cannot watch past descriptor 1023; try: kqueue";
            return Err(Error::Unavailable(reason.into()));
        }
        let wanted = vec![0; end.div_ceil(WORD_BITS)];
        let ready = Vec::with_capacity(descriptors.len());
        let mut set = Set { descriptors, end, readable: wanted.clone(), wanted, ready };
        Self::renew(&mut set)?;
        Ok(set)
    }

    #[inline]
    fn renew(set: &mut Set<'_>) -> Result<()> {
        set.wanted.fill(0);
        for (word, bit) in set.descriptors.iter().map(locate) {
            set.wanted[word] |= bit;
        }
        Ok(())
    }

    #[inline(always)]
    fn wait<'a>(set: &'a mut Set<'_>) -> Result<&'a [usize]> {
        set.sleep(None)
    }

    #[inline(always)]
    fn wait_for<'a>(set: &'a mut Set<'_>, timeout: Duration) -> Result<&'a [usize]> {
        let time = super::timeout::relative(timeout.saturating_add(Duration::from_nanos(999)));
        set.sleep(Some(libc::timeval { tv_sec: time.tv_sec, tv_usec: (time.tv_nsec / 1000) as _ }))
    }
}

impl Set<'_> {
    #[inline(always)]
    fn sleep(&mut self, mut timeout: Option<libc::timeval>) -> Result<&[usize]> {
        let timeout = timeout.as_mut().map_or(null_mut(), from_mut);
        let count = retry_eintr(|| {
            self.readable.copy_from_slice(&self.wanted);
            let bitmap = self.readable.as_mut_ptr().cast();
            // SAFETY: the kernel touches `end` bits, in whole words, and the bitmap has as many.
            Errno::result(unsafe {
                libc::select(self.end as libc::c_int, bitmap, null_mut(), null_mut(), timeout)
            })
        })
        .in_call("select")?;
        let bits = self.descriptors.iter().map(locate).enumerate();
        let ready = bits.filter(|&(_, (word, bit))| self.readable[word] & bit != 0);
        self.ready.clear();
        self.ready.extend(ready.map(|(position, _)| position).take(count as usize));
        Ok(&self.ready)
    }
}
