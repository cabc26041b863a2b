//! futex(2).

use std::ffi::c_int;
use std::ptr::{from_ref, null};
use std::sync::atomic::AtomicU32;

use nix::errno::Errno;

use crate::Result;

pub struct Futex {
    flags: c_int,
}

impl Futex {
    pub fn new(private: bool) -> Result<Self> {
        Ok(Self { flags: if private { libc::FUTEX_PRIVATE_FLAG } else { 0 } })
    }

    #[inline]
    fn call(
        &self,
        word: &AtomicU32,
        operation: c_int,
        value: u32,
        timeout: Option<&libc::timespec>,
    ) -> nix::Result<()> {
        let timeout = timeout.map_or(null(), from_ref);
        // SAFETY: the word is valid and aligned, and neither operation reads past the timeout.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_futex, word.as_ptr(), operation | self.flags, value, timeout)
        })
        .map(drop)
    }

    /// Sleeps if the word is `expected`.
    #[inline]
    pub fn wait(
        &self,
        word: &AtomicU32,
        expected: u32,
        timeout: Option<&libc::timespec>,
    ) -> nix::Result<()> {
        self.call(word, libc::FUTEX_WAIT, expected, timeout)
    }

    #[inline]
    pub fn wake_one(&self, word: &AtomicU32) -> nix::Result<()> {
        self.call(word, libc::FUTEX_WAKE, 1, None)
    }

    /// Wakes one sleeper and moves the others to `other`, if the word is `expected`.
    #[inline]
    pub fn requeue(&self, word: &AtomicU32, expected: u32, other: &AtomicU32) -> nix::Result<()> {
        let operation = libc::FUTEX_CMP_REQUEUE | self.flags;
        // SAFETY: both words are valid and aligned. The timeout's place holds how many to move.
        Errno::result(unsafe {
            libc::syscall(
                libc::SYS_futex,
                word.as_ptr(),
                operation,
                1,
                i32::MAX as usize,
                other.as_ptr(),
                expected,
            )
        })
        .map(drop)
    }

    /// Wakes every sleeper.
    #[inline]
    pub fn wake(&self, word: &AtomicU32) -> nix::Result<()> {
        self.call(word, libc::FUTEX_WAKE, i32::MAX as u32, None)
    }
}
