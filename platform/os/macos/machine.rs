//! The machine record, from sysctl.

use crate::machine::{Fingerprint, Machine};
use crate::os::bsd::{number, text};
use crate::settings::Setting;
use crate::topology::{Cpu, Topology};

pub fn fill_record(machine: &mut Machine) {
    let release = text(c"kern.osproductversion").zip(text(c"kern.osversion"));
    let levels = number(c"hw.perflevel0.physicalcpu").zip(number(c"hw.perflevel1.physicalcpu"));
    let cores = match (levels, number(c"hw.physicalcpu")) {
        (Some((fast, slow)), _) => format!(" ({fast} performance and {slow} efficiency cores)"),
        (None, Some(cores)) => format!(" ({cores} cores)"),
        (None, None) => String::new(),
    };

    machine.kernel_build = release.map(|(version, build)| format!("macOS {version} ({build})"));
    machine.cpu = text(c"machdep.cpu.brand_string").map(|brand| brand + &cores);
    // Nothing can be pinned, so which CPU is on which core is neither told nor needed.
    machine.topology = Topology {
        cpus: machine.allowed_cpus.iter().map(Cpu::unknown).collect(),
        cacheline_bytes: number(c"hw.cachelinesize").map(|bytes| bytes as usize),
    };
    machine.hypervisor = match (number(c"sysctl.proc_translated"), number(c"kern.hv_vmm_present")) {
        (Some(1), _) => Some("Rosetta".into()),
        (_, present) => present.map(|present| if present == 0 { "none" } else { "present" }.into()),
    };
    machine.clock_source = number(c"hw.tbfrequency").map(|hertz| format!("timebase at {hertz} Hz"));
    let coalescing =
        number(c"kern.timer.coalescing_enabled").map(|is_on| if is_on == 0 { "off" } else { "on" });
    machine.settings.set(Setting::TimerCoalescing, coalescing.map(String::from));
    machine.libc = Some("libSystem".into());
    machine.machine_id = host_uuid().map(Fingerprint::of);
    machine.boot_id = text(c"kern.bootsessionuuid").map(Fingerprint::of);
}

fn host_uuid() -> Option<[u8; 16]> {
    let mut uuid = [0; 16];
    let timeout = libc::timespec { tv_sec: 1, tv_nsec: 0 };
    // SAFETY: a uuid_t is 16 bytes.
    (unsafe { libc::gethostuuid(uuid.as_mut_ptr(), &timeout) } == 0).then_some(uuid)
}
