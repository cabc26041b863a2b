//! Which runs may be pooled.

use std::collections::BTreeMap;

use platform::cpu::CpuSet;
use platform::machine::Machine;
use platform::settings::Settings;
use platform::topology::Topology;

use super::Source;
use super::source::Hardware;
use crate::model::host::Build;

/// Splits items whose settings are known to differ. A setting that a file lacks is unknown, and
/// is no difference. Each item has one source for each of its variants.
pub fn split_by_settings<'a, T, Sources: Iterator<Item = Source<'a>>>(
    items: Vec<T>,
    sources: impl Fn(&T) -> Sources,
) -> Vec<Vec<T>> {
    let mut pools: Vec<(Vec<Settings>, Vec<T>)> = Vec::new();
    for item in items {
        let own: Vec<Settings> =
            sources(&item).map(|source| source.machine().settings.clone()).collect();
        match pools.iter_mut().find(|(known, _)| known.iter().zip(&own).all(|(a, b)| a.agree(b))) {
            Some((known, items)) => {
                for (known, own) in known.iter_mut().zip(&own) {
                    known.learn(own);
                }
                items.push(item);
            }
            None => pools.push((own, vec![item])),
        }
    }
    pools.into_iter().map(|(_, items)| items).collect()
}

/// Everything else in a record that can change a result. Only the boot is left out.
#[derive(PartialEq, Eq, Hash)]
pub struct Identity<'a> {
    names: (Option<&'a str>, &'a str),
    hardware: Hardware<'a>,
    machine: MachineIdentity<'a>,
    host: Option<MachineIdentity<'a>>,
    build: &'a Build,
    chosen_cpus: Option<&'a CpuSet>,
    trial_time_ns: u64,
    units: &'a BTreeMap<String, u16>,
}

#[derive(PartialEq, Eq, Hash)]
struct MachineIdentity<'a> {
    kernel: [&'a str; 2],
    words: [Option<&'a str>; 7],
    topology: &'a Topology,
    allowed_cpus: &'a CpuSet,
    quota_bits: Option<u64>,
    counts_instructions: bool,
    mitigations: Option<&'a BTreeMap<String, String>>,
}

impl<'a> MachineIdentity<'a> {
    fn of(machine: &'a Machine) -> Self {
        let words = [
            &machine.kernel_build,
            &machine.kernel_options,
            &machine.hypervisor,
            &machine.governor,
            &machine.idle_driver,
            &machine.clock_source,
            &machine.libc,
        ];
        Self {
            kernel: [&machine.os, &machine.kernel],
            words: words.map(Option::as_deref),
            topology: &machine.topology,
            allowed_cpus: &machine.allowed_cpus,
            quota_bits: machine.cpu_quota.map(f64::to_bits),
            counts_instructions: machine.counts_instructions,
            mitigations: machine.mitigations.as_ref(),
        }
    }
}

impl<'a> Identity<'a> {
    pub fn of(source: Source<'a>) -> Self {
        Self {
            names: (source.label(), &source.variant.name),
            hardware: source.hardware(),
            machine: MachineIdentity::of(source.machine()),
            host: source.machine().host.as_deref().map(MachineIdentity::of),
            build: &source.variant.build,
            chosen_cpus: source.run.header.cpus.as_ref(),
            units: &source.trials.units,
            trial_time_ns: source.run.header.trial_time_ns,
        }
    }
}
