//! A broadcast as condition variables once made it: one sleeper is woken, and the others are moved
//! to a second futex, where each wakes the next.
//!
//! broadcast: FUTEX_CMP_REQUEUE. wait: FUTEX_WAIT, then FUTEX_WAKE of one.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use nix::errno::Errno;

use crate::shared::{Padded, Shared};
use crate::{Error, NameCall, Result, Scope, os};

pub struct Requeue {
    /// The number of broadcasts, and the futex to which sleepers are moved.
    words: Shared<Padded<AtomicU32>>,
    kernel: os::Futex,
}

impl Requeue {
    pub fn new(scope: Scope) -> Result<Self> {
        if !cfg!(target_os = "linux") {
            return Err(Error::Unavailable("only Linux can requeue a futex's sleepers".into()));
        }
        Ok(Self { words: Shared::new(2)?, kernel: os::Futex::new(scope == Scope::Private)? })
    }

    #[inline(always)]
    pub fn broadcast(&self) -> Result<()> {
        let _count = self.words[0].0.fetch_add(1, AcqRel).wrapping_add(1);
        #[cfg(target_os = "linux")]
        self.kernel.requeue(&self.words[0].0, _count, &self.words[1].0).in_call("futex requeue")?;
        Ok(())
    }

    /// Returns once there have been more broadcasts than `seen`, and adds one to that.
    #[inline(always)]
    pub fn wait(&self, seen: &mut u32) -> Result<()> {
        while self.words[0].0.load(Acquire) == *seen {
            match self.kernel.wait(&self.words[0].0, *seen, None) {
                // Even one that was woken in vain must pass the wake on.
                #[cfg(target_os = "linux")]
                Ok(()) => self.kernel.wake_one(&self.words[1].0).in_call("futex wake")?,
                Err(Errno::EAGAIN | Errno::EINTR) => {}
                outcome => outcome.in_call("futex wait")?,
            }
        }
        *seen = seen.wrapping_add(1);
        Ok(())
    }
}
