//! What the scheduler does on some CPUs, from Linux's tracepoints.

use crate::clock::Timestamp;
use crate::cpu::CpuId;
pub use crate::os::{Recording, name_as_load};

/// As `scheduling::this_thread` gives it.
pub type ThreadId = u32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Occupant {
    Idle,
    /// One that has called [`name_as_load`].
    Load,
    KernelThread(String),
    /// One outside our namespace has no id.
    Thread(Option<ThreadId>),
}

#[derive(Clone, Debug)]
pub enum Happening {
    /// A waker has found the thread asleep.
    Waking(ThreadId),
    /// It is on a run queue.
    Enqueued(ThreadId),
    Switch {
        from: Occupant,
        to: Option<ThreadId>,
    },
}

#[derive(Clone, Debug)]
pub struct Record {
    pub time: Timestamp,
    pub cpu: CpuId,
    pub happening: Happening,
}
