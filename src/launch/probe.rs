//! Finds out what this program is, and what its machine can do.

use platform::cpu::CpuSet;
use platform::machine::Machine;
use platform::{Layout, Slot, WaitSet, affinity};

use crate::model::host::{Build, Host};
use crate::model::primitive::{Primitive, dispatch};
use crate::record::Scrubber;

pub fn this_host() -> platform::Result<Host> {
    let build = Build {
        version: env!("CARGO_PKG_VERSION").into(),
        commit: option_env!("WAITBENCH_COMMIT").map(String::from),
        compiler: option_env!("WAITBENCH_COMPILER").map(String::from),
        debug: cfg!(debug_assertions),
        ..Build::default()
    };
    // What a killed run has left may be all that a low limit allows.
    platform::waitset::reclaim();
    super::scratch::remove_abandoned();
    let lack = |&primitive: &Primitive| match dispatch!(primitive, W => make_one::<W>()) {
        Err(platform::Error::Unavailable(reason)) => Some((primitive.to_string(), reason)),
        // Any other trouble is for a trial to meet and report.
        _ => None,
    };
    let machine = this_machine()?;
    let online = machine.topology.cpus.iter().map(|cpu| cpu.id).collect();
    let widest = (!machine.isolated_cpus.is_empty()).then(|| affinity::widest(&online).ok());
    Ok(Host {
        build,
        lacks: Primitive::WAIT_SETS.iter().filter_map(lack).collect(),
        cannot_pin: affinity::check_pinning().err().map(|error| error.to_string()),
        reserved_cpus: reserved(&machine, &widest.flatten().unwrap_or_default()),
        knows_all_requests: true,
        machine,
    })
}

pub(super) fn this_machine() -> platform::Result<Machine> {
    let mut machine = Machine::this()?;
    scrubber().machine(&mut machine);
    Ok(machine)
}

/// It knows the names of this machine and of its users.
pub fn scrubber() -> Scrubber {
    let homes = ["/home", "/Users"]
        .into_iter()
        .flat_map(std::fs::read_dir)
        .flatten()
        .flatten()
        .map(|home| home.file_name());
    let own = ["USER", "LOGNAME", "SUDO_USER"].into_iter().filter_map(std::env::var_os);
    let home = std::env::home_dir().and_then(|home| Some(home.file_name()?.to_owned()));
    let names = homes
        .chain(own)
        .chain(home)
        .chain(nix::unistd::gethostname().ok())
        .flat_map(|name| name.into_string());
    // A host also goes by the first part of its name.
    let names =
        names.flat_map(|name| [name.clone(), name.split('.').next().unwrap_or_default().into()]);
    Scrubber::new(names, std::env::current_dir().unwrap_or_default())
}

fn make_one<W: WaitSet>() -> platform::Result<()> {
    W::create(1, Layout::default())?.attach(Slot(0)).map(drop)
}

/// `isolcpus` leaves its CPUs out of every mask. A mask that differs from that in
/// any other way is somebody's choice, and binds.
fn reserved(machine: &Machine, widest: &CpuSet) -> CpuSet {
    let (isolated, ordinary): (Vec<_>, Vec<_>) =
        widest.iter().partition(|&cpu| machine.isolated_cpus.contains(cpu));
    let is_as_booted = machine.allowed_cpus.iter().eq(ordinary);
    isolated.into_iter().filter(|_| is_as_booted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn isolated_cpus_can_be_reached_unless_taskset_or_a_cpuset_forbids() {
        let reach = |allowed: &str, widest: &str| {
            let [allowed_cpus, isolated_cpus] = [allowed, "4-7"].map(|list| list.parse().unwrap());
            let machine = Machine { allowed_cpus, isolated_cpus, ..Machine::default() };
            reserved(&machine, &widest.parse().unwrap()).to_string()
        };
        assert_eq!(reach("0-3", "0-7"), "4-7");
        assert_eq!(reach("0-3", "0-5"), "4-5");
        assert_eq!([reach("0-1", "0-7"), reach("4-5", "0-7"), reach("0-4", "0-7")], ["", "", ""]);
    }
}
