//! The smallest semaphore that a futex makes.
//!
//! One word holds the count of wakes, and a flag that a waiter sets before it
//! sleeps. The kernel sleeps only if the word is still just that flag, so a wake
//! that slips in between the two is not lost. The flag does not say how many
//! sleep, so all are woken, and those who find nothing set it again.

use crate::atomic::AtomicU32;
use crate::atomic::Ordering::{Acquire, Relaxed, Release};

const SLEEPING: u32 = 1;
const WAKE: u32 = 2;
/// A value that the word does not have in practice.
pub const NEVER: u32 = i32::MAX as u32;

#[inline(always)]
pub fn post<E>(
    word: &AtomicU32,
    wakes: u16,
    wake_all: impl FnOnce() -> Result<(), E>,
) -> Result<(), E> {
    if word.fetch_add(WAKE * u32::from(wakes), Release) == SLEEPING { wake_all() } else { Ok(()) }
}

/// `sleep` returns at once unless the word has the value that it is given.
#[inline(always)]
pub fn take<E>(word: &AtomicU32, mut sleep: impl FnMut(u32) -> Result<(), E>) -> Result<(), E> {
    loop {
        let seen = word.load(Relaxed);
        if seen >= WAKE {
            if word.compare_exchange(seen, (seen - WAKE) & !SLEEPING, Acquire, Relaxed).is_ok() {
                return Ok(());
            }
        } else if word.compare_exchange(seen, SLEEPING, Relaxed, Relaxed).is_ok() {
            sleep(SLEEPING)?;
        }
    }
}
