//! What explains a figure: profiles, calls by name, scheduling and distributions.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;

#[test]
fn calls_are_listed_by_name_for_both_sides() {
    on(&["linux"], |sandbox| {
        sandbox.measure("uncontended --primitive read,epoll --counters --rounds 1");
        let comparison = sandbox.json("compare --by primitive run.jsonl");
        let round = |value: &Value| value.as_f64().unwrap().round();
        let calls =
            comparison.0["calls"].as_array().unwrap().iter().filter(|row| round(&row["new"]) > 0.0);
        let calls: Vec<String> = calls
            .map(|row| {
                format!(
                    "{:.5} {} {}",
                    row["name"].as_str().unwrap(),
                    round(&row["base"]),
                    round(&row["new"])
                )
            })
            .collect();
        if calls.is_empty() {
            skip::lacks("the tracepoint needs root")
        } else {
            assert_eq!(calls, ["epoll 0 1", "read 1 1", "write 1 1"])
        }
    });
}

#[test]
fn pinned_workers_never_migrate() {
    on(&["linux"], |sandbox| {
        let report =
            sandbox.measure("pingpong --primitive poll --set placement=same-cpu --rounds 2");
        if !std::path::Path::new("/proc/self/sched").exists() {
            assert_says(&report.caveats(), "migrations_per_op")
        } else {
            report.assert_within("", "migrations_per_op", 0.0..=0.0)
        }
    });
}

#[test]
fn a_trials_histogram_holds_all_its_latencies() {
    let sandbox = Sandbox::new();
    sandbox.measure("clients -c 1 --primitive poll,select --rounds 2");
    for trial in sandbox.lines("trial") {
        let counts = trial["histogram"]["counts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|count| count.as_u64().unwrap());
        assert_eq!(Some(counts.sum()), trial["ops"].as_u64());
        assert!(
            trial["metrics"]["latency_max_ns"].as_f64()
                >= trial["metrics"]["latency_p99_ns"].as_f64()
        );
    }
    if crate::skip::needs_real_cpu() {
        let compare = "waitbench compare --by primitive run.jsonl";
        assert_says(&sandbox.ok(&format!("{compare} --full")), "##");
        assert_says(&sandbox.ok(&format!("{compare} --format svg --plot all")), "The tail");
    }
}

#[test]
fn without_perf_the_timings_still_come_with_one_note() {
    let report = Sandbox::new().measure_under(
        "PATH=$(dirname $(command -v waitbench))",
        "uncontended --primitive poll,select --profile --rounds 2",
    );
    assert_eq!(report.medians("", "ns_per_op").len(), 2);
    let warnings = report.0["warnings"].to_string();
    assert_eq!(warnings.matches("No profile").count(), 1);
    let remedies = warnings.matches("installing linux-perf").count();
    assert_eq!(remedies, usize::from(crate::sandbox::IS_LINUX));
}

#[test]
#[ignore = "needs root and perf"]
fn a_planted_function_leads_the_difference_and_the_file_holds_no_path() {
    let sandbox = Sandbox::new();
    sandbox.ok("cc -O2 -shared -fPIC $SOURCE/tools/experiments/planted.c -o planted.so -ldl");
    let variant = |spins| {
        format!("--variant \"s{spins}=env LD_PRELOAD=$PWD/planted.so SPINS={spins} waitbench\"")
    };
    sandbox.measure(&format!("pingpong --primitive posix-sem --set workers=threads --set placement=same-cpu --profile --rounds 6 {} {}", variant(0), variant(20_000)));
    assert_eq!(sandbox.json("compare --by variant run.jsonl").0["profile"][0]["symbol"], "planted");
    assert_says(
        &sandbox.ok("waitbench compare --by variant run.jsonl --format html"),
        "class=\"flame\"",
    );
    assert_says(&sandbox.ok("waitbench report run.jsonl --format folded"), "planted ");
    assert!(!sandbox.read("run.jsonl").contains(&*sandbox.directory().to_string_lossy()));
    sandbox.assert_nothing_is_left();
}

#[test]
fn calls_that_are_scaled_up_from_the_first_few_say_so() {
    on(&["linux"], |sandbox| {
        let report = sandbox
            .measure("uncontended --primitive read --counters --rounds 1 --trial-time 300ms");
        if report.rows("", "syscalls_per_op").is_empty() {
            return skip::lacks("the tracepoint needs root");
        }
        assert_says(&report.caveats(), "Calls by name are scaled up");
        let report =
            sandbox.measure("timer --primitive poll --set timeout=1ms --counters --rounds 1");
        assert!(!report.caveats().contains("scaled up"));
    });
}

#[test]
fn a_perf_that_lacks_the_running_kernels_tools_gets_that_remedy() {
    on(&["linux"], |sandbox| {
        sandbox.ok(r"mkdir bin; printf '#!/bin/sh\necho WARNING: perf not found for kernel >&2; exit 2\n' > bin/perf; chmod +x bin/perf");
        let report = sandbox.measure_under(
            "PATH=$PWD/bin:$PATH",
            "uncontended --primitive poll --profile --rounds 1",
        );
        assert_says(&report.caveats(), "installing linux-tools-$(uname -r)");
    });
}
