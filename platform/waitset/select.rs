//! wait: `select`, on a fresh copy of the bitmap, since the kernel overwrites it.
//!
//! The bitmap is as long as the highest descriptor needs. `fd_set` stops at
//! 1023, but the Linux and FreeBSD kernels take any length.

use std::ffi::c_ulong;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::null_mut;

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
        let count = retry_eintr(|| {
            set.readable.copy_from_slice(&set.wanted);
            let bitmap = set.readable.as_mut_ptr().cast();
            // SAFETY: the kernel touches `end` bits, in whole words, and the bitmap has as many.
            Errno::result(unsafe {
                libc::select(set.end as libc::c_int, bitmap, null_mut(), null_mut(), null_mut())
            })
        })
        .in_call("select")?;
        let bits = set.descriptors.iter().map(locate).enumerate();
        let ready = bits.filter(|&(_, (word, bit))| set.readable[word] & bit != 0);
        set.ready.clear();
        set.ready.extend(ready.map(|(position, _)| position).take(count as usize));
        Ok(&set.ready)
    }
}
