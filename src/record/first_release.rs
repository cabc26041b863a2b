//! What the files of the first releases leave unsaid, or say amiss. This never changes.

use platform::machine::{Machine, System};

use super::ParamRecord;
use crate::model::param::ParamUnit;

pub fn params(scenario: &str) -> Vec<ParamRecord> {
    let param = |key: &str| ParamRecord { key: key.into(), ..ParamRecord::default() };
    let only = |key, names: &str| ParamRecord {
        primitives: Some(names.split(' ').map(String::from).collect()),
        ..param(key)
    };
    let in_unit = |key, unit| ParamRecord { unit: Some(unit), ..param(key) };
    let multiplexers = "poll epoll kqueue select io-uring";
    let mut params = vec![
        only("channel", multiplexers),
        ParamRecord { label: Some("idle descriptors".into()), ..only("idle", multiplexers) },
        only("stride", "posix-sem futex"),
        only("sets", "sysv-sem"),
        only("scope", "futex"),
        only("exclusive", "epoll"),
        in_unit("delay", ParamUnit::Microseconds),
        in_unit("hold", ParamUnit::Nanoseconds),
        in_unit("think", ParamUnit::Nanoseconds),
        in_unit("shared", ParamUnit::Percent),
    ];
    if scenario == "clients" {
        params.push(ParamRecord { at_most: Some("clients".into()), ..param("threads") });
        params.push(ParamRecord { lone_switches: Some(2), ..param("statements") });
    }
    params
}

/// What a report calls a fact. Two of them were released under other titles than their keys.
pub fn fact_title(key: &str) -> String {
    match key {
        "postgres" => "PostgreSQL".into(),
        _ => key.replace("postgres_", "pg_").replace('_', " "),
    }
}

/// It kept any `user@host` in the kernel's version. On FreeBSD it took the frequency of the moment for the governor.
pub fn mend(machine: &mut Machine) {
    super::Scrubber::new([], Default::default()).machine(machine);
    let is_freebsd = machine.system() == Some(System::FreeBsd);
    machine.governor.take_if(|governor| is_freebsd && governor.ends_with(" MHz"));
}
