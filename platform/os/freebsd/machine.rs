//! The machine record, from sysctl.

use std::collections::BTreeMap;

use crate::machine::{Fingerprint, Machine};
use crate::os::bsd::{bytes, number, text};
use crate::settings::{Setting, list};
use crate::topology::{Cpu, Topology, from_freebsd_spec};

/// CACHE_LINE_SIZE in `<machine/param.h>`.
const CACHELINE_BYTES: usize = if cfg!(target_arch = "aarch64") { 128 } else { 64 };

pub fn fill_record(machine: &mut Machine) {
    let cpus = text(c"kern.sched.topology_spec").and_then(|spec| from_freebsd_spec(&spec));
    let switches =
        [c"vm.pmap.pti", c"hw.ibrs_active", c"hw.mds_disable", c"hw.spec_store_bypass_disable"];
    let mitigations: BTreeMap<String, String> = (switches.iter())
        .filter_map(|name| Some((name.to_string_lossy().into(), number(name)?.to_string())))
        .collect();
    let is_set = |uuid: &String| uuid.bytes().any(|digit| !b"0-".contains(&digit));

    // kern.version would name the user and the host that built the kernel.
    machine.kernel_build = text(c"kern.ident");
    machine.cpu = text(c"hw.model");
    machine.topology = Topology {
        cpus: cpus.unwrap_or_else(|| machine.allowed_cpus.iter().map(Cpu::unknown).collect()),
        cacheline_bytes: Some(CACHELINE_BYTES),
    };
    machine.set_hypervisor(text(c"hw.hv_vendor").or_else(|| text(c"kern.vm_guest")));
    machine.governor = governor();
    machine.idle_driver = text(c"machdep.idle").map(|driver| match text(c"dev.cpu.0.cx_lowest") {
        Some(state) => format!("{driver}, down to {state}"),
        None => driver,
    });
    machine.clock_source = text(c"kern.timecounter.hardware");
    machine.mitigations = Some(mitigations).filter(|known| !known.is_empty());
    let checks = [
        ("WITNESS", c"debug.witness.watch"),
        ("INVARIANTS", c"kern.features.invariant_support"),
        ("KASAN", c"kern.features.kasan"),
    ];
    let checks = checks.into_iter().filter(|(_, name)| number(name) == Some(1));
    machine.settings.set(Setting::KernelDebugging, Some(list(checks.map(|(option, _)| option))));
    let config = text(c"kern.sched.name").zip(number(c"kern.hz"));
    machine.settings.set(
        Setting::KernelConfig,
        config.map(|(scheduler, hz)| format!("HZ={hz} SCHED_{scheduler}")),
    );
    let threshold = number(c"kern.sched.preempt_thresh");
    machine
        .settings
        .set(Setting::Preemption, threshold.map(|threshold| format!("preempt_thresh {threshold}")));
    let slack = number(c"kern.timecounter.alloweddeviation");
    machine.settings.set(Setting::TimerSlack, slack.map(|percent| format!("{percent}%")));
    machine.settings.set(Setting::Policy, policy());
    machine.libc = Some("FreeBSD libc".into());
    machine.machine_id = text(c"kern.hostuuid").filter(is_set).map(Fingerprint::of);
    machine.boot_id = bytes(c"kern.boot_id").map(Fingerprint::of);
}

/// What sets the frequency. The frequency itself changes from one moment to the next.
fn governor() -> Option<String> {
    if let Some(preference) = number(c"dev.hwpstate_intel.0.epp") {
        return Some(format!("hwpstate_intel, epp {preference}"));
    }
    let has_powerd = std::path::Path::new("/var/run/powerd.pid").exists();
    number(c"dev.cpu.0.freq").map(|_| if has_powerd { "powerd" } else { "none" }.into())
}

fn policy() -> Option<String> {
    let mut class = libc::rtprio { type_: 0, prio: 0 };
    // SAFETY: it fills one rtprio. Id 0 is the caller.
    (unsafe { libc::rtprio(libc::RTP_LOOKUP, 0, &mut class) } == 0).then(|| match class.type_ {
        libc::RTP_PRIO_NORMAL => "timeshare".into(),
        libc::RTP_PRIO_IDLE => format!("idprio {}", class.prio),
        _ => format!("rtprio {}", class.prio),
    })
}
