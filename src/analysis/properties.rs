//! The record of a machine and its set-up, as one list. The list decides which runs may be pooled,
//! and what a report says of them.

use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use platform::cpu::CpuSet;
use platform::machine::Machine;
use platform::settings::Setting;
use strum::VariantArray;

use super::Source;
use crate::model::host::Build;
use crate::model::placement::Placement;
use crate::record::fact_title;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It tells which machine this is, and needs no name beside it.
    Machine,
    /// What the user has chosen, or what a reader should know of the machine.
    Chosen,
    /// A review gives it where it tells the sides apart.
    Side,
    /// What a review is about, so it is never cut.
    Patch,
    /// Only the full report has it.
    Detail,
    /// It follows from the cases, and so keeps no runs apart.
    Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Property {
    pub role: Role,
    /// What a file does not tell is no difference. One without items does not apply.
    pub items: Option<Vec<String>>,
}

/// By name.
pub type Properties = IndexMap<String, Property>;

impl Property {
    pub fn text(&self) -> String {
        match &self.items {
            None => "unknown".into(),
            Some(items) if items.is_empty() => "none".into(),
            Some(items) => items.join("; "),
        }
    }
}

fn known(
    name: &str,
    role: Role,
    items: impl IntoIterator<Item = impl ToString>,
) -> (String, Property) {
    (
        name.into(),
        Property { role, items: Some(items.into_iter().map(|item| item.to_string()).collect()) },
    )
}

fn if_known(name: &str, role: Role, value: Option<impl ToString>) -> (String, Property) {
    (name.into(), Property { role, items: value.map(|value| vec![value.to_string()]) })
}

pub fn of_host(machine: &Machine, build: &Build) -> Properties {
    use Role::{Chosen, Detail, Side};
    let kernel = |machine: &Machine| format!("{} {} {}", machine.os, machine.kernel, machine.arch);
    let topology = (!machine.topology.cpus.is_empty()).then(|| machine.topology.summary());
    let host = machine.host.as_deref();
    let of_the_host = |host: &Machine| {
        format!("{}, CPUs {} of {}", kernel(host), host.allowed_cpus, host.topology.summary())
    };
    let mitigations = machine.mitigations.as_ref().map(|all| {
        all.iter()
            .map(|(name, state)| format!("{name}: {}", state.trim_start_matches("Mitigation: ")))
            .collect()
    });
    let commit = build.commit.as_ref().map(|commit| format!(" at {commit}")).unwrap_or_default();
    let own =
        format!("{}{commit}{}", build.version, if build.debug { ", debug build" } else { "" });
    let mut properties = Properties::from([
        known("kernel", Role::Machine, [kernel(machine)]),
        known("kernel build", Detail, &machine.kernel_build),
        known("boot options", Side, &machine.kernel_options),
        if_known("CPU", Role::Machine, machine.cpu.as_ref()),
        if_known("topology", Role::Machine, topology),
        known("allowed CPUs", Side, [&machine.allowed_cpus]),
        known(
            "isolated CPUs",
            Detail,
            Some(&machine.isolated_cpus).filter(|cpus| !cpus.is_empty()),
        ),
        known("CPU quota", Side, machine.cpu_quota.map(|quota| format!("{quota:.2} CPUs"))),
        known("hypervisor", Chosen, &machine.hypervisor),
        known("clock", Detail, machine.counts_instructions.then_some("counts instructions")),
        known("host", Chosen, host.map(of_the_host)),
        if_known("governor", Side, host.unwrap_or(machine).governor.as_ref()),
        if_known("idle driver", Side, machine.idle_driver.as_ref()),
        if_known("clock source", Side, machine.clock_source.as_ref()),
        ("mitigations".into(), Property { role: Detail, items: mitigations }),
        known(
            "machine id",
            Detail,
            host.unwrap_or(machine).machine_id.map(|id| format!("{:08x}", id.0)),
        ),
        if_known("libc", Side, machine.libc.as_ref()),
        known("waitbench", Side, [own]),
        if_known("its compiler", Detail, build.compiler.as_ref()),
        known("knobs", Chosen, &build.knobs),
        known("switch", Detail, build.switch.map(|hash| format!("hash {hash:04x}"))),
        known("hidden values", Detail, build.hidden.map(|hash| format!("hash {hash:04x}"))),
    ]);
    for &setting in Setting::VARIANTS {
        let (name, role) = match setting {
            Setting::Emulator => ("QEMU", Chosen),
            Setting::Preload => ("LD_PRELOAD", Side),
            Setting::LibraryPath => ("LD_LIBRARY_PATH", Side),
            Setting::KernelConfig | Setting::KernelDebugging => (setting.into(), Detail),
            _ => (setting.into(), Side),
        };
        let name = if name.starts_with(['L', 's']) { name.into() } else { name.replace('_', " ") };
        properties.extend([if_known(&name, role, machine.settings.get(setting))]);
    }
    properties
}

