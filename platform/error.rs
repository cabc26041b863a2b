//! What can go wrong, sorted by what the caller should do about it.

use nix::errno::Errno;

/// The result of anything that calls the operating system.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done. Each text names the cause and any remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This system lacks or forbids it, or a limit is too low. Trying again is futile.
    #[error("{0}")]
    Unavailable(String),
    /// Something outside interfered. Trying again may work.
    #[error("{0}")]
    Disturbed(String),
    /// A call or an invariant failed unexpectedly.
    #[error("{0}")]
    Failed(String),
    /// What was asked for would not measure what was meant. That is no fault of what is measured.
    #[doc(hidden)]
    #[error("{0}")]
    Misused(String),
}

impl Error {
    #[cold]
    pub(crate) fn lacks(feature: &str) -> Self {
        Self::Unavailable(format!("this primitive has no {feature} on this system"))
    }
    #[cold]
    pub(crate) fn call(name: &str, errno: Errno) -> Self {
        let limit =
            |remedy: &str| Self::Unavailable(format!("{name}: {}; try: {remedy}", errno.desc()));
        match errno {
            Errno::EMFILE => limit("raising ulimit -n"),
            Errno::ENFILE => limit(&format!("raising {}", crate::os::FILE_LIMIT)),
            Errno::ENOMEM => limit("a smaller case, or raising ulimit -v and -l"),
            Errno::ENOSYS => Self::Unavailable(format!("this kernel has no {name}")),
            _ => Self::Failed(format!("{name}: {}", errno.desc())),
        }
    }
}

/// Names the call that a system error came from.
pub trait NameCall<T> {
    fn in_call(self, name: &str) -> Result<T>;
}

impl<T> NameCall<T> for nix::Result<T> {
    #[inline]
    fn in_call(self, name: &str) -> Result<T> {
        self.map_err(|errno| Error::call(name, errno))
    }
}

impl<T> NameCall<T> for std::io::Result<T> {
    #[inline]
    fn in_call(self, name: &str) -> Result<T> {
        self.map_err(|error| match error.raw_os_error() {
            Some(code) => Error::call(name, Errno::from_raw(code)),
            None => Error::Failed(format!("{name}: {error}")),
        })
    }
}

/// Repeats a call for as long as signals interrupt it.
#[inline(always)]
pub fn retry_eintr<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}
