//! Hands waitbench's trials to criterion. One iteration is one trial in a fresh
//! process, and its value is one metric of that trial.

mod driver;
mod reading;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use driver::Driver;
use reading::Reading;

const BENCH: &str = env!("CARGO_CRATE_NAME");

/// `selection` is as for `waitbench run`, with one scenario first.
pub fn run(selection: &[&str], metric: &str) {
    let mut criterion = Criterion::default()
        .with_measurement(Reading { is_time: metric.contains("ns") })
        .sample_size(10)
        .nresamples(20_000)
        .warm_up_time(Duration::from_millis(1))
        .measurement_time(Duration::from_millis(700))
        .configure_from_args();
    let mut driver = Driver::start(BENCH, selection);
    for case in driver.cases() {
        let id = if BENCH == selection[0] { case.clone() } else { format!("{BENCH}/{case}") };
        // criterion cuts each of an id's three parts at 64 bytes, and joins them with slashes.
        let parts: Vec<&str> = id.split('/').collect();
        let (group, rest) = parts.split_at(if parts.len() > 3 { 2 } else { 1 });
        let (function, value) = rest.split_at(rest.len() / 2);
        criterion
            .benchmark_group(group.join("/"))
            .sampling_mode(SamplingMode::Flat)
            .bench_function(BenchmarkId::new(function.join("/"), value.join("/")), |bencher| {
                bencher.iter_custom(|trials| (0..trials).map(|_| driver.trial(&case, metric)).sum())
            });
    }
    criterion.final_summary();
    driver.finish();
}
