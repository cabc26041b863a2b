//! wake: `sem_post`. wait: `sem_wait`. On macOS both are always system calls.
//!
//! The name is needed only for an instant, so all of a user's semaphores go
//! through the same one. O_EXCL makes each a new object whoever else is at
//! it, and a name that a killed process left is removed by the next to come.

use std::ffi::{CStr, CString, c_uint};

use nix::errno::Errno;
use nix::unistd::geteuid;

use crate::{Called, Error, Layout, Result, Semaphores, Slot, WaitSet, limits, restart};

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
    match Errno::result(unsafe { libc::sem_unlink(name.as_ptr()) }) {
        // Somebody else was quicker. macOS has been known to call that EINVAL.
        Ok(_) | Err(Errno::ENOENT | Errno::EINVAL) => Ok(()),
        Err(errno) => Err(errno),
    }
}

pub(super) fn reclaim() {
    let _ = unlink(&name());
}

impl Handle {
    fn open(name: &CStr) -> Result<Self> {
        let (flags, mode, value) = (libc::O_CREAT | libc::O_EXCL, 0o600 as c_uint, 0 as c_uint);
        loop {
            // SAFETY: the name is a C string, and O_CREAT takes these two promoted arguments.
            let semaphore = unsafe { libc::sem_open(name.as_ptr(), flags, mode, value) };
            if semaphore != libc::SEM_FAILED {
                let handle = Self(semaphore);
                unlink(name).called("sem_unlink")?;
                return Ok(handle);
            }
            match Errno::last() {
                Errno::EEXIST | Errno::EINTR => unlink(name).called("sem_unlink")?,
                errno @ (Errno::ENOENT | Errno::EACCES | Errno::EROFS | Errno::ENOSPC) => {
                    return Err(Error::Unavailable(format!(
                        "sem_open: {}; try: a writable /dev/shm, or raising kern.posix.sem.max",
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
        unsafe { libc::sem_close(self.0) };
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
        Errno::result(unsafe { libc::sem_post(semaphore) }).called("sem_post").map(drop)
    }

    #[inline]
    fn wait(&self, slot: &mut Slot) -> Result<()> {
        let semaphore = self.semaphores[slot.0].0;
        // SAFETY: the semaphore is open while `self` lives.
        restart(|| Errno::result(unsafe { libc::sem_wait(semaphore) })).called("sem_wait").map(drop)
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