/// Where the cores are of several types, those that pinned workers got.
fn cores_used(source: Source<'_>) -> Vec<String> {
    let types = source.machine().topology.core_types();
    let seating = source.trials.seating.iter();
    let pinned = seating.filter(|(case, _)| Placement::of(case) != Some(Placement::Unpinned));
    let used: CpuSet = pinned.flat_map(|(_, (cpus, _))| cpus.iter()).collect();
    let mut cores = Vec::new();
    for (rank, cpus) in types.iter().enumerate().filter(|_| types.len() > 1) {
        let own: CpuSet = cpus.iter().filter(|&cpu| used.contains(cpu)).collect();
        let speed = match rank {
            0 => "fastest",
            _ if rank + 1 == types.len() => "slowest",
            _ => "middle",
        };
        cores.extend((!own.is_empty()).then(|| format!("{own} (of the {speed} type)")));
    }
    cores
}

pub fn of(source: Source<'_>) -> Properties {
    let (header, build) = (&source.run.header, &source.variant.build);
    let mut properties = of_host(source.machine(), build);
    for key in build.facts.keys() {
        let (workload, topic) = key.split_once('_').unwrap_or((key, ""));
        let role = match topic {
            "build" => Role::Detail,
            "hashes" => Role::Side,
            "patch" => Role::Patch,
            _ => Role::Chosen,
        };
        if workload == "source" || source.run.cases.iter().any(|case| case.primitive() == workload)
        {
            properties.extend([known(
                &fact_title(key.trim_start_matches("source_")),
                role,
                build.facts.get(key),
            )]);
        }
    }
    let units = source.trials.units.iter().map(|(metric, hash)| format!("{metric} {hash:04x}"));
    properties.extend([
        known("units", Role::Detail, units),
        known("chosen CPUs", Role::Side, &header.cpus),
        known("pinned to CPUs", Role::Outcome, cores_used(source)),
        known(
            "trial time",
            Role::Detail,
            [format!("{:?}", Duration::from_nanos(header.trial_time_ns))],
        ),
    ]);
    properties
}

/// Whether nothing that both know is different.
pub fn agree(one: &Properties, other: &Properties) -> bool {
    let is_alike = |(name, own): (&String, &Property)| {
        let told = own.items.as_ref().zip(other.get(name).and_then(|other| other.items.as_ref()));
        other.contains_key(name) && (own.role == Role::Outcome || told.is_none_or(|(a, b)| a == b))
    };
    one.len() == other.len() && one.iter().all(is_alike)
}

/// Adds the items that only the other has.
pub(super) fn join(all: &mut Properties, other: &Properties) {
    for (name, more) in other {
        let own = all.entry(name.clone()).or_insert_with(|| more.clone());
        if let Some(more) = &more.items {
            own.items = Some(own.items.iter().flatten().chain(more).unique().cloned().collect());
        }
    }
}

/// Puts together the items that were made in the same way. Each has a source for each of its variants.
pub fn pools<'a, T>(
    items: impl IntoIterator<Item = T>,
    sources: impl Fn(&T) -> Vec<Source<'a>>,
) -> Vec<Vec<T>> {
    let names =
        |item: &T| sources(item).iter().map(|one| (one.label(), &one.variant.name)).collect_vec();
    let mut pools: Vec<(Vec<Properties>, Vec<T>)> = Vec::new();
    for item in items {
        let own = sources(&item).into_iter().map(of).collect_vec();
        let is_alike = |(known, items): &&mut (Vec<Properties>, Vec<T>)| {
            names(&items[0]) == names(&item) && known.iter().zip(&own).all(|(a, b)| agree(a, b))
        };
        let Some((known, items)) = pools.iter_mut().find(is_alike) else {
            pools.push((own, vec![item]));
            continue;
        };
        for (known, own) in known.iter_mut().zip(&own) {
            join(known, own);
        }
        items.push(item);
    }
    pools.into_iter().map(|(_, items)| items).collect()
}
