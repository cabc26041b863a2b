//! What each worker writes down about itself.

use std::time::Duration;

use platform::clock::Timestamp;
use platform::counters::{Calls, Counts, Instrument};
use platform::cpu::CpuSet;
use platform::scheduling::{CpuActivity, Queueing};
use platform::usage::{self, Usage};

use super::Work;
use crate::model::outcome::Pauses;

/// What one worker reads for all.
#[derive(Clone, Copy, Default)]
pub(super) struct MachineAccount {
    pub switches: Option<u64>,
    pub activity: Option<CpuActivity>,
}

impl MachineAccount {
    /// The machine's switch count says nothing about a lone worker.
    pub fn now(workers: usize, instrument: Option<Instrument>, cpus: &CpuSet) -> Self {
        Self {
            activity: (instrument == Some(Instrument::CpuActivity)).then(|| CpuActivity::now(cpus)),
            switches: (workers > 1).then(usage::system_switches).flatten(),
        }
    }
}

/// One worker in one phase. Arrays hold a value before it and one after.
#[derive(Clone, Copy, Default)]
pub(super) struct PhaseAccount {
    pub work: Work,
    pub expiries: u64,
    pub pauses: Pauses,
    pub span: [Timestamp; 2],
    pub usage: [Usage; 2],
    pub queueing: [Queueing; 2],
    pub machine: [MachineAccount; 2],
    pub counts: Option<Counts>,
    pub calls: Option<Calls>,
}

#[derive(Clone, Copy)]
pub(super) struct Account {
    /// Only a profiler needs it.
    pub thread: Option<u32>,
    pub warm_up_ops: u64,
    /// From the start of its warm-up until the last worker had been dismissed.
    pub lifetime: Option<Duration>,
    /// A steady trial has no start or dismissal to take off.
    pub empty: Option<PhaseAccount>,
    pub timed: PhaseAccount,
    /// Of its process's private memory. Among threads, the first tells it for all.
    pub memory_growth: Option<u64>,
}

platform::plain!(MachineAccount { switches, activity });
platform::plain!(PhaseAccount {
    work,
    expiries,
    pauses,
    span,
    usage,
    queueing,
    machine,
    counts,
    calls
});
platform::plain!(Account { thread, warm_up_ops, lifetime, empty, timed, memory_growth });

impl Account {
    /// That of a thread which is not ours, and so has no phases. Only a profiler needs its id.
    pub fn of_other(thread: Option<nix::unistd::Pid>, timed: PhaseAccount) -> Self {
        let thread = thread.map(|thread| thread.as_raw() as u32);
        Self { thread, warm_up_ops: 0, lifetime: None, empty: None, timed, memory_growth: None }
    }
}
