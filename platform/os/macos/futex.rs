//! os_sync_wait_on_address(3). It came with macOS 14.4, so it is looked up at
//! run time; linking to it would keep the program from starting on older systems.

use std::ffi::{CStr, c_int, c_void};
use std::mem::transmute;
use std::sync::atomic::AtomicU32;

use nix::errno::Errno;

use crate::{Error, Result};

type Wait = unsafe extern "C" fn(*mut c_void, u64, usize, u32) -> c_int;
type TimedWait = unsafe extern "C" fn(*mut c_void, u64, usize, u32, u32, u64) -> c_int;
type Wake = unsafe extern "C" fn(*mut c_void, usize, u32) -> c_int;

// The compiler holds them against the libc crate's declarations, and links none.
const _: (Wait, TimedWait, Wake) = (
    libc::os_sync_wait_on_address,
    libc::os_sync_wait_on_address_with_timeout,
    libc::os_sync_wake_by_address_all,
);

pub struct Futex {
    wait: Wait,
    timed_wait: TimedWait,
    wake: Wake,
    flags: u32,
}

fn find(name: &CStr) -> Result<*mut c_void> {
    // SAFETY: the name is a C string.
    let function = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if function.is_null() {
        return Err(Error::Unavailable("futex needs macOS 14.4 or later".into()));
    }
    Ok(function)
}

impl Futex {
    pub fn new(private: bool) -> Result<Self> {
        const { assert!(libc::OS_SYNC_WAIT_ON_ADDRESS_SHARED == libc::OS_SYNC_WAKE_BY_ADDRESS_SHARED) };
        let wait = find(c"os_sync_wait_on_address")?;
        let wake = find(c"os_sync_wake_by_address_all")?;
        let timed_wait = find(c"os_sync_wait_on_address_with_timeout")?;
        // SAFETY: these are the signatures in <os/os_sync_wait_on_address.h>.
        let (wait, timed_wait, wake) = unsafe {
            (
                transmute::<*mut c_void, Wait>(wait),
                transmute::<*mut c_void, TimedWait>(timed_wait),
                transmute::<*mut c_void, Wake>(wake),
            )
        };
        Ok(Self {
            wait,
            timed_wait,
            wake,
            flags: if private { 0 } else { libc::OS_SYNC_WAIT_ON_ADDRESS_SHARED },
        })
    }

    /// Sleeps if the word is `expected`.
    #[inline]
    pub fn wait(
        &self,
        word: &AtomicU32,
        expected: u32,
        timeout: Option<&libc::timespec>,
    ) -> nix::Result<()> {
        let address = word.as_ptr().cast();
        let value = expected.into();
        let size = size_of_val(word);
        // It refuses a timeout of zero.
        let timeout =
            timeout.map(|time| (time.tv_sec * 1_000_000_000 + time.tv_nsec).max(1) as u64);
        // SAFETY: the word is valid, aligned and of that size.
        let status = unsafe {
            match timeout {
                Some(ns) => (self.timed_wait)(
                    address,
                    value,
                    size,
                    self.flags,
                    libc::OS_CLOCK_MACH_ABSOLUTE_TIME,
                    ns,
                ),
                None => (self.wait)(address, value, size, self.flags),
            }
        };
        match Errno::result(status) {
            // The header calls these two transient, and asks for another try.
            Ok(_) | Err(Errno::ENOMEM | Errno::EFAULT) => Ok(()),
            Err(errno) => Err(errno),
        }
    }

    /// Wakes every sleeper.
    #[inline]
    pub fn wake(&self, word: &AtomicU32) -> nix::Result<()> {
        // SAFETY: the word is valid, aligned and of that size.
        match Errno::result(unsafe {
            (self.wake)(word.as_ptr().cast(), size_of_val(word), self.flags)
        }) {
            Ok(_) | Err(Errno::ENOENT) => Ok(()),
            Err(errno) => Err(errno),
        }
    }
}
