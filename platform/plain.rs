//! Which values keep their meaning in another process.

use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::time::Duration;

/// Data that may lie in memory which forked processes share. Implement it with [`plain!`].
///
/// ```compile_fail,E0277
/// waitbench::shared::Shared::<std::sync::Mutex<Vec<u8>>>::new(1);
/// ```
///
/// ```compile_fail,E0277
/// struct Sneaky { count: u64, name: String }
/// waitbench::plain!(Sneaky { count, name });
/// ```
///
/// # Safety
///
/// The type holds no pointer, descriptor or lock, since each process has those to itself.
pub unsafe trait Plain: Send + Sync {}

/// Marks a struct as [`Plain`]. It compiles only if every field is named, and is plain.
#[macro_export]
#[doc(hidden)]
macro_rules! plain {
    ($name:ident { $($field:ident),* $(,)? }) => {
        // SAFETY: the pattern below names every field, and each must be plain.
        unsafe impl $crate::plain::Plain for $name {}
        const _: fn(&$name) = |$name { $($field),* }| {
            $($crate::plain::require($field);)*
        };
    };
}

pub fn require<T: Plain>(_: &T) {}

macro_rules! numbers {
    ($($name:ty),*) => {
        // SAFETY: it is made of numbers alone.
        $(unsafe impl Plain for $name {})*
    };
}

numbers!((), bool, u32, u64, usize, f64, Duration);
numbers!(AtomicBool, AtomicU8, AtomicI32, AtomicU32, AtomicU64, AtomicUsize);
numbers!(crate::clock::Timestamp);

// SAFETY: it adds only a tag.
unsafe impl<T: Plain> Plain for Option<T> {}
// SAFETY: it adds only a tag.
unsafe impl<T: Plain, E: Plain> Plain for Result<T, E> {}
// SAFETY: it adds nothing.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
