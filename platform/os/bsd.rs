//! What FreeBSD and macOS have in common: sysctl and kqueue.

use std::ffi::{CStr, OsString};
use std::ptr::null_mut;

use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::unistd::Pid;

use crate::cpu::CpuSet;
use crate::{Error, NameCall, Result, retry_eintr};

/// Tells when a process has ended.
pub struct ExitWatch(Kqueue, KEvent);

impl ExitWatch {
    pub fn new(process: Pid) -> Result<Self> {
        let filter = EventFilter::EVFILT_PROC;
        let flags = FilterFlag::NOTE_EXIT;
        let exit = KEvent::new(process.as_raw() as usize, filter, EvFlags::EV_ADD, flags, 0, 0);
        let queue = Kqueue::new().in_call("kqueue")?;
        queue.kevent(&[exit], &mut [], None).in_call("kevent")?;
        Ok(Self(queue, exit))
    }

    pub fn wait(&self) {
        let _ = retry_eintr(|| self.0.kevent(&[], &mut [self.1], None));
    }
}

/// Only counters need them.
pub fn threads_of(_process: Pid) -> Vec<Pid> {
    Vec::new()
}

/// Only Linux's are read.
pub fn exec_arguments() -> Vec<OsString> {
    Vec::new()
}

/// Only Linux sets CPUs aside in this way.
pub fn isolated_cpus() -> CpuSet {
    CpuSet::default()
}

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

pub fn become_init() -> Result<()> {
    Err(Error::Unavailable("only Linux can be a guest".into()))
}
