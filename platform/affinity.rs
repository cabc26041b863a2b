//! Pinning that is checked, because a cpuset can narrow a mask without a word.

use core_affinity::CoreId;

use crate::cpu::CpuSet;
use crate::{Error, Result, os};

/// core_affinity uses a fixed mask, which on musl holds this many CPUs.
const FIXED_MASK_CPUS: usize = 128;

/// The CPUs that the calling thread may run on.
pub fn allowed() -> Result<CpuSet> {
    os::affinity()
}

/// Whether this system lets a thread choose its CPUs, and if not, why.
pub fn check_pinning() -> Result<()> {
    if os::is_like_macos() {
        return Err(Error::Unavailable("macOS cannot pin a thread to a CPU".into()));
    }
    os::set_affinity(0, &allowed()?)
}

/// The CPUs that the calling thread could take, whatever mask it has inherited.
pub fn widest(online: &CpuSet) -> Result<CpuSet> {
    let inherited = allowed()?;
    os::set_affinity(0, online)?;
    let widest = allowed();
    os::set_affinity(0, &inherited).and(widest)
}

/// Confines the calling thread to exactly these CPUs.
pub fn pin(cpus: &CpuSet) -> Result<()> {
    let single = cpus.first().filter(|cpu| cpus.len() == 1 && cpu.0 < FIXED_MASK_CPUS);
    if !single.is_some_and(|cpu| core_affinity::set_for_current(CoreId { id: cpu.0 })) {
        // This also recovers the reason for a refusal, which core_affinity drops.
        os::set_affinity(0, cpus)?;
    }
    verify(cpus)
}

/// The same, but it asks nothing of the system if the thread is confined so already.
pub fn confine(cpus: &CpuSet) -> Result<()> {
    if allowed()? == *cpus { Ok(()) } else { pin(cpus) }
}

/// Fails unless the calling thread is confined to exactly these CPUs.
pub fn verify(expected: &CpuSet) -> Result<()> {
    let found = allowed()?;
    if found == *expected {
        return Ok(());
    }
    Err(Error::Disturbed(format!("a worker was allowed CPUs {found} instead of {expected}")))
}

/// Confines a thread of another process.
pub fn pin_thread(thread: nix::unistd::Pid, cpus: &CpuSet) -> Result<()> {
    os::set_affinity(thread.as_raw(), cpus)
}

/// Confines another process, which has one thread.
pub fn pin_process(process: nix::unistd::Pid, cpus: &CpuSet) -> Result<()> {
    os::pin_process(process, cpus)
}
