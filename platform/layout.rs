//! The choices that are made when a wait set is created.

use std::os::fd::BorrowedFd;

use strum::{EnumString, VariantNames};

use crate::{Multiplexer, Result};

/// How to build a wait set. Each primitive reads the field that concerns it.
/// The default is what PostgreSQL does.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Layout {
    /// For semaphores in user memory.
    pub stride: Stride,
    /// For descriptor primitives.
    pub channel: Channel,
    /// For SysV semaphores.
    pub sets: Sets,
    /// For futexes and condition variables.
    pub scope: Scope,
    /// For multiplexers.
    pub trigger: Trigger,
    #[doc(hidden)]
    pub sharing: Sharing,
    #[doc(hidden)]
    pub drain: Drain,
}

/// Whose an instance of epoll or kqueue is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Sharing {
    #[default]
    Own,
    Shared,
}

/// Whether a waiter reads the descriptor that woke it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Drain {
    #[default]
    Yes,
    No,
}

/// The distance from one semaphore to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[non_exhaustive]
pub enum Stride {
    /// No padding.
    #[strum(serialize = "packed")]
    Packed,
    /// 64 bytes.
    #[strum(serialize = "64")]
    Bytes64,
    /// 128 bytes.
    #[default]
    #[strum(serialize = "128")]
    Bytes128,
}

impl Stride {
    pub(crate) fn bytes<T>(self) -> usize {
        size_of::<T>().next_multiple_of(match self {
            Self::Packed => 1,
            Self::Bytes64 => 64,
            Self::Bytes128 => 128,
        })
    }
}

/// The descriptor that carries a wake.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Channel {
    /// One byte through a pipe.
    #[default]
    Pipe,
    /// An eventfd in semaphore mode. macOS has none.
    Eventfd,
    /// No descriptor, but kqueue's EVFILT_USER. Only [`KqueueUser`](crate::waitset::KqueueUser) has it.
    User,
}

/// How SysV semaphores are grouped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Sets {
    /// One set holds every slot.
    #[default]
    Shared,
    /// Each slot has a set to itself.
    PerWorker,
}

/// Who may use a futex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Scope {
    /// Any process that maps it.
    #[default]
    Shared,
    /// The threads of one process. A wake from another process is lost.
    Private,
}

/// When a multiplexer reports a descriptor.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Trigger {
    /// For as long as it is readable.
    #[default]
    Level,
    /// When something arrives. A waiter must then read until nothing is left before it sleeps.
    Edge,
    /// Once, until it is armed again.
    #[doc(hidden)]
    Oneshot,
}

impl Trigger {
    #[doc(hidden)]
    pub fn watch<M: Multiplexer>(self, descriptors: Vec<BorrowedFd<'_>>) -> Result<M::Set<'_>> {
        match self {
            Self::Level => M::watch(descriptors),
            Self::Edge => M::watch_edges(descriptors),
            Self::Oneshot => Err(crate::Error::lacks("one-shot trigger")),
        }
    }
}
