//! wake: `sem_post`. wait: `sem_wait`. On macOS both are always system calls.
//!
//! The name is needed only for an instant, so all of a user's semaphores go
//! through the same one. O_EXCL makes each a new object whoever else is at
//! it, and a name that a killed process left is removed by the next to come.
//!
//! glibc first makes each under a random name, which a kill may leave as well.
//! Those are known by their owner and by a mode that nobody else would choose.

use std::ffi::{CStr, CString, c_uint};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use nix::errno::Errno;
use nix::unistd::geteuid;

use crate::os::{NAMED_SEMAPHORE_REMEDY, sem};
use crate::{
    Error, Layout, NameCall, Result, Semaphores, Slot, WaitSet, Waited, limits, retry_eintr,
};

const MODE: c_uint = 0o1700;
/// A neighbour's `reclaim` may take the random name from under one attempt.
const ATTEMPTS: u32 = 3;

/// Named POSIX semaphores, the only kind that macOS has.
pub struct PosixNamedSem {
    name: CString,
    semaphores: Vec<Handle>,
}

struct Handle(*mut libc::sem_t);

// SAFETY: semaphores exist to be used from several threads at once.
unsafe impl Sync for Handle {}

/// At most 21 characters; macOS allows 30.
fn name() -> CString {
    CString::new(format!("/waitbench.{}", geteuid())).expect("digits hold no NUL")
}

fn unlink(name: &CStr) -> nix::Result<()> {
    // SAFETY: the name is a C string.
    match Errno::result(unsafe { sem::sem_unlink(name.as_ptr()) }) {
        // Somebody else was quicker. macOS has been known to call that EINVAL.
        Ok(_) | Err(Errno::ENOENT | Errno::EINVAL) => Ok(()),
        Err(errno) => Err(errno),
    }
}

pub(super) fn reclaim() {
    let _ = unlink(&name());
    for entry in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
        let is_random = |name: &str| name.strip_prefix("sem.").is_some_and(|rest| rest.len() == 6);
        let is_ours =
            |file: fs::Metadata| file.uid() == geteuid().as_raw() && file.mode() & 0o7777 == MODE;
        if entry.file_name().to_str().is_some_and(is_random) && entry.metadata().is_ok_and(is_ours)
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Handle {
    fn open(name: &CStr) -> Result<Self> {
        let flags = libc::O_CREAT | libc::O_EXCL;
        let value = 0 as c_uint;
        let mut attempts = 1;
        loop {
            // SAFETY: the name is a C string, and O_CREAT takes these two promoted arguments.
            let semaphore = unsafe { sem::sem_open(name.as_ptr(), flags, MODE, value) };
            if semaphore != libc::SEM_FAILED {
                let handle = Self(semaphore);
                unlink(name).in_call("sem_unlink")?;
                return Ok(handle);
            }
            match Errno::last() {
                Errno::EEXIST | Errno::EINTR => unlink(name).in_call("sem_unlink")?,
                Errno::ENOENT if attempts < ATTEMPTS => attempts += 1,
                errno @ (Errno::ENOENT | Errno::EACCES | Errno::EROFS | Errno::ENOSPC) => {
                    return Err(Error::Unavailable(format!(
                        "sem_open: {}; try: {NAMED_SEMAPHORE_REMEDY}",
                        errno.desc()
                    )));
                }
                errno => return Err(Error::call("sem_open", errno)),
            }
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the semaphore came from sem_open, and is closed only here.
        unsafe { sem::sem_close(self.0) };
    }
}

impl WaitSet for PosixNamedSem {
    type Waiter<'set> = Slot;

    fn create(slots: usize, _: Layout) -> Result<Self> {
        // On macOS each is a descriptor.
        limits::need_descriptors(slots)?;
        let name = name();
        let semaphores = (0..slots).map(|_| Handle::open(&name)).collect::<Result<_>>()?;
        Ok(Self { name, semaphores })
    }

    fn attach(&self, slot: Slot) -> Result<Slot> {
        Ok(slot)
    }

    #[inline]
    fn wake(&self, slot: Slot) -> Result<()> {
        let semaphore = self.semaphores[slot.0].0;
        // SAFETY: the semaphore is open while `self` lives.
        Errno::result(unsafe { sem::sem_post(semaphore) }).in_call("sem_post").map(drop)
    }

    #[inline]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        let semaphore = self.semaphores[slot.0].0;
        // SAFETY: the semaphore is open while `self` lives.
        retry_eintr(|| Errno::result(unsafe { sem::sem_wait(semaphore) }))
            .in_call("sem_wait")
            .map(drop)
    }

    #[inline]
    fn wait_for(&self, slot: &mut Slot, timeout: Duration) -> Result<Waited> {
        // SAFETY: the semaphore is open while `self` lives.
        unsafe { super::timeout::sem_wait(self.semaphores[slot.0].0, timeout) }
    }
}

impl Semaphores for PosixNamedSem {
    fn renew(&mut self) -> Result<()> {
        for semaphore in &mut self.semaphores {
            *semaphore = Handle::open(&self.name)?;
        }
        Ok(())
    }
}
