//! The machine record in words, and how records differ.

use std::time::Duration;

use super::{Group, Source};
use crate::distinct;
use crate::host::Build;
use platform::machine::Machine;

pub const UNKNOWN: &str = "unknown";

/// Every record has the same facts in the same order. One without items does not apply.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub name: &'static str,
    pub items: Vec<String>,
}

impl Fact {
    pub fn text(&self) -> String {
        if self.items.is_empty() { "none".into() } else { self.items.join("; ") }
    }
}

pub fn of_host(machine: &Machine, build: &Build) -> Vec<Fact> {
    let known = |value: &Option<String>| vec![value.clone().unwrap_or(UNKNOWN.into())];
    let optional = |value: Option<String>| Vec::from_iter(value);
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
    let facts = [
        ("kernel", vec![format!("{} {} {}", machine.os, machine.kernel, machine.arch)]),
        ("kernel build", optional(machine.kernel_build.clone())),
        ("boot options", optional(machine.kernel_options.clone())),
        ("CPU", known(&machine.cpu)),
        ("topology", known(&topology)),
        ("allowed CPUs", vec![machine.allowed_cpus.to_string()]),
        ("CPU quota", optional(machine.cpu_quota.map(|quota| format!("{quota:.2} CPUs")))),
        ("hypervisor", vec![machine.hypervisor.clone().unwrap_or("none detected".into())]),
        ("governor", known(&machine.governor)),
        ("idle driver", known(&machine.idle_driver)),
        ("clock source", known(&machine.clock_source)),
        (
            "mitigations",
            machine
                .mitigations
                .as_ref()
                .map_or(known(&None), |all| all.iter().map(mitigation).collect()),
        ),
        ("libc", known(&machine.libc)),
        ("compiler", known(&build.compiler)),
        ("commit", vec![commit]),
    ];
    facts.into_iter().map(|(name, items)| Fact { name, items }).collect()
}

pub fn of(source: Source<'_>) -> Vec<Fact> {
    let header = &source.run.header;
    let mut facts = of_host(source.machine(), &source.variant.build);
    facts.push(Fact {
        name: "chosen CPUs",
        items: header.cpus.iter().map(ToString::to_string).collect(),
    });
    facts.push(Fact {
        name: "trial time",
        items: vec![format!("{:?}", Duration::from_nanos(header.trial_time_ns))],
    });
    facts
}

/// Each fact with the items of all the group's sources.
pub fn of_group(group: &Group<'_>) -> Vec<Fact> {
    let mut facts = of(group.first());
    for &source in &group.sources[1..] {
        for (fact, more) in facts.iter_mut().zip(of(source)) {
            fact.items = distinct(fact.items.drain(..).chain(more.items));
        }
    }
    facts
}

/// What all the groups have in common, and for each of them what it has besides.
pub struct Records {
    pub shared: Vec<Fact>,
    pub own: Vec<Vec<Fact>>,
}

impl Records {
    pub fn of(groups: &[&Group<'_>]) -> Self {
        let mut all: Vec<Vec<Fact>> = groups.iter().map(|group| of_group(group)).collect();
        let mut records = Self { shared: Vec::new(), own: vec![Vec::new(); groups.len()] };
        for index in 0..all.first().map_or(0, Vec::len) {
            let mut shared = all[0][index].clone();
            shared.items.retain(|item| all.iter().all(|facts| facts[index].items.contains(item)));
            all.iter_mut()
                .for_each(|facts| facts[index].items.retain(|item| !shared.items.contains(item)));
            if all.iter().any(|facts| !facts[index].items.is_empty()) {
                records
                    .own
                    .iter_mut()
                    .zip(&all)
                    .for_each(|(own, facts)| own.push(facts[index].clone()));
            }
            records.shared.extend((!shared.items.is_empty()).then_some(shared));
        }
        let ids = || groups.iter().map(|group| group.first().machine().machine_id);
        if distinct(ids()).len() > 1 {
            for (own, id) in records.own.iter_mut().zip(ids()) {
                own.push(Fact {
                    name: "machine id",
                    items: id.iter().map(|id| format!("{:08x}", id.0)).collect(),
                });
            }
        }
        records
    }
}
