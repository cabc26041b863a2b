//! The record of the machine that goes into every result file. Those files are
//! posted in public, so it holds no name of a user or a host.

use std::collections::BTreeMap;

use nix::sys::utsname::uname;
use serde::{Deserialize, Serialize};

use crate::cpu::CpuSet;
use crate::settings::{self, Setting, Settings};
use crate::topology::Topology;
use crate::{NameCall, Result, affinity, os};

/// What the system did not tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub os: String,
    pub kernel: String,
    pub kernel_build: Option<String>,
    /// Boot parameters that bear on scheduling and idling.
    pub kernel_options: Option<String>,
    /// A hash of all the boot parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command_line: Option<u16>,
    pub arch: String,
    pub cpu: Option<String>,
    pub topology: Topology,
    pub allowed_cpus: CpuSet,
    /// Those that `isolcpus` keeps out of load balancing.
    #[serde(skip_serializing_if = "CpuSet::is_empty")]
    pub isolated_cpus: CpuSet,
    /// How many CPUs' worth of time a cgroup allows.
    pub cpu_quota: Option<f64>,
    pub hypervisor: Option<String>,
    /// The CPU is simulated in software, so times mean nothing.
    pub emulated: bool,
    /// Its clock counts instructions, and not time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_instructions: bool,
    pub governor: Option<String>,
    pub idle_driver: Option<String>,
    pub clock_source: Option<String>,
    /// By vulnerability, leaving out those that do not affect this CPU.
    pub mitigations: Option<BTreeMap<String, String>>,
    pub settings: Settings,
    pub libc: Option<String>,
    pub machine_id: Option<Fingerprint>,
    pub boot_id: Option<Fingerprint>,
    /// What a guest of ours ran on. Its allowed CPUs are those that the guest got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Box<Machine>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum System {
    Linux,
    #[strum(serialize = "FreeBSD")]
    FreeBsd,
    #[strum(serialize = "Darwin")]
    MacOs,
}

/// What x86's CPUID says under QEMU's emulation.
pub const EMULATOR_SIGNATURE: &str = "TCGTCGTCGTCG";

impl Machine {
    pub fn system(&self) -> Option<System> {
        self.os.parse().ok()
    }

    /// Takes a name, or a signature as CPUID gives it.
    pub fn set_hypervisor(&mut self, signature: Option<String>) {
        self.emulated = signature.as_deref() == Some(EMULATOR_SIGNATURE);
        self.hypervisor = signature.map(|signature| match &*signature {
            "KVMKVMKVM" => "KVM".into(),
            EMULATOR_SIGNATURE => "QEMU TCG".into(),
            _ => signature,
        });
    }

    /// Whether both have booted the same kernel with the same parameters.
    pub fn boots_like(&self, other: &Self) -> bool {
        (&self.os, &self.kernel, &self.kernel_build)
            == (&other.os, &other.kernel, &other.kernel_build)
            && (&self.kernel_options, self.command_line)
                == (&other.kernel_options, other.command_line)
    }

    /// Takes from another record of this machine whatever can be set while it runs.
    pub fn take_tunables(&mut self, other: Self) {
        let Self { governor, idle_driver, clock_source, mitigations, settings, .. } = other;
        *self = Self { governor, idle_driver, clock_source, mitigations, settings, ..self.clone() };
    }

    pub fn this() -> Result<Self> {
        let system = uname().in_call("uname")?;
        let mut machine = Self {
            os: system.sysname().to_string_lossy().into(),
            kernel: system.release().to_string_lossy().into(),
            arch: system.machine().to_string_lossy().into(),
            allowed_cpus: affinity::allowed()?,
            isolated_cpus: os::isolated_cpus(),
            ..Self::default()
        };
        machine.settings.set(Setting::Nice, settings::nice());
        machine.settings.set(Setting::Preload, Some(settings::preloaded()));
        machine.settings.set(Setting::LibraryPath, Some(settings::library_path()));
        os::fill_record(&mut machine);
        Ok(machine)
    }
}

/// 32 bits of a hash of a long random identifier: enough to tell machines or
/// boots apart, and too few to recover the identifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub u32);

impl Fingerprint {
    /// For text that can be guessed. Many guesses fit so few bits.
    pub fn short(self) -> u16 {
        (self.0 >> 16) as u16 ^ self.0 as u16
    }

    /// FNV-1a, because the value must not change between releases.
    pub fn of(identifier: impl AsRef<[u8]>) -> Self {
        let bytes = b"waitbench".iter().chain(identifier.as_ref());
        Self(
            bytes.fold(0x811c_9dc5, |hash, &byte| {
                (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
            }),
        )
    }
}
