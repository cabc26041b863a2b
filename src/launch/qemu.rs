//! The machine that QEMU is asked for.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use itertools::Itertools;
use nix::unistd::Pid;
use platform::affinity;
use platform::cpu::{CpuId, CpuSet};
use platform::machine::Machine;
use platform::topology::Cpu;

use super::Functions;
use crate::model::group_by;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Accel {
    /// Software emulation: counts hold, times do not
    Tcg,
    /// Hardware virtualisation, for real timings
    Kvm,
    /// Emulation of one CPU whose clock counts instructions
    Icount,
}

#[derive(Clone, Debug)]
pub struct Hardware {
    pub accel: Accel,
    /// The guest has a CPU for each allowed one. Under KVM, each is pinned to its own.
    pub host: Machine,
    /// For the kernel's command line.
    pub options: Vec<String>,
    /// The size of the files that the guest is given.
    pub file_bytes: u64,
    pub functions: Functions,
    /// The first number of QEMU's version, once that is known.
    pub qemu_release: u32,
}

/// What x86-64-v2 needs, for which some distributions are built.
const EMULATED_CPU: &str = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt";

pub(super) fn release(version: &str) -> u32 {
    version.split('.').next().and_then(|number| number.parse().ok()).unwrap_or_default()
}

/// Host CPUs by last-level cache, and then by core. QEMU gives each socket one such cache.
struct Sockets(Vec<Vec<Vec<Cpu>>>);

impl Sockets {
    fn of(host: &Machine) -> Self {
        let known = |id| host.topology.cpus.iter().find(|cpu| cpu.id == id).copied();
        let cpus = host.allowed_cpus.iter().map(|id| known(id).unwrap_or(Cpu::unknown(id)));
        let cores = |cpus| group_by(cpus, |cpu: &Cpu| cpu.core.map_or(cpu.id, |core| core.0));
        Self(group_by(cpus, |cpu| (cpu.node, cpu.cache)).into_iter().map(cores).collect())
    }

    /// The guest has room for a regular topology, of which the host's CPUs fill a part.
    fn shape(&self) -> [usize; 3] {
        let cores = self.0.iter().map(Vec::len).max().unwrap_or(1);
        [self.0.len(), cores, self.0.iter().flatten().map(Vec::len).max().unwrap_or(1)]
    }

    /// Each host CPU with its socket, core and thread in the guest.
    fn places(&self) -> Vec<([usize; 3], CpuId)> {
        let mut places = Vec::new();
        for (socket, cores) in self.0.iter().enumerate() {
            for (core, threads) in cores.iter().enumerate() {
                places.extend(
                    threads.iter().enumerate().map(|(at, cpu)| ([socket, core, at], cpu.id)),
                );
            }
        }
        places
    }

    /// The host CPU of the one that QEMU gives this number.
    fn host_cpu(&self, number: usize) -> Option<CpuId> {
        let [_, cores, threads] = self.shape();
        let core = self.0.get(number / threads / cores)?.get(number / threads % cores)?;
        Some(core.get(number % threads)?.id)
    }

    fn arguments(&self, megabytes: usize) -> String {
        let [sockets, cores, threads] = self.shape();
        let room = sockets * cores * threads;
        // AMD's CPUs tell of their threads only through this extension.
        let extension = if threads > 1 { ",topoext=on" } else { "" };
        let mut words = format!(
            "-cpu host{extension} -smp 1,maxcpus={room},sockets={sockets},cores={cores},threads={threads}"
        );
        for ([socket, core, thread], _) in &self.places()[1..] {
            words += &format!(
                " -device host-x86_64-cpu,socket-id={socket},core-id={core},thread-id={thread}"
            );
        }
        let nodes = group_by(0..sockets, |&socket| self.0[socket][0][0].node);
        let each = megabytes.div_ceil(nodes.len());
        for (node, sockets) in nodes.iter().enumerate().filter(|_| nodes.len() > 1) {
            words += &format!(
                " -object memory-backend-ram,id=ram{node},size={each}M -numa node,nodeid={node},memdev=ram{node} {}",
                sockets
                    .iter()
                    .map(|socket| format!("-numa cpu,node-id={node},socket-id={socket}"))
                    .join(" ")
            );
        }
        words + &format!(" -m {}M", each * nodes.len())
    }
}

