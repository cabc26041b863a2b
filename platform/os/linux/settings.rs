//! Scheduling, idling and the kernel's configuration, from `/proc` and `/sys`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use flate2::read::GzDecoder;
use nix::sys::prctl;

use super::text::{field, read};
use crate::machine::Machine;
use crate::settings::{NONE, Setting, list};

const CONFIG: [&str; 7] = [
    "HZ",
    "NO_HZ_IDLE",
    "NO_HZ_FULL",
    "HIGH_RES_TIMERS",
    "PREEMPT_DYNAMIC",
    "PREEMPT_RT",
    "SCHEDSTATS",
];
/// Each slows every lock or every access to memory.
const DEBUGGING: [&str; 10] = [
    "LOCKDEP",
    "KASAN",
    "KCSAN",
    "KMSAN",
    "DEBUG_KMEMLEAK",
    "DEBUG_PREEMPT",
    "DEBUG_SPINLOCK",
    "DEBUG_ATOMIC_SLEEP",
    "DEBUG_OBJECTS",
    "GCOV_PROFILE_ALL",
];

/// `root` is `/`, or a fixture.
pub fn fill(machine: &mut Machine, root: &Path) {
    let text = |path: &str| read(root.join(path));
    let config = File::open(root.join("proc/config.gz"))
        .and_then(|file| std::io::read_to_string(GzDecoder::new(file)))
        .ok()
        .or_else(|| text(&format!("boot/config-{}", machine.kernel)));
    let options = |names: &[&str]| {
        Some(list(names.iter().filter_map(|name| option(config.as_deref()?, name))))
    };
    let (config_options, debugging) = match config {
        Some(_) => (options(&CONFIG), options(&DEBUGGING)),
        None => (None, root.join("proc/lockdep").exists().then(|| "LOCKDEP".into())),
    };
    let status = text("proc/self/status").unwrap_or_default();
    let speculation =
        field(&status, "Speculation_Store_Bypass").zip(field(&status, "SpeculationIndirectBranch"));
    let has_sysfs = root.join("sys/kernel").exists();
    let boost =
        text("sys/devices/system/cpu/cpufreq/boost").map(|boost| boost == "1").or_else(|| {
            text("sys/devices/system/cpu/intel_pstate/no_turbo").map(|no_turbo| no_turbo == "0")
        });
    let found = [
        (Setting::Policy, policy()),
        (
            Setting::Speculation,
            speculation
                .map(|(store, branch)| format!("store bypass {store}, indirect branch {branch}")),
        ),
        (
            Setting::SchedExt,
            text("sys/kernel/sched_ext/root/ops").or(has_sysfs.then(|| NONE.into())),
        ),
        (
            Setting::Preemption,
            preemption(text("sys/kernel/debug/sched/preempt"), machine, config.as_deref()),
        ),
        (Setting::IdleGovernor, text("sys/devices/system/cpu/cpuidle/current_governor_ro")),
        (Setting::DisabledIdleStates, has_sysfs.then(|| disabled_idle_states(machine, root))),
        (Setting::Boost, boost.map(|is_on| if is_on { "on" } else { "off" }.into())),
        (Setting::TimerSlack, prctl::get_timerslack().ok().map(|slack| format!("{slack} ns"))),
        (Setting::KernelConfig, config_options),
        (Setting::KernelDebugging, debugging),
    ];
    for (setting, value) in found {
        machine.settings.set(setting, value);
    }
}

/// `HZ=250`, or just `KASAN`.
fn option<'a>(config: &'a str, name: &str) -> Option<&'a str> {
    let mut options = config.lines().filter_map(|line| line.strip_prefix("CONFIG_"));
    let found = options
        .find(|option| option.strip_prefix(name).is_some_and(|rest| rest.starts_with('=')))?;
    Some(found.trim_end_matches("=y"))
}

