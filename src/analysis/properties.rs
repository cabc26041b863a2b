//! The machine record in words, and how records differ.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use platform::cpu::CpuSet;
use platform::machine::Machine;
use platform::settings::Setting;
use strum::VariantArray;

use super::{Group, Source};
use crate::model::host::Build;
use crate::model::placement::Placement;
use crate::record::fact_title;

const UNKNOWN: &str = "unknown";

/// Where a property appears in the one line that stands for a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Brief {
    Bare,
    Named,
    LeftOut,
}

/// One without items does not apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Property {
    pub name: String,
    pub items: Vec<String>,
    pub is_known: bool,
    pub brief: Brief,
}

impl Property {
    fn new(name: &str, brief: Brief, items: impl IntoIterator<Item = String>) -> Self {
        Self { name: name.into(), items: items.into_iter().collect(), is_known: true, brief }
    }

    fn if_known(name: &'static str, brief: Brief, value: &Option<String>) -> Self {
        let items = [value.clone().unwrap_or(UNKNOWN.into())];
        Self { is_known: value.is_some(), ..Self::new(name, brief, items) }
    }

    pub fn text(&self) -> String {
        if self.items.is_empty() {
            if self.is_known { "none" } else { UNKNOWN }.into()
        } else {
            self.items.join("; ")
        }
    }
}

pub fn of_host(machine: &Machine, build: &Build) -> Vec<Property> {
    use Brief::{Bare, LeftOut, Named};
    let mitigation = |(name, state): (&String, &String)| {
        format!("{name}: {}", state.trim_start_matches("Mitigation: "))
    };
    let topology = (!machine.topology.cpus.is_empty()).then(|| machine.topology.summary());
    let profile = if build.debug { ", debug build" } else { "" };
    let commit = format!(
        "{} (waitbench {}{profile})",
        build.commit.as_deref().unwrap_or(UNKNOWN),
        build.version
    );
    let kernel = |machine: &Machine| format!("{} {} {}", machine.os, machine.kernel, machine.arch);
    let host = machine.host.as_ref().map(|host| {
        format!("{}, CPUs {} of {}", kernel(host), host.allowed_cpus, host.topology.summary())
    });
    let isolated = Some(&machine.isolated_cpus).filter(|cpus| !cpus.is_empty());
    let hypervisor = machine.hypervisor.clone().unwrap_or("none detected".into());
    let mut properties = vec![
        Property::new("kernel", Bare, [kernel(machine)]),
        Property::new("kernel build", LeftOut, machine.kernel_build.clone()),
        Property::new("boot options", LeftOut, machine.kernel_options.clone()),
        Property::if_known("CPU", Bare, &machine.cpu),
        Property::if_known("topology", Bare, &topology),
        Property::new("allowed CPUs", LeftOut, [machine.allowed_cpus.to_string()]),
        Property::new("isolated CPUs", LeftOut, isolated.map(ToString::to_string)),
        Property::new(
            "CPU quota",
            LeftOut,
            machine.cpu_quota.map(|quota| format!("{quota:.2} CPUs")),
        ),
        Property::new("hypervisor", Named, [hypervisor]),
        Property::new("host", Named, host),
        Property::if_known("governor", Named, &machine.governor),
        Property::if_known("idle driver", Named, &machine.idle_driver),
        Property::if_known("clock source", Named, &machine.clock_source),
        match &machine.mitigations {
            Some(all) => Property::new("mitigations", LeftOut, all.iter().map(mitigation)),
            None => Property::if_known("mitigations", LeftOut, &None),
        },
    ];
    properties.extend(Setting::VARIANTS.iter().map(|&setting| {
        let value = machine.settings.get(setting).map(String::from);
        Property {
            is_known: value.is_some(),
            ..Property::new(setting_name(setting), LeftOut, value)
        }
    }));
    properties.extend([
        Property::if_known("libc", Bare, &machine.libc),
        Property::if_known("compiler", LeftOut, &build.compiler),
        Property::new("commit", Named, [commit]),
        Property::new("knobs", Named, build.knobs.clone()),
    ]);
    properties
}

fn setting_name(setting: Setting) -> &'static str {
    match setting {
        Setting::Policy => "policy",
        Setting::Nice => "nice",
        Setting::Speculation => "speculation",
        Setting::SchedExt => "sched_ext",
        Setting::Preemption => "preemption",
        Setting::IdleGovernor => "idle governor",
        Setting::DisabledIdleStates => "idle disabled",
        Setting::Boost => "boost",
        Setting::TimerSlack => "timer slack",
        Setting::TimerCoalescing => "coalescing",
        Setting::KernelConfig => "kernel config",
        Setting::KernelDebugging => "debug options",
        Setting::Preload => "LD_PRELOAD",
        Setting::LibraryPath => "LD_LIBRARY_PATH",
    }
}

