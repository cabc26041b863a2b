//! What FreeBSD and macOS have in common: sysctl and kqueue.

use std::ffi::{CStr, OsString};
use std::ptr::null_mut;

use nix::errno::Errno;
use nix::sys::event::{EvFlags, EventFilter, FilterFlag, KEvent, Kqueue};
use nix::unistd::Pid;

use crate::cpu::CpuSet;
use crate::{Error, NameCall, Result, retry_eintr};

/// More than a table of a million processes takes.
const MAX_BYTES: usize = 1 << 31;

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

/// A table may outgrow the size that it has told, as that of processes does while one is forking.
pub(super) fn bytes(name: &CStr) -> Option<Vec<u8>> {
    let mut room = 0;
    // SAFETY: with no buffer, only the length is written.
    if unsafe { libc::sysctlbyname(name.as_ptr(), null_mut(), &mut room, null_mut(), 0) } != 0 {
        return None;
    }
    while room <= MAX_BYTES {
        let mut value = vec![0_u8; room];
        let buffer = value.as_mut_ptr().cast();
        let mut length = room;
        // SAFETY: the buffer has `length` bytes.
        let status =
            unsafe { libc::sysctlbyname(name.as_ptr(), buffer, &mut length, null_mut(), 0) };
        if Errno::result(status) != Err(Errno::ENOMEM) {
            value.truncate(length);
            return (status == 0).then_some(value);
        }
        room = 2 * room + 1;
    }
    None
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
