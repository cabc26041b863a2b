//! Hands waitbench's trials to criterion. All cases of a bench are first measured in interleaved
//! rounds. Then each of criterion's samples is one metric of one trial.

mod driver;
mod options;
mod reading;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode};
use driver::{Answer, Driver};
use reading::Reading;

const BENCH: &str = env!("CARGO_CRATE_NAME");
/// criterion plans its iterations by how long the first one takes, and needs ten samples.
const FIRST_ITERATION: Duration = Duration::from_millis(2);
const LEAST_SAMPLES: usize = 10;

/// `selection` is as for `waitbench run`, with one scenario first.
pub fn run(selection: &[&str], metric: &str) {
    // It ends here if the arguments are wrong, or ask for help.
    drop(Criterion::default().configure_from_args());
    let mut driver = Driver::start(BENCH, selection, metric);
    let reading = Reading { is_time: driver.answer() == "ns" };
    let mut criterion =
        Criterion::default().with_measurement(reading).nresamples(20_000).configure_from_args();
    let cases = driver.paragraph();
    let id = |case: &String| {
        if BENCH == selection[0] { case.clone() } else { format!("{BENCH}/{case}") }
    };
    let wanted = if options::needs_trials() { options::wanted_ids() } else { Vec::new() };
    let answers = driver.measure(cases.iter().filter(|case| wanted.contains(&id(case))));
    for case in &cases {
        let answer = answers.get(case);
        // criterion would drop the bench for a zero. Our tables say why there is nothing.
        let is_usable =
            |answer: &Answer| !answer.samples.is_empty() && !answer.samples.contains(&0.0);
        if !options::needs_trials() || answer.is_some_and(is_usable) {
            options::announce(&id(case));
            replay(&mut criterion, &id(case), answer);
        }
    }
    criterion.final_summary();
    driver.finish();
}

fn replay(criterion: &mut Criterion<Reading>, id: &str, answer: Option<&Answer>) {
    let samples = answer.map_or(&[][..], |answer| &answer.samples);
    // criterion cuts each of an id's three parts at 64 bytes, and joins them with slashes.
    let parts: Vec<&str> = id.split('/').collect();
    let (group, rest) = parts.split_at(if parts.len() > 3 { 2 } else { 1 });
    let (function, value) = rest.split_at(rest.len() / 2);
    let mut group = criterion.benchmark_group(group.join("/"));
    let count = samples.len().max(LEAST_SAMPLES);
    group.sampling_mode(SamplingMode::Flat).sample_size(count);
    group.warm_up_time(FIRST_ITERATION / 2).measurement_time(10 * FIRST_ITERATION * count as u32);
    // Its own test takes the luck of a run for a change. So it may call a change only what we do.
    if answer.is_some_and(|answer| answer.has_changed) {
        group.noise_threshold(0.0);
    } else {
        group.noise_threshold(f64::INFINITY);
    }
    let mut values = samples.iter().cycle();
    group.bench_function(BenchmarkId::new(function.join("/"), value.join("/")), |bencher| {
        bencher.iter_custom(|iterations| {
            // With --quick it doubles the iterations until some time has passed.
            std::thread::sleep(
                FIRST_ITERATION
                    * if options::has("--quick") { 30 } else { u32::from(iterations == 1) },
            );
            values.next().expect("a wanted case has samples") * iterations as f64
        })
    });
}
