//! What each system does in its own way. All three export the same names.

#[cfg(not(target_os = "linux"))]
mod bsd;
#[cfg(target_os = "freebsd")]
mod freebsd;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(not(target_os = "macos"))]
mod mask;
#[cfg(all(feature = "program", not(target_os = "linux")))]
mod uncounted;

#[cfg(not(target_os = "linux"))]
pub use bsd::{ExitWatch, become_init, exec_arguments, isolated_cpus, threads_of};
#[cfg(target_os = "freebsd")]
pub use freebsd::*;
#[cfg(not(target_os = "freebsd"))]
pub use libc as sem;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;
#[cfg(all(feature = "program", not(target_os = "linux")))]
pub use uncounted::{Counters, Recording, TaskClock, call_name, name_as_load, prepare_counters};

/// Whether threads cannot be pinned, switches are counted by process, and no signal
/// tells of a parent's death. The variable lets tests take those paths on any system.
pub fn is_like_macos() -> bool {
    static IMITATES: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    // The first call comes before any second thread, so no caller ever waits here.
    cfg!(target_os = "macos")
        || *IMITATES.get_or_init(|| std::env::var_os("WAITBENCH_TEST_LIKE_MACOS").is_some())
}

#[cfg(not(target_os = "macos"))]
pub fn eventfd() -> crate::Result<std::os::fd::OwnedFd> {
    use nix::sys::eventfd::{EfdFlags, EventFd};

    use crate::NameCall;
    EventFd::from_flags(EfdFlags::EFD_SEMAPHORE).in_call("eventfd").map(Into::into)
}
