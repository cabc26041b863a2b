//! The SysV objects of another program, which it cannot remove once it has been killed.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use nix::unistd::Pid;

use crate::os;

/// FreeBSD's is 64 bits wide, and the others' 32.
pub type Key = libc::key_t;

/// A shared memory segment.
pub struct Segment {
    id: c_int,
    pub is_in_use: bool,
}

impl Segment {
    /// Ids are reused, so it is found only if this process made it.
    pub fn find(id: c_int, creator: Pid) -> Option<Self> {
        let mut status = MaybeUninit::<libc::shmid_ds>::zeroed();
        // SAFETY: IPC_STAT fills one shmid_ds, and any bytes are a valid one.
        let status = unsafe {
            (libc::shmctl(id, libc::IPC_STAT, status.as_mut_ptr()) == 0)
                .then(|| status.assume_init())
        }?;
        ({ status.shm_cpid } == creator.as_raw())
            .then_some(Self { id, is_in_use: { status.shm_nattch } > 0 })
    }

    pub fn remove(self) {
        // SAFETY: IPC_RMID reads no buffer.
        unsafe { libc::shmctl(self.id, libc::IPC_RMID, null_mut()) };
    }
}

/// Removes the sets under these keys whose last semaphore was last changed by this process.
/// That is how PostgreSQL marks its own.
pub fn remove_marked_sets(keys: impl Iterator<Item = Key>, creator: Pid) {
    for key in keys {
        let mut status = MaybeUninit::<libc::semid_ds>::zeroed();
        // SAFETY: only IPC_STAT takes a pointer, and fills one semid_ds. Any bytes are a valid one.
        unsafe {
            let set = libc::semget(key, 0, 0);
            if set >= 0 && libc::semctl(set, 0, libc::IPC_STAT, status.as_mut_ptr()) == 0 {
                let last = status.assume_init().sem_nsems as c_int - 1;
                if libc::semctl(set, last, os::GETPID) == creator.as_raw() {
                    libc::semctl(set, 0, libc::IPC_RMID);
                }
            }
        }
    }
}
