//! _umtx_op(2).

use std::ffi::c_int;
use std::ptr::{from_ref, null, null_mut};
use std::sync::atomic::AtomicU32;

use nix::errno::Errno;

use crate::Result;

pub struct Futex {
    wait: c_int,
    wake: c_int,
}

#[inline]
fn call(
    word: &AtomicU32,
    operation: c_int,
    value: u32,
    timeout: Option<&libc::timespec>,
) -> nix::Result<()> {
    let timeout = timeout.map_or(null(), from_ref).cast_mut().cast();
    // SAFETY: the word is valid and aligned. With no size before it, the timeout is a timespec, and is only read.
    Errno::result(unsafe {
        libc::_umtx_op(word.as_ptr().cast(), operation, value.into(), null_mut(), timeout)
    })
    .map(drop)
}

impl Futex {
    /// Plain UMTX_OP_WAIT would compare a long, and so read past the word.
    pub fn new(private: bool) -> Result<Self> {
        if private {
            Ok(Self { wait: libc::UMTX_OP_WAIT_UINT_PRIVATE, wake: libc::UMTX_OP_WAKE_PRIVATE })
        } else {
            Ok(Self { wait: libc::UMTX_OP_WAIT_UINT, wake: libc::UMTX_OP_WAKE })
        }
    }

    /// Sleeps if the word is `expected`.
    #[inline]
    pub fn wait(
        &self,
        word: &AtomicU32,
        expected: u32,
        timeout: Option<&libc::timespec>,
    ) -> nix::Result<()> {
        call(word, self.wait, expected, timeout)
    }

    /// Wakes every sleeper.
    #[inline]
    pub fn wake(&self, word: &AtomicU32) -> nix::Result<()> {
        call(word, self.wake, i32::MAX as u32, None)
    }
}
