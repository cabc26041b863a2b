//! The C library's locks, in memory that forked workers share.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use nix::errno::Errno;

use crate::shared::Strided;
use crate::{Error, NameCall, Result, Scope, Slot, Stride};

/// It has this value on all three systems.
const PTHREAD_PRIO_INHERIT: c_int = 1;

unsafe extern "C" {
    fn pthread_mutexattr_setprotocol(
        attributes: *mut libc::pthread_mutexattr_t,
        protocol: c_int,
    ) -> c_int;
}

pub trait Lock: Sync {
    /// Whether a waiter yields its CPU, which the system counts like a sleep.
    const YIELDS: bool = false;

    fn hold<T>(&self, work: impl FnOnce() -> T) -> Result<T>;
}

/// These calls return their error.
#[inline(always)]
fn check(status: c_int, call: &str) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Errno::from_raw(status)).in_call(call) }
}

fn sharing(scope: Scope) -> c_int {
    if scope == Scope::Private {
        libc::PTHREAD_PROCESS_PRIVATE
    } else {
        libc::PTHREAD_PROCESS_SHARED
    }
}

/// Neither lock is ever destroyed. Each is made once in a trial's process, and ends with that.
pub struct Mutex(Strided<libc::pthread_mutex_t>);

impl Mutex {
    /// One that `inherits_priority` sleeps in FUTEX_LOCK_PI on Linux.
    pub fn new(scope: Scope, inherits_priority: bool) -> Result<Self> {
        if inherits_priority && crate::os::is_like_macos() {
            return Err(Error::Unavailable(
                "macOS stores a mutex's protocol, and never uses it".into(),
            ));
        }
        let room = Strided::new(1, Stride::Bytes128)?;
        let mut attributes = MaybeUninit::uninit();
        let attributes = attributes.as_mut_ptr();
        // SAFETY: the attributes are initialised before their use, and nobody else has the room yet.
        unsafe {
            check(libc::pthread_mutexattr_init(attributes), "pthread_mutexattr_init")?;
            check(
                libc::pthread_mutexattr_setpshared(attributes, sharing(scope)),
                "pthread_mutexattr_setpshared",
            )?;
            if inherits_priority {
                check(
                    pthread_mutexattr_setprotocol(attributes, PTHREAD_PRIO_INHERIT),
                    "pthread_mutexattr_setprotocol",
                )?;
            }
            match libc::pthread_mutex_init(room.get(Slot(0)), attributes) {
                libc::ENOTSUP => {
                    return Err(Error::Unavailable(
                        "this kernel has no priority inheritance".into(),
                    ));
                }
                status => check(status, "pthread_mutex_init")?,
            }
            libc::pthread_mutexattr_destroy(attributes);
        }
        Ok(Self(room))
    }
}

impl Lock for Mutex {
    #[inline(always)]
    fn hold<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let mutex = self.0.get(Slot(0));
        // SAFETY: it is initialised.
        check(unsafe { libc::pthread_mutex_lock(mutex) }, "pthread_mutex_lock")?;
        let result = work();
        // SAFETY: this thread has locked it.
        check(unsafe { libc::pthread_mutex_unlock(mutex) }, "pthread_mutex_unlock").map(|()| result)
    }
}

#[cfg(not(target_os = "macos"))]
pub struct Spin(Strided<libc::pthread_spinlock_t>);

#[cfg(not(target_os = "macos"))]
impl Spin {
    pub fn new(scope: Scope) -> Result<Self> {
        let room = Strided::new(1, Stride::Bytes128)?;
        // SAFETY: nobody else has the room yet.
        let status = unsafe { libc::pthread_spin_init(room.get(Slot(0)), sharing(scope)) };
        check(status, "pthread_spin_init")?;
        Ok(Self(room))
    }
}

#[cfg(not(target_os = "macos"))]
impl Lock for Spin {
    const YIELDS: bool = cfg!(target_os = "freebsd");

    #[inline(always)]
    fn hold<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let lock = self.0.get(Slot(0));
        // SAFETY: it is initialised.
        check(unsafe { libc::pthread_spin_lock(lock) }, "pthread_spin_lock")?;
        let result = work();
        // SAFETY: this thread has locked it.
        check(unsafe { libc::pthread_spin_unlock(lock) }, "pthread_spin_unlock").map(|()| result)
    }
}

#[cfg(target_os = "macos")]
pub enum Spin {}

#[cfg(target_os = "macos")]
impl Spin {
    pub fn new(_: Scope) -> Result<Self> {
        Err(Error::Unavailable("macOS has no pthread_spin_lock".into()))
    }
}

#[cfg(target_os = "macos")]
impl Lock for Spin {
    fn hold<T>(&self, _: impl FnOnce() -> T) -> Result<T> {
        match *self {}
    }
}
