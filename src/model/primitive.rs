//! The primitives by name, and the step from a name to a type.

use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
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
        }
    };
}
pub(crate) use dispatch;

impl Primitive {
    pub fn watches_descriptors(self) -> bool {
        dispatch!(self, M => true, S => false)
    }

    pub fn lives_in_user_memory(self) -> bool {
        matches!(self, Self::PosixSem | Self::Futex)
    }
}
