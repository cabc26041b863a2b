//! The primitives by name, and the step from a name to a type.

use strum::{Display, EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Primitive {
    Poll,
    Epoll,
    Kqueue,
    Select,
    IoUring,
    SysvSem,
    PosixSem,
    PosixNamedSem,
    Futex,
    Read,
    Condvar,
    IoUringFutex,
}

/// Evaluates one expression with `$M` as the primitive's [`platform::Multiplexer`],
/// or the other with `$S` as its [`platform::Semaphores`]. With `$W` alone, that
/// is its [`platform::WaitSet`]. The choice is made once, so that timed loops hold none.
macro_rules! dispatch {
    ($primitive:expr, $W:ident => $any:expr) => {
        dispatch!($primitive, M => { type $W = platform::waitset::Piped<M>; $any }, $W => $any)
    };
    ($primitive:expr, $M:ident => $multiplexer:expr, $S:ident => $semaphores:expr) => {
        dispatch!(@match $primitive,
            [Poll: Poll, Epoll: Epoll, Kqueue: Kqueue, Select: Select, IoUring: IoUring] $M => $multiplexer,
            [SysvSem: SysvSem, PosixSem: PosixSem, PosixNamedSem: PosixNamedSem, Futex: Futex,
             Read: BlockingRead, Condvar: PthreadCondvar, IoUringFutex: IoUringFutex] $S => $semaphores)
    };
    (@match $primitive:expr, $([$($name:ident: $type:ident),*] $alias:ident => $body:expr),*) => {
        match $primitive {
            $($($crate::model::primitive::Primitive::$name => {
                #[allow(dead_code)]
                type $alias = platform::waitset::$type;
                $body
            })*)*
            }
    };
}
pub(crate) use dispatch;

impl Primitive {
    pub const WAIT_SETS: &[Self] = &[
        Self::Poll,
        Self::Epoll,
        Self::Kqueue,
        Self::Select,
        Self::IoUring,
        Self::SysvSem,
        Self::PosixSem,
        Self::PosixNamedSem,
        Self::Futex,
        Self::Read,
        Self::Condvar,
        Self::IoUringFutex,
    ];
    pub const MULTIPLEXERS: &[Self] =
        &[Self::Poll, Self::Epoll, Self::Kqueue, Self::Select, Self::IoUring];
    /// Those that a server of many processes could sleep on.
    pub const MULTIPLEXERS_AND_SEMAPHORES: &[Self] = &[
        Self::Poll,
        Self::Epoll,
        Self::Kqueue,
        Self::Select,
        Self::IoUring,
        Self::SysvSem,
        Self::PosixSem,
        Self::PosixNamedSem,
        Self::Futex,
    ];
    /// What programs mostly sleep on: each system's own multiplexer, and the futex.
    pub const COMMON: &[Self] = &[Self::Epoll, Self::Kqueue, Self::Futex];

    pub fn watches_descriptors(self) -> bool {
        Self::MULTIPLEXERS.contains(&self)
    }

    /// Whether the kernel keeps its set of descriptors.
    pub fn has_instance(self) -> bool {
        matches!(self, Self::Epoll | Self::Kqueue)
    }

    pub fn has_channel(self) -> bool {
        self.watches_descriptors() || self == Self::Read
    }

    /// Whether it sleeps on a futex that may be private.
    pub fn has_scope(self) -> bool {
        matches!(self, Self::Futex | Self::Condvar | Self::IoUringFutex)
    }

    pub fn lives_in_user_memory(self) -> bool {
        matches!(self, Self::PosixSem | Self::Futex)
    }
}