/// Where the cores are of several types, those that pinned workers got.
fn cores_used(source: Source<'_>) -> Vec<String> {
    let types = source.machine().topology.core_types();
    let pinned = source
        .trials
        .seating
        .iter()
        .filter(|(case, _)| Placement::of(case) != Some(Placement::Unpinned));
    let used: CpuSet = pinned.flat_map(|(_, (cpus, _))| cpus.iter()).collect();
    let name = |(rank, cpus): (usize, &CpuSet)| {
        let own: CpuSet = cpus.iter().filter(|&cpu| used.contains(cpu)).collect();
        let speed = match rank {
            0 => "fastest",
            _ if rank + 1 == types.len() => "slowest",
            _ => "middle",
        };
        (types.len() > 1 && !own.is_empty()).then(|| format!("{own} (of the {speed} type)"))
    };
    types.iter().enumerate().filter_map(name).collect()
}

/// The keys of what the workloads of these sources have told of themselves.
fn fact_keys<'a>(sources: &[Source<'a>]) -> BTreeSet<&'a str> {
    let mut keys = BTreeSet::new();
    for source in sources {
        for key in source.variant.build.facts.keys() {
            let workload = key.split('_').next();
            if source.run.cases.iter().any(|case| Some(case.primitive()) == workload) {
                keys.insert(key);
            }
        }
    }
    keys
}

/// Records with the same `facts` have the same properties in the same order.
fn of(source: Source<'_>, facts: &BTreeSet<&str>) -> Vec<Property> {
    let header = &source.run.header;
    let trial_time = format!("{:?}", Duration::from_nanos(header.trial_time_ns));
    let mut properties = of_host(source.machine(), &source.variant.build);
    for key in facts {
        let items = source.variant.build.facts.get(key).into_iter().map(String::from);
        let is_detail = key.ends_with("_build") || key.ends_with("_hashes");
        properties.push(Property::new(
            &fact_title(key),
            if is_detail { Brief::LeftOut } else { Brief::Named },
            items,
        ));
    }
    properties.extend([
        Property::new("chosen CPUs", Brief::LeftOut, header.cpus.iter().map(ToString::to_string)),
        Property::new("pinned to CPUs", Brief::Named, cores_used(source)),
        Property::new("trial time", Brief::LeftOut, [trial_time]),
    ]);
    properties
}

/// Each property with the items of all the group's sources.
fn of_group(group: &Group<'_>, facts: &BTreeSet<&str>) -> Vec<Property> {
    let mut properties = of(group.first(), facts);
    for &source in &group.sources[1..] {
        for (property, more) in properties.iter_mut().zip(of(source, facts)) {
            property.items = property.items.drain(..).chain(more.items).unique().collect_vec();
            property.is_known |= more.is_known;
        }
    }
    properties
}

/// What all the groups have in common, and for each of them what it has besides.
pub struct Records {
    pub shared: Vec<Property>,
    pub own: Vec<Vec<Property>>,
}

impl Records {
    pub fn of(groups: &[&Group<'_>]) -> Self {
        let facts = fact_keys(&groups.iter().flat_map(|group| group.sources.clone()).collect_vec());
        let mut all: Vec<Vec<Property>> =
            groups.iter().map(|group| of_group(group, &facts)).collect();
        let mut records = Self { shared: Vec::new(), own: vec![Vec::new(); groups.len()] };
        for index in 0..all.first().map_or(0, Vec::len) {
            // What a file does not tell is no difference.
            let is_told = |property: &&Property| property.is_known || !property.items.is_empty();
            let told = || all.iter().map(|properties| &properties[index]).filter(is_told);
            let Some(mut shared) = told().next().cloned() else { continue };
            shared.items.retain(|item| told().all(|property| property.items.contains(item)));
            for properties in all.iter_mut() {
                properties[index].items.retain(|item| !shared.items.contains(item));
            }
            if all.iter().any(|properties| !properties[index].items.is_empty()) {
                for (own, properties) in records.own.iter_mut().zip(&all) {
                    own.push(properties[index].clone());
                }
            }
            records.shared.extend((!shared.items.is_empty()).then_some(shared));
        }
        let ids = || groups.iter().map(|group| group.first().machine().machine_id);
        if ids().unique().count() > 1 {
            for (own, id) in records.own.iter_mut().zip(ids()) {
                own.push(Property::new(
                    "machine id",
                    Brief::LeftOut,
                    id.map(|id| format!("{:08x}", id.0)),
                ));
            }
        }
        records
    }
}
