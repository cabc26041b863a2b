//! The POSIX semaphores of FreeBSD 9 and later, by their version.
//!
//! libc keeps the older ones under the same names, and zig's linker prefers those.
//! They use system calls that GENERIC lacks, so the program would die of SIGSYS.

use std::ffi::{c_char, c_int, c_uint};

use libc::sem_t;

unsafe extern "C" {
    #[link_name = "sem_init@FBSD_1.2"]
    pub fn sem_init(semaphore: *mut sem_t, shared: c_int, value: c_uint) -> c_int;
    #[link_name = "sem_destroy@FBSD_1.2"]
    pub fn sem_destroy(semaphore: *mut sem_t) -> c_int;
    #[link_name = "sem_open@FBSD_1.2"]
    pub fn sem_open(name: *const c_char, flags: c_int, ...) -> *mut sem_t;
    #[link_name = "sem_close@FBSD_1.2"]
    pub fn sem_close(semaphore: *mut sem_t) -> c_int;
    #[link_name = "sem_unlink@FBSD_1.2"]
    pub fn sem_unlink(name: *const c_char) -> c_int;
    #[link_name = "sem_post@FBSD_1.2"]
    pub fn sem_post(semaphore: *mut sem_t) -> c_int;
    #[link_name = "sem_wait@FBSD_1.2"]
    pub fn sem_wait(semaphore: *mut sem_t) -> c_int;
    #[link_name = "sem_timedwait@FBSD_1.2"]
    pub fn sem_timedwait(semaphore: *mut sem_t, deadline: *const libc::timespec) -> c_int;
}
