//! How busy the CPUs have been. `host_statistics` would be simpler, but it is
//! rate-limited and then gives stale values.

// libc deprecates its two port functions in favour of a crate of Mach bindings.
#![allow(deprecated)]

use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Duration;

use libc::{CPU_STATE_MAX, CPU_STATE_NICE, CPU_STATE_SYSTEM, CPU_STATE_USER};

use crate::cpu::CpuSet;
use crate::usage::CpuTimes;

const TICK: Duration = Duration::from_millis(10);

// SAFETY: it takes no argument. Each call adds a port right, so it is made once.
static HOST: LazyLock<libc::mach_port_t> = LazyLock::new(|| unsafe { libc::mach_host_self() });

pub fn cpu_times(cpus: &CpuSet) -> Option<CpuTimes> {
    let mut count = 0;
    let mut array = null_mut();
    let mut length = 0;
    let flavor = libc::PROCESSOR_CPU_LOAD_INFO;
    // SAFETY: the three results are written through valid pointers.
    if unsafe { libc::host_processor_info(*HOST, flavor, &mut count, &mut array, &mut length) } != 0
    {
        return None;
    }
    // SAFETY: the kernel has mapped `length` ints for us, which are copied and then released.
    let ticks = unsafe {
        let ticks = std::slice::from_raw_parts(array, length as usize).to_vec();
        libc::vm_deallocate(libc::mach_task_self(), array.addr(), size_of_val(&ticks[..]));
        ticks
    };
    let mut busy = Duration::ZERO;
    for cpu in cpus.iter() {
        for state in [CPU_STATE_USER, CPU_STATE_NICE, CPU_STATE_SYSTEM] {
            busy += TICK * *ticks.get(cpu.0 * CPU_STATE_MAX as usize + state as usize)? as u32;
        }
    }
    Some(CpuTimes { busy, steal: None })
}
