//! Ownership of SysV semaphore sets, which outlive a killed process.
//!
//! Our keys come in blocks. The first key of a block is its lease: a semaphore
//! that the owner raises with SEM_UNDO, so that the kernel lowers it however
//! the owner dies. Whoever can raise it from zero owns the block, and may
//! remove what an earlier owner left there. No process id is involved, so a
//! reused id or another PID namespace cannot mislead us, and a set is
//! accounted for from the instant that it exists.
//!
//! Another program may happen to use one of these keys. Ours are told apart by
//! their creator and by an execute bit, which means nothing on a semaphore.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use libc::{IPC_CREAT, IPC_EXCL, IPC_NOWAIT, key_t, sembuf};
use nix::errno::Errno;
use nix::unistd::{Pid, geteuid};

use crate::os::{SEM_UNDO, SEMAPHORE_LIMITS};
use crate::{Error, Result};

const FIRST_KEY: key_t = 0x57b0_0000;
const BLOCKS: key_t = 64;
const KEYS_PER_BLOCK: key_t = 1 << 14;
const MODE: c_int = 0o700;

#[derive(Clone, Copy)]
pub(super) struct SetId(c_int);

impl SetId {
    fn get(key: key_t, count: c_int, flags: c_int) -> nix::Result<Self> {
        // SAFETY: semget takes no pointer.
        Errno::result(unsafe { libc::semget(key, count, flags) }).map(Self)
    }

    /// The set under this key, if there is one and it is ours.
    fn find(key: key_t) -> Option<Self> {
        let set = Self::get(key, 0, 0).ok()?;
        let mut status = MaybeUninit::<libc::semid_ds>::zeroed();
        // SAFETY: IPC_STAT fills one semid_ds, and a pointer is passed as `union semun` is.
        Errno::result(unsafe { libc::semctl(set.0, 0, libc::IPC_STAT, status.as_mut_ptr()) })
            .ok()?;
        // SAFETY: any bytes are a valid semid_ds.
        let owner = unsafe { status.assume_init() }.sem_perm;
        let ours = { owner.cuid } == geteuid().as_raw() && owner.mode as c_int & 0o777 == MODE;
        ours.then_some(set)
    }

    #[inline]
    pub(super) fn apply(self, operations: &mut [sembuf]) -> nix::Result<()> {
        // SAFETY: the pointer and the length come from one slice.
        Errno::result(unsafe { libc::semop(self.0, operations.as_mut_ptr(), operations.len()) })
            .map(drop)
    }

    /// Fails with EAGAIN once the time has passed.
    #[cfg(target_os = "linux")]
    #[inline]
    pub(super) fn apply_within(
        self,
        operation: &mut sembuf,
        timeout: &libc::timespec,
    ) -> nix::Result<()> {
        unsafe extern "C" {
            fn semtimedop(
                set: c_int,
                operations: *mut sembuf,
                count: usize,
                timeout: *const libc::timespec,
            ) -> c_int;
        }
        // SAFETY: there is one operation, and both pointers come from references.
        Errno::result(unsafe { semtimedop(self.0, operation, 1, timeout) }).map(drop)
    }

    fn remove(self) -> nix::Result<()> {
        // SAFETY: IPC_RMID takes no further argument.
        Errno::result(unsafe { libc::semctl(self.0, 0, libc::IPC_RMID) }).map(drop)
    }
}

/// A block of keys, and the sets made under them. Dropping it removes them all.
pub(super) struct Lease {
    key: key_t,
    lock: SetId,
    sets: Vec<SetId>,
    last_used: key_t,
    /// A forked child shares the sets, and must not remove them.
    holder: Pid,
}

fn blocks() -> impl Iterator<Item = key_t> {
    (0..BLOCKS).map(|block| FIRST_KEY + block * KEYS_PER_BLOCK)
}

fn refusal(errno: Errno, needed: usize) -> Error {
    match errno {
        Errno::ENOSPC | Errno::EINVAL => Error::Unavailable(format!(
            "cannot create {needed} SysV semaphores and 1 to guard them: a kernel limit is \
             too low; try: raising {SEMAPHORE_LIMITS}"
        )),
        Errno::ENOSYS | Errno::EPERM => {
            Error::Unavailable("SysV IPC is not in this kernel, or is forbidden here".into())
        }
        _ => Error::call("semget", errno),
    }
}

impl Lease {
    pub(super) fn take() -> Result<Self> {
        for key in blocks() {
            let lease = match SetId::get(key, 1, IPC_CREAT | IPC_EXCL | MODE) {
                Ok(lock) => Self::lock(key, lock),
                Err(Errno::EEXIST) => Self::inherit(key),
                Err(errno) => return Err(refusal(errno, 1)),
            };
            if let Some(lease) = lease {
                return Ok(lease);
            }
        }
        Err(Error::Unavailable(format!(
            "all {BLOCKS} blocks of SysV keys are in use; try: fewer runs at once"
        )))
    }

    fn lock(key: key_t, lock: SetId) -> Option<Self> {
        let is_zero = sembuf { sem_num: 0, sem_op: 0, sem_flg: IPC_NOWAIT as i16 };
        let raise = sembuf { sem_num: 0, sem_op: 1, sem_flg: SEM_UNDO as i16 };
        lock.apply(&mut [is_zero, raise]).ok()?;
        Some(Self { key, lock, sets: Vec::new(), last_used: key, holder: Pid::this() })
    }

    /// Takes over a block whose owner has died, and empties it.
    fn inherit(key: key_t) -> Option<Self> {
        let lease = Self::lock(key, SetId::find(key)?)?;
        for set in (key + 1..key + KEYS_PER_BLOCK).filter_map(SetId::find) {
            let _ = set.remove();
        }
        Some(lease)
    }

    /// Makes a set of `count` semaphores, out of `needed` in all.
    pub(super) fn create_set(&mut self, count: usize, needed: usize) -> Result<SetId> {
        let count = c_int::try_from(count).unwrap_or(c_int::MAX);
        for key in self.last_used + 1..self.key + KEYS_PER_BLOCK {
            match SetId::get(key, count, IPC_CREAT | IPC_EXCL | MODE) {
                Ok(set) => {
                    self.last_used = key;
                    self.sets.push(set);
                    return Ok(set);
                }
                Err(Errno::EEXIST) => {}
                Err(errno) => return Err(refusal(errno, needed)),
            }
        }
        Err(Error::Unavailable(format!("cannot own more than {KEYS_PER_BLOCK} SysV sets")))
    }

    /// Removes every set, even after one removal has failed.
    pub(super) fn remove_sets(&mut self) -> nix::Result<()> {
        self.last_used = self.key;
        let mut outcome = Ok(());
        for set in self.sets.drain(..) {
            outcome = set.remove().and(outcome);
        }
        outcome
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.holder == Pid::this() {
            let _ = self.remove_sets();
            let _ = self.lock.remove();
        }
    }
}

pub(super) fn reclaim() {
    blocks().filter_map(Lease::inherit).for_each(drop);
}
