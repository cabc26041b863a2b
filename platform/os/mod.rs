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

#[cfg(not(target_os = "linux"))]
pub use bsd::{Counters, become_init, prepare_counters};
#[cfg(target_os = "freebsd")]
pub use freebsd::*;
#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;

#[cfg(not(target_os = "macos"))]
pub fn eventfd() -> crate::Result<std::os::fd::OwnedFd> {
    use nix::sys::eventfd::{EfdFlags, EventFd};

    use crate::Called;
    EventFd::from_flags(EfdFlags::EFD_SEMAPHORE).called("eventfd").map(Into::into)
}