impl Hardware {
    pub(super) fn arguments(&self, image: &Path, initramfs: &str) -> Vec<OsString> {
        let cpus = self.host.allowed_cpus.len();
        // The archive, its files, and a copy of them to work on.
        let megabytes = 768 + 128 * cpus + 3 * (self.file_bytes >> 20) as usize;
        let (accel, machine) = match self.accel {
            Accel::Kvm => ("kvm", Sockets::of(&self.host).arguments(megabytes)),
            // With a thread for each CPU, QEMU 7.2 can run stale code while the kernel
            // patches in a tracepoint, and the guest then dies of "Oops: int3".
            Accel::Tcg => (
                "tcg,thread=single",
                format!("-cpu {EMULATED_CPU} -smp {cpus},sockets=1,cores={cpus} -m {megabytes}M"),
            ),
            Accel::Icount => (
                "tcg,thread=single",
                format!("-icount shift=0,sleep=off -cpu {EMULATED_CPU} -m {megabytes}M"),
            ),
        };
        // Pinning needs the names of QEMU's threads. From release 11 on they always have them.
        let thread_names = if self.accel == Accel::Kvm && self.qemu_release < 11 {
            ",debug-threads=on"
        } else {
            ""
        };
        let words = format!(
            "-accel {accel} -nic none {machine} -nodefaults \
             -no-user-config -display none -no-reboot -name waitbench{thread_names} \
             -serial file:/dev/stderr -serial stdio -initrd {initramfs} -kernel"
        );
        // A panic is a reboot, which ends QEMU. The crypto self-tests are a third of a boot.
        let options = format!(
            "console=ttyS0 quiet panic=-1 oops=panic cryptomgr.notests no_timer_check {}{}{} -- guest",
            // On one CPU the kernel would take the lock prefixes out of its code. Most of a boot
            // would go into calibrating the APIC's timer, since a wait is so many instructions.
            if self.accel == Accel::Icount { "noreplace-smp noapictimer " } else { "" },
            if self.functions == Functions::Unwanted { "" } else { "nokaslr " },
            self.options.join(" ")
        );
        let words = words.split(' ').map(OsString::from);
        words.chain([image.into(), "-append".into(), options.into()]).collect()
    }

    pub(super) fn pin(&self, qemu: Pid) -> Result<()> {
        let sockets = Sockets::of(&self.host);
        let mut pinned = 0;
        for task in fs::read_dir(format!("/proc/{qemu}/task"))?.flatten() {
            let name = fs::read_to_string(task.path().join("comm")).unwrap_or_default();
            let number =
                name.strip_prefix("CPU ").and_then(|rest| rest.split('/').next()?.parse().ok());
            if let Some(cpu) = number.and_then(|number| sockets.host_cpu(number)) {
                let thread = Pid::from_raw(task.file_name().to_string_lossy().parse()?);
                affinity::pin_thread(thread, &CpuSet::from_iter([cpu]))?;
                pinned += 1;
            }
        }
        let cpus = self.host.allowed_cpus.len();
        ensure!(pinned == cpus, "QEMU shows {pinned} threads for {cpus} CPUs");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two nodes of two caches, each with four cores. CPUs n and n + 16 share a core.
    fn hardware(accel: Accel, cpus: &str) -> Hardware {
        let machine = crate::plan::synthetic_host(2, 2, 4, 2).machine;
        Hardware {
            file_bytes: 0,
            qemu_release: 7,
            functions: Functions::Unwanted,
            accel,
            options: Vec::new(),
            host: Machine { allowed_cpus: cpus.parse().unwrap(), ..machine },
        }
    }

    fn command_line(accel: Accel, cpus: &str) -> String {
        let words = hardware(accel, cpus).arguments(Path::new("bzImage"), "/dev/fd/7");
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn only_an_older_qemu_is_asked_to_name_its_threads() {
        for (version, is_asked) in [("10.2.1", true), ("11.0.0", false)] {
            let hardware = Hardware { qemu_release: release(version), ..hardware(Accel::Kvm, "1") };
            let words = hardware.arguments(Path::new("bzImage"), "/dev/fd/7");
            assert_eq!(words.contains(&"waitbench,debug-threads=on".into()), is_asked);
        }
    }

    #[test]
    fn kvm_gets_the_hosts_cpu_and_no_network() {
        let line = command_line(Accel::Kvm, "1-3");
        assert!(line.starts_with(
            "-accel kvm -nic none -cpu host -smp 1,maxcpus=3,sockets=1,cores=3,threads=1 "
        ));
        assert!(line.matches("-device").count() == 2 && !line.contains("-numa"));
    }

    #[test]
    fn a_kvm_guest_has_the_cores_caches_and_nodes_of_its_host_cpus() {
        let line = command_line(Accel::Kvm, "1-2,4,8,17");
        for part in [
            "maxcpus=12,sockets=3,cores=2,threads=2",
            "socket-id=0,core-id=0,thread-id=1",
            "node-id=0,socket-id=1",
            "node-id=1,socket-id=2",
        ] {
            assert!(line.contains(part), "{part}: {line}");
        }
        let sockets = Sockets::of(&hardware(Accel::Kvm, "1-2,4,8,17").host);
        let pins = (0..12).filter_map(|number| Some((number, sockets.host_cpu(number)?.0)));
        assert_eq!(pins.collect::<Vec<_>>(), [(0, 1), (1, 17), (2, 2), (4, 4), (8, 8)]);
    }

    #[test]
    fn emulation_names_neither_kvm_nor_a_disk() {
        let line = command_line(Accel::Tcg, "2-5");
        assert!(line.starts_with("-accel tcg,thread=single -nic none"));
        assert!(!line.contains("kvm") && !line.contains("-drive"));
    }
}
