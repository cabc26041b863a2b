//! The hash table that Linux 6.17 and later give each process for its private futexes.

use crate::{Error, Result};

/// With 0 buckets the process uses the global table.
#[cfg(target_os = "linux")]
pub fn resize(buckets: usize) -> Result<()> {
    /// From `<linux/prctl.h>`; libc lacks them.
    const PR_FUTEX_HASH: libc::c_int = 78;
    const SET_SLOTS: usize = 1;
    const GET_SLOTS: usize = 2;

    // SAFETY: neither operation takes a pointer.
    let call = |operation: usize, value: usize| unsafe {
        libc::prctl(PR_FUTEX_HASH, operation, value, 0_usize, 0_usize)
    };
    let reason = match (call(SET_SLOTS, buckets), call(GET_SLOTS, 0)) {
        (0, found) if found as usize == buckets => return Ok(()),
        (_, ..0) => LACKING,
        _ => {
            "the kernel refuses that many buckets; try: 0 for the global hash, or a power of two from 2"
        }
    };
    Err(Error::Unavailable(reason.into()))
}

#[cfg(not(target_os = "linux"))]
pub fn resize(_buckets: usize) -> Result<()> {
    Err(Error::Unavailable(LACKING.into()))
}

const LACKING: &str = "a private futex hash needs Linux 6.17 with CONFIG_FUTEX_PRIVATE_HASH";
