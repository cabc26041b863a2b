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
    /// Whatever a PostgreSQL was built with.
    Postgres,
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
            [Poll, Epoll, Kqueue, Select, IoUring] $M => $multiplexer,
            [SysvSem, PosixSem, PosixNamedSem, Futex] $S => $semaphores)
    };
    (@match $primitive:expr, $([$($name:ident),*] $alias:ident => $body:expr),*) => {
        match $primitive {
            $($($crate::model::primitive::Primitive::$name => {
                #[allow(dead_code)]
                type $alias = platform::waitset::$name;
                $body
            })*)*
            $crate::model::primitive::Primitive::Postgres => {
                Err(platform::Error::Unavailable("postgres is no wait set".into()))
            }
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
    ];

    pub fn is_wait_set(self) -> bool {
        self != Self::Postgres
    }

    pub fn watches_descriptors(self) -> bool {
        dispatch!(self, M => Ok(true), S => Ok(false)) == Ok(true)
    }

    pub fn lives_in_user_memory(self) -> bool {
        matches!(self, Self::PosixSem | Self::Futex)
    }
}
