//! What FreeBSD and macOS have in common: sysctl, and none of Linux's counters.

use std::ffi::CStr;
use std::ptr::null_mut;

use strum::EnumCount;

use crate::counters::{Counts, Event, Uncounted};
use crate::{Error, Result};

pub(super) fn bytes(name: &CStr) -> Option<Vec<u8>> {
    let mut length = 0;
    // SAFETY: with no buffer, only the length is written.
    if unsafe { libc::sysctlbyname(name.as_ptr(), null_mut(), &mut length, null_mut(), 0) } != 0 {
        return None;
    }
    let mut value = vec![0_u8; length];
    let buffer = value.as_mut_ptr().cast();
    // SAFETY: the buffer has `length` bytes.
    let status = unsafe { libc::sysctlbyname(name.as_ptr(), buffer, &mut length, null_mut(), 0) };
    value.truncate(length);
    (status == 0).then_some(value)
}

pub(super) fn text(name: &CStr) -> Option<String> {
    let text = String::from_utf8_lossy(&bytes(name)?).trim_end_matches('\0').trim().to_owned();
    Some(text).filter(|text| !text.is_empty())
}

/// An integer of either width, since some have grown between releases.
pub(super) fn number(name: &CStr) -> Option<u64> {
    let value = bytes(name)?;
    let narrow = value[..].try_into().map(|bytes| u32::from_ne_bytes(bytes).into());
    narrow.or_else(|_| value[..].try_into().map(u64::from_ne_bytes)).ok()
}

pub fn prepare_counters() {}

pub struct Counters(());

impl Counters {
    pub fn open() -> Self {
        Self(())
    }

    pub fn start(&mut self) {}

    pub fn stop(&mut self, _clock_reads: u64) -> Counts {
        [Err(Uncounted::NotLinux); Event::COUNT]
    }
}

pub fn become_init() -> Result<()> {
    Err(Error::Unavailable("only Linux can be a guest".into()))
}