fn policy() -> Option<String> {
    // SAFETY: zeroes are a valid sched_param, which the second call fills. Id 0 is the caller.
    let (policy, priority) = unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        libc::sched_getparam(0, &mut parameters);
        (libc::sched_getscheduler(0), parameters.sched_priority)
    };
    Some(match policy {
        ..0 => return None,
        // Our trials are children, which such a policy does not reach.
        _ if policy & libc::SCHED_RESET_ON_FORK != 0 && priority > 0 => "SCHED_OTHER".into(),
        _ => match policy & !libc::SCHED_RESET_ON_FORK {
            libc::SCHED_OTHER => "SCHED_OTHER".into(),
            libc::SCHED_BATCH => "SCHED_BATCH".into(),
            libc::SCHED_IDLE => "SCHED_IDLE".into(),
            libc::SCHED_FIFO => format!("SCHED_FIFO {priority}"),
            libc::SCHED_RR => format!("SCHED_RR {priority}"),
            other => format!("policy {other}"),
        },
    })
}

/// Only debugfs tells of a change since the boot.
fn preemption(
    in_debugfs: Option<String>,
    machine: &Machine,
    config: Option<&str>,
) -> Option<String> {
    let chosen = || Some(in_debugfs.as_ref()?.split_once('(')?.1.split_once(')')?.0);
    let booted = || {
        machine.kernel_build.as_ref().filter(|build| build.contains("PREEMPT_DYNAMIC"))?;
        machine.kernel_options.as_ref()?.rsplit(' ').find_map(|word| word.strip_prefix("preempt="))
    };
    let modes = [
        ("PREEMPT_NONE", "none"),
        ("PREEMPT_VOLUNTARY", "voluntary"),
        ("PREEMPT_LAZY", "lazy"),
        ("PREEMPT", "full"),
    ];
    let built = || modes.into_iter().find_map(|(name, mode)| option(config?, name).map(|_| mode));
    chosen().or_else(booted).or_else(built).map(String::from)
}

fn disabled_idle_states(machine: &Machine, root: &Path) -> String {
    let cpus = machine.allowed_cpus.iter().chain(machine.isolated_cpus.iter());
    let states = cpus.flat_map(|cpu| {
        fs::read_dir(root.join(format!("sys/devices/system/cpu/cpu{}/cpuidle", cpu.0)))
    });
    let disabled = states
        .flatten()
        .flatten()
        .filter(|state| read(state.path().join("disable")).as_deref() == Some("1"));
    list(disabled.filter_map(|state| read(state.path().join("name"))).collect::<BTreeSet<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tuned_debug_kernel_is_read() {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            (
                "boot/config-6.1",
                "CONFIG_HZ_250=y\nCONFIG_HZ=250\nCONFIG_PREEMPT_NONE=y\n# CONFIG_KCSAN is not set\nCONFIG_KASAN=y\nCONFIG_LOCKDEP_SUPPORT=y\n",
            ),
            ("sys/kernel/debug/sched/preempt", "none voluntary (full)\n"),
            ("sys/kernel/sched_ext/root/ops", "lavd\n"),
            ("sys/devices/system/cpu/intel_pstate/no_turbo", "1\n"),
            ("sys/devices/system/cpu/cpu0/cpuidle/state2/disable", "1\n"),
            ("sys/devices/system/cpu/cpu0/cpuidle/state2/name", "C6\n"),
        ] {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and(fs::write(&path, text)).unwrap();
        }
        let mut machine = Machine {
            kernel: "6.1".into(),
            allowed_cpus: "0".parse().unwrap(),
            ..Machine::default()
        };
        fill(&mut machine, root.path());
        use Setting::*;
        let found =
            [KernelConfig, KernelDebugging, Preemption, SchedExt, Boost, DisabledIdleStates];
        assert_eq!(
            found.map(|setting| machine.settings.get(setting).unwrap()),
            ["HZ=250", "KASAN", "full", "lavd", "off", "C6"]
        );
        assert_eq!(machine.settings.get(Speculation), None);
    }
}
