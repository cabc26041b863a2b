//! Data flows one way: selection, plan, trials, result file, statistics, report.

#![forbid(unsafe_code)]

extern crate waitbench as platform;

mod analysis;
mod cli;
mod launch;
mod model;
mod plan;
mod record;
mod report;
mod review;
mod scenario;
mod stats;
mod trial;
mod workload;

use std::process::ExitCode;

fn main() -> ExitCode {
    let exit = cli::main();
    launch::signals::exit_by_pending_signal();
    ExitCode::from(exit as u8)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
