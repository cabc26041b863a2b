//! Data flows one way: selection, plan, trials, result file, statistics, report.

#![forbid(unsafe_code)]

extern crate waitbench as platform;

mod analysis;
mod case;
mod cli;
mod host;
mod launch;
mod metric;
mod order;
mod plan;
mod primitive;
mod record;
mod report;
mod scenario;
mod stats;
mod trial;

use std::process::ExitCode;

use order::{distinct, partition};

fn main() -> ExitCode {
    let exit = cli::main();
    launch::signals::obey();
    ExitCode::from(exit as u8)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
