//! The experiments, one to a file, in `parts` what several are built from, and in `postgres` the
//! means to run a real server.

mod broadcast;
mod cacheline;
mod clients;
mod definition;
mod dispatch;
mod fanin;
mod herd;
mod idle;
mod latch;
mod lock;
mod nowait;
mod parts;
mod pgbench;
mod pingpong;
mod pipeline;
pub mod postgres;
mod setup;
mod timer;
mod uncontended;
mod wakeup;

use std::time::Duration;

pub use definition::Scenario;
use platform::Result;

use crate::model::case::CaseId;
use crate::model::primitive::Primitive;
use crate::model::request::Request;
use crate::trial::{LEAST_SHARE, unknown_case};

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
    &pgbench::SCENARIO,
];

pub fn named(name: &str) -> Option<&'static Scenario> {
    ALL.iter().copied().find(|scenario| scenario.name == name)
}

/// Finds what runs a case, which another release may have planned.
pub fn of(case: &CaseId) -> Result<(&'static Scenario, Primitive)> {
    let known = named(case.scenario()).zip(case.primitive().parse().ok());
    known.filter(|&(scenario, primitive)| scenario.has(primitive, case)).ok_or_else(unknown_case)
}

/// About how many workers a case has, and the least time that they measure on this many CPUs.
pub fn needs(case: &CaseId, cpus: usize) -> (u32, Duration) {
    let params = named(case.scenario()).map_or(&[][..], |scenario| scenario.params);
    let workers = params
        .iter()
        .filter(|spec| spec.counts_workers)
        .filter_map(|spec| case.number(spec.key))
        .sum();
    (workers, LEAST_SHARE * if workers > 2 { workers.div_ceil(cpus as u32) } else { 0 })
}

/// How long to wait for the answer to a request.
pub fn patience(request: &Request) -> Duration {
    let params = named(request.case.scenario()).map_or(&[][..], |scenario| scenario.params);
    let allowances =
        params.iter().filter_map(|spec| Some(spec.allowance * request.case.number(spec.key)?));
    request.timeout + 4 * request.duration + allowances.sum::<Duration>()
}
