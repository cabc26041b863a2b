//! The experiments, one to a file, and in `parts` what several are built from.

mod broadcast;
mod cacheline;
mod clients;

mod contract;
mod dispatch;
mod fanin;
mod herd;
mod idle;
mod latch;
mod lock;
mod map;
mod nowait;
mod parts;

mod pingpong;
mod pipeline;

mod setup;
mod stream;
mod timer;
mod uncontended;
mod wakeup;

use std::time::Duration;

use platform::Result;

pub use contract::check as check_contract;

use crate::model::case::CaseId;

use crate::model::request::Request;
use crate::trial::{MIN_SHARE, Scenario, Workload, unknown_case};
use crate::workload;

pub const ALL: &[&Scenario] = &[
    &setup::SCENARIO,
    &uncontended::SCENARIO,
    &pingpong::SCENARIO,
    &wakeup::SCENARIO,
    &cacheline::SCENARIO,
    &idle::SCENARIO,
    &latch::SCENARIO,
    &clients::SCENARIO,
    &pipeline::SCENARIO,
    &lock::SCENARIO,
    &herd::SCENARIO,
    &dispatch::SCENARIO,
    &timer::SCENARIO,
    &nowait::SCENARIO,
    &fanin::SCENARIO,
    &broadcast::SCENARIO,
    &stream::SCENARIO,
    &workload::pgbench::SCENARIO,
    &workload::command::SCENARIO,
];

pub fn named(name: &str) -> Option<&'static Scenario> {
    // The map has a command of its own.
    ALL.iter().copied().chain([&map::SCENARIO]).find(|scenario| scenario.name == name)
}

/// Finds what runs a case, which another release may have planned.
pub fn of(case: &CaseId) -> Result<&'static Scenario> {
    named(case.scenario()).filter(|scenario| scenario.has(case)).ok_or_else(unknown_case)
}

pub fn workload_of(case: &CaseId) -> Option<&'static dyn Workload> {
    named(case.scenario())?.workload()
}

/// Those that take their wait set as `traceable`.
pub const TRACEABLE: [&str; 3] =
    [pingpong::SCENARIO.name, wakeup::SCENARIO.name, dispatch::SCENARIO.name];

pub fn is_traceable(case: &CaseId) -> bool {
    TRACEABLE.contains(&case.scenario())
}

/// Whether a wait that sleeps until its timeout is what the case measures.
pub fn is_about_lateness(case: &CaseId) -> bool {
    case.scenario() == timer::SCENARIO.name
}

pub fn workloads() -> impl Iterator<Item = &'static dyn Workload> {
    ALL.iter().filter_map(|scenario| scenario.workload())
}

/// About how many workers a case has, and the least time that they measure on this many CPUs.
pub fn needs(case: &CaseId, cpus: usize) -> (u32, Duration) {
    let params = named(case.scenario()).map_or(&[][..], |scenario| scenario.params);
    let workers = params
        .iter()
        .filter(|spec| spec.counts_workers)
        .filter_map(|spec| case.number(spec.key))
        .sum();
    (workers, MIN_SHARE * if workers > 2 { workers.div_ceil(cpus as u32) } else { 0 })
}

/// A workload may have to load the user's data.
const TO_PREPARE: Duration = Duration::from_secs(600);

/// How long to wait for the answer to a request.
pub fn patience(request: &Request) -> Duration {
    let params = named(request.case.scenario()).map_or(&[][..], |scenario| scenario.params);
    let allowances =
        params.iter().filter_map(|spec| Some(spec.allowance * request.case.number(spec.key)?));
    let lengths = request.duration + request.extras.warm_up.unwrap_or_default();
    let to_prepare = if request.extras.prepares { TO_PREPARE } else { Duration::ZERO };
    // A side must outlast the others' turns, even if they hang.
    let sides = request.extras.turns.as_ref().map_or(1, |meeting| meeting.sides + 1);
    (request.timeout + 4 * lengths + to_prepare + allowances.sum::<Duration>()) * sides
}
