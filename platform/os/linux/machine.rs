//! The machine record, from `/proc` and `/sys`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use super::text::{self, read};
use crate::machine::{Fingerprint, Machine};
use crate::topology::from_sysfs;

const CPU: &str = "/sys/devices/system/cpu";

/// The rest of the command line may name disks and hosts.
const OPTIONS: [&str; 12] = [
    "mitigations",
    "idle",
    "isolcpus",
    "nohz",
    "nohz_full",
    "rcu_nocbs",
    "preempt",
    "nosmt",
    "threadirqs",
    "cpuidle.off",
    "intel_idle.max_cstate",
    "processor.max_cstate",
];

fn join(words: impl IntoIterator<Item = impl Into<String>>) -> Option<String> {
    let words: Vec<String> = words.into_iter().map(Into::into).collect();
    (!words.is_empty()).then(|| words.join(" "))
}

pub fn fill_record(machine: &mut Machine) {
    let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
    let command_line = read("/proc/cmdline").unwrap_or_default();
    let is_option = |word: &&str| word.split('=').next().is_some_and(|key| OPTIONS.contains(&key));
    let governors: BTreeSet<String> = (machine.allowed_cpus.iter())
        .filter_map(|cpu| read(format!("{CPU}/cpu{}/cpufreq/scaling_governor", cpu.0)))
        .collect();

    machine.kernel_build = read("/proc/sys/kernel/version");
    machine.kernel_options = join(command_line.split(' ').filter(is_option));
    machine.command_line = Some(Fingerprint::of(&command_line).short());
    machine.cpu = cpu_model(&cpuinfo);
    machine.topology = from_sysfs(Path::new("/sys"), &machine.allowed_cpus);
    machine.cpu_quota =
        read("/proc/self/cgroup").and_then(|own| cpu_quota(Path::new("/sys/fs/cgroup"), &own));
    machine.set_hypervisor(super::hypervisor::signature(&cpuinfo));
    machine.governor = join(governors);
    machine.idle_driver = read(format!("{CPU}/cpuidle/current_driver"));
    machine.clock_source = read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    machine.mitigations = mitigations();
    super::settings::fill(machine, Path::new("/"));
    machine.libc = Some(libc_version());
    machine.machine_id = read("/etc/machine-id").map(Fingerprint::of);
    machine.boot_id = read("/proc/sys/kernel/random/boot_id").map(Fingerprint::of);
}

fn cpu_model(cpuinfo: &str) -> Option<String> {
    let field = |name| text::field(cpuinfo, name);
    // Hypervisors often cut the name down to a brand, so the numbers matter.
    match (field("model name"), field("cpu family").zip(field("model"))) {
        (Some(name), Some((family, model))) => {
            Some(format!("{name} (family {family}, model {model})"))
        }
        (Some(name), None) => Some(name.into()),
        (None, _) => (field("CPU implementer").zip(field("CPU part")))
            .map(|(maker, part)| format!("Arm implementer {maker}, part {part}"))
            .or_else(|| field("cpu").map(String::from)),
    }
}

fn mitigations() -> Option<BTreeMap<String, String>> {
    let files = fs::read_dir(format!("{CPU}/vulnerabilities")).ok()?.flatten();
    let states =
        files.filter_map(|file| Some((file.file_name().into_string().ok()?, read(file.path())?)));
    Some(states.filter(|(_, state)| state != "Not affected").collect())
}

#[cfg(target_env = "gnu")]
fn libc_version() -> String {
    // SAFETY: glibc returns a static C string.
    let version = unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) };
    let linkage = if cfg!(target_feature = "crt-static") { ", static" } else { "" };
    format!("glibc {}{linkage}", version.to_string_lossy())
}

#[cfg(not(target_env = "gnu"))]
fn libc_version() -> String {
    "musl".into()
}

/// The tightest quota of the cgroups in `own` and of their ancestors, in CPUs.
fn cpu_quota(root: &Path, own: &str) -> Option<f64> {
    let quota = |group: &Path| {
        let version_1 = || {
            join([read(group.join("cpu.cfs_quota_us"))?, read(group.join("cpu.cfs_period_us"))?])
        };
        let text = read(group.join("cpu.max")).or_else(version_1)?;
        let (quota, period) = text.split_once(' ')?;
        Some(f64::from(quota.parse::<u32>().ok()?) / f64::from(period.parse::<u32>().ok()?))
    };
    let groups = own.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        (controllers.is_empty() || controllers.split(',').any(|name| name == "cpu"))
            .then(|| root.join(controllers).join(path))
    });
    let tightest = groups.filter_map(|group| {
        let ancestors = group.ancestors().take_while(|ancestor| ancestor.starts_with(root));
        ancestors.filter_map(quota).reduce(f64::min)
    });
    tightest.reduce(f64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quota_of(own: &str, files: &[(&str, &str)]) -> Option<f64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cpu_quota(root.path(), own)
    }

    #[test]
    fn an_ancestors_quota_binds() {
        let files = [("a/cpu.max", "50000 100000\n"), ("a/b/cpu.max", "max 100000\n")];
        assert_eq!(quota_of("0::/a/b", &files), Some(0.5));
        assert_eq!(quota_of("0::/", &files), None);
    }

    #[test]
    fn a_version_1_quota_is_read() {
        let files = |quota| {
            [("cpu,cpuacct/cpu.cfs_quota_us", quota), ("cpu,cpuacct/cpu.cfs_period_us", "100000")]
        };
        assert_eq!(quota_of("3:cpu,cpuacct:/docker/1", &files("200000")), Some(2.0));
        assert_eq!(quota_of("3:cpu,cpuacct:/docker/1", &files("-1")), None);
    }

    #[test]
    fn an_arm_cpu_is_named_by_its_part() {
        let model = cpu_model("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n");
        assert_eq!(model.unwrap(), "Arm implementer 0x41, part 0xd0c");
    }
}
