//! What each scenario must count, whatever the machine's speed.

use std::collections::BTreeSet;

use crate::sandbox::{IS_LINUX, Sandbox, assert_says};

/// The counts of other systems have not been observed, and so are not asserted.
fn on_linux(test: impl FnOnce(Sandbox)) {
    if IS_LINUX { test(Sandbox::new()) } else { eprintln!("skipped: these counts are Linux's") }
}

#[test]
fn every_default_case_is_measured_or_skipped_with_a_reason() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure("--rounds 1 --trial-time 2ms");
    let cases = |rows: &[&serde_json::Value]| -> BTreeSet<String> {
        rows.iter().map(|row| row["case"].as_str().unwrap().into()).collect()
    };
    let skipped: Vec<_> = report.0["skipped"].as_array().unwrap().iter().collect();
    assert!(skipped.iter().all(|skip| skip["reason"].as_str().unwrap().len() > 10));
    let list = sandbox.ok("waitbench list");
    let listed = list.split_whitespace().filter(|word| word.contains("/placement="));
    for metric in ["ns_per_op", "cpu_ns_per_op", "switches_per_op"] {
        let measured = cases(&report.rows("", metric));
        assert_eq!(&measured | &cases(&skipped), listed.clone().map(String::from).collect());
    }
    assert!(report.medians("", "ns_per_op").iter().all(|&time| time > 0.0));
    assert!(!report.rows("lock", "ops_per_s").is_empty());
}

#[test]
fn a_result_names_no_user_host_or_path() {
    let sandbox = Sandbox::new();
    sandbox.measure(
        "setup --primitive poll --rounds 1 --variant \"a=env HOME=$PWD $(command -v waitbench)\"",
    );
    let (file, host) = (sandbox.read("run.jsonl"), sandbox.ok("uname -n"));
    assert!(
        !file.contains(&*sandbox.directory().to_string_lossy())
            && !file.contains(crate::sandbox::SOURCE)
    );
    assert!(!file.contains(&format!("\"{}\"", host.trim())));
}

#[test]
fn a_round_trip_is_two_switches_and_an_uncontended_op_none() {
    on_linux(|sandbox| {
        let report = sandbox.measure("pingpong uncontended --set placement=same-cpu --rounds 5");
        report.assert_within("pingpong", "switches_per_op", 1.9..=2.3);
        report.assert_within("pingpong", "slept_fraction", 0.45..=1.0);
        report.assert_within("uncontended", "voluntary_switches_per_op", 0.0..=0.01);
    });
}

#[test]
fn wakeup_times_waits_that_slept() {
    on_linux(|sandbox| {
        let report =
            sandbox.measure("wakeup --primitive poll,sysv-sem --set placement=unpinned --rounds 1");
        report.assert_within("", "slept_fraction", 0.5..=1.0);
        let [p50, p99] =
            ["latency_p50_ns", "latency_p99_ns"].map(|metric| report.medians("poll", metric)[0]);
        assert!(0.0 < p50 && p50 <= p99);
    });
}

#[test]
fn a_statement_is_two_switches_unless_it_is_pipelined() {
    on_linux(|sandbox| {
        let report = sandbox.measure(
            "clients pipeline -c 1 --primitive poll,epoll --set placement=same-cpu --set transport=unix,tcp --rounds 5",
        );
        report.assert_within("clients", "switches_per_op", 13.3..=14.7);
        report.assert_within("pipeline", "switches_per_op", 1.9..=2.2);
        report.assert_within("read=eager", "reads_per_op", 7.0..=8.0);
        report.assert_within("read=eager", "empty_reads_per_op", 6.0..=7.0);
        report.assert_within("read=buffered", "reads_per_op", 1.0..=2.0);
    });
}

#[test]
fn uneven_splits_run_with_threads_and_processes() {
    let report = Sandbox::new().measure(
        "clients -c 24 -j 16,32 --primitive poll --set workers=threads,processes --rounds 1",
    );
    for split in ["clients=24 threads=16", "clients=24 threads=24"] {
        assert_eq!(report.medians(split, "ops_per_s").len(), 2);
        report.assert_within(split, "fairness", 1.0 / 24.0..=1.0);
    }
}

#[test]
fn an_exclusive_event_wakes_about_one_waiter() {
    on_linux(|sandbox| {
        let report = sandbox
            .measure("herd --primitive epoll --set waiters=16 --set placement=same-cpu --rounds 5");
        report.assert_within("exclusive=on", "wakeups_per_op", 0.4..=1.5);
        report.assert_within("exclusive=off", "wakeups_per_op", 2.0..=17.0);
    });
}

#[test]
fn the_lock_excludes_with_every_primitive_and_share() {
    let report = Sandbox::new().measure("lock -c 6 --set shared=0,50,100 --set hold=0,5000 --set workers=threads,processes --rounds 1 --trial-time 3ms");
    assert_eq!(report.medians("poll", "ops_per_s").len(), 12);
}

#[test]
fn select_is_right_or_skipped_past_descriptor_1023() {
    let report = Sandbox::new()
        .measure("idle --primitive poll,select --set idle=10,1500 --set ready=last --rounds 1");
    if report.rows("select idle=1500", "ns_per_op").is_empty() {
        assert_says(&report.caveats(), "idle=1500");
    }
    assert_eq!(report.medians("idle=10", "ns_per_op").len(), 2);
}

#[test]
fn counters_give_the_system_calls_or_say_why_not() {
    let report = Sandbox::new()
        .measure("uncontended --primitive poll,sysv-sem,posix-sem --counters --rounds 1");
    if report.rows("", "syscalls_per_op").is_empty() {
        return assert_says(&report.caveats(), "syscalls_per_op");
    }
    for (primitive, calls) in [("poll", 3.0), ("sysv-sem", 2.0), ("posix-sem", 0.0)] {
        report.assert_within(primitive, "syscalls_per_op", calls - 0.01..=calls + 0.01);
    }
}

#[test]
#[ignore = "needs strace"]
fn strace_sees_the_calls_of_the_op_and_no_others() {
    let sandbox = Sandbox::new();
    let calls_per_op = |selection: &str, calls: &str| {
        let arguments = format!("{selection} --rounds 1 --trial-time 1s");
        sandbox.measure_under(
            &format!("strace -f -c -U calls,name -e trace={calls} -o calls"),
            &arguments,
        );
        let total: f64 = sandbox.ok("awk '/total/ { print $1 }' calls").trim().parse().unwrap();
        let trial = &sandbox.lines("trial")[0];
        total / (trial["ops"].as_f64().unwrap() + trial["warm_up_ops"].as_f64().unwrap())
    };
    for (primitive, calls) in [("poll", 3.0), ("sysv-sem", 2.0), ("posix-sem", 0.0)] {
        let found =
            calls_per_op(&format!("uncontended --primitive {primitive}"), "%desc,%ipc,futex");
        assert!((calls..calls + 0.9).contains(&found), "{primitive}: {found}");
    }
    let reads =
        |read| calls_per_op(&format!("pipeline --primitive poll --set read={read}"), "recvfrom");
    let saved = reads("eager") - reads("buffered");
    assert!((4.5..7.5).contains(&saved), "{saved}");
}
