//! What each scenario must count, whatever the machine's speed.

use std::collections::BTreeSet;

use crate::sandbox::{Json, Sandbox, assert_says};
use crate::skip;

/// Counts are asserted only on the systems where they have been observed.
pub fn on(systems: &[&str], test: impl FnOnce(Sandbox)) {
    if skip::needs_system(systems) {
        test(Sandbox::new());
    }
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
    let absent = sandbox.lines("absent");
    for metric in ["cpu_ns_per_op", "switches_per_op"] {
        // A trial this short may be too short for the CPU clock, and then says so.
        let explained = absent.iter().filter(|absent| absent["metric"] == metric);
        let measured =
            cases(&report.rows("", metric).into_iter().chain(explained).collect::<Vec<_>>());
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
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure("pingpong uncontended --set placement=same-cpu --rounds 5");
        report.assert_within("pingpong", "switches_per_op", 1.9..=2.3);
        report.assert_within("pingpong", "slept_fraction", 0.45..=1.0);
        report.assert_within("uncontended", "voluntary_switches_per_op", 0.0..=0.01);
    });
}

#[test]
fn wakeup_times_waits_that_slept() {
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure("wakeup --primitive poll,sysv-sem --set placement=same-cpu --set delay=200 --rounds 3 --trial-time 5ms");
        report.assert_within("", "slept_fraction", 0.9..=1.0);
        report.assert_within("", "voluntary_switches_per_op", 0.9..=1.1);
    });
}

/// A preloaded library makes one call cost 2 ms, which is far more than any op.
#[test]
fn wakeup_has_no_proof_in_its_cpu_time_and_no_yield_in_its_latency() {
    on(&["linux"], |sandbox| {
        for (call, metric) in [("getrusage", "cpu_ns_per_op"), ("sched_yield", "ns_per_op")] {
            let preload = sandbox.preload("slow_call.c", &format!("-DCALL={call}"));
            let arguments =
                "wakeup --primitive futex --set placement=same-cpu --rounds 3 --trial-time 4ms";
            let report = sandbox.measure_under(&preload, arguments);
            if report.rows("", metric).is_empty() {
                assert_says(&report.caveats(), "a yield is no part of a wakeup")
            } else {
                report.assert_within("", metric, 1.0..=1e6)
            }
        }
    });
}

#[test]
fn a_percentile_comes_whenever_the_trials_have_the_ops_for_it() {
    let sandbox = Sandbox::new();
    sandbox
        .measure("clients -c 1 --primitive poll --set statements=1 --trial-time 150ms --rounds 3");
    for trial in sandbox.lines("trial") {
        assert_eq!(
            trial["metrics"]["latency_p999_ns"].is_number(),
            trial["ops"].as_u64().unwrap() >= 1000
        );
    }
}

#[test]
fn a_lock_that_is_rarely_taken_rarely_sleeps() {
    on(&["linux", "freebsd"], |sandbox| {
        sandbox.measure(
            "lock -c 2,4 --primitive futex --set placement=same-cpu --set think=0 --rounds 3",
        );
        for trial in sandbox.lines("trial") {
            let [slept, sleeps] = ["slept_fraction", "voluntary_switches_per_op"]
                .map(|name| trial["metrics"][name].as_f64().unwrap());
            assert!(slept <= sleeps, "{trial}");
        }
    });
}

#[test]
fn idle_sockets_and_a_new_set_for_each_wait_leave_a_round_trip_two_switches() {
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure(
            "idle --primitive poll,epoll,kqueue,select --set path=blocking,uncontended --set lifetime=persistent,per-wait --set idle=10 --rounds 3",
        );
        assert_eq!(report.medians("lifetime=per-wait", "ns_per_op").len(), 6);
        report.assert_within("path=blocking", "switches_per_op", 1.9..=2.3);
        report.assert_within("path=uncontended", "voluntary_switches_per_op", 0.0..=0.01);
    });
}

/// The workers that each scenario is given on one CPU, where it has a choice.
#[test]
fn counts_per_op_do_not_depend_on_the_length_of_a_trial() {
    on(&["linux"], |sandbox| {
        for selection in [
            "pingpong --set pairs=1,50",
            "latch --set pairs=1,50 --set parent=shared-pipe",
            "clients -c 1,99 -j 1",
            "herd --set waiters=99 --set exclusive=on",
        ] {
            let cpu = waitbench::affinity::allowed().unwrap().first().unwrap().0;
            let switches = |time: &str| -> Json {
                sandbox.measure(&format!("{selection} --primitive epoll --cpus {cpu} --set placement=same-cpu --rounds 9 --trial-time {time}"))
            };
            let [short, long] =
                ["10ms", "500ms"].map(|time| switches(time).medians("", "switches_per_op"));
            // Other work on the CPU changes how many requests a server finds waiting.
            let agree =
                short.iter().zip(&long).all(|(short, long)| (short / long - 1.0).abs() < 0.15);
            assert!(agree, "{selection}: {short:?} and {long:?}");
        }
    });
}

#[test]
fn a_herd_is_woken_by_its_events_and_not_by_its_dismissal() {
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure("herd --primitive poll,epoll,kqueue --set waiters=300 --set exclusive=off --set placement=same-cpu --rounds 1");
        report.assert_within("", "wakeups_per_op", 2.0..=315.0);
    });
}

#[test]
fn a_statement_is_two_switches_unless_it_is_pipelined() {
    on(&["linux", "freebsd"], |sandbox| {
        // FreeBSD hands loopback TCP to a thread of the kernel, which switches too.
        let transports = if crate::sandbox::IS_LINUX { "unix,tcp" } else { "unix" };
        let report = sandbox.measure(&format!(
            "clients pipeline -c 1 --primitive poll,epoll,kqueue --set placement=same-cpu --set transport={transports} --rounds 5",
        ));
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
        "clients -c 24 -j 16,32 --primitive poll --set workers=threads,processes --set placement=unpinned --trial-time 200ms --rounds 3",
    );
    for split in ["clients=24 threads=16", "clients=24 threads=24"] {
        assert_eq!(report.medians(split, "ops_per_s").len(), 2);
        // Were the clients of one worker starved, it would be 16/24 or less.
        assert!(report.medians(split, "fairness").iter().any(|&fairness| fairness > 0.67));
    }
}

#[test]
fn an_exclusive_event_wakes_about_one_waiter() {
    on(&["linux"], |sandbox| {
        let report = sandbox
            .measure("herd --primitive epoll --set waiters=16 --set placement=same-cpu --rounds 5");
        report.assert_within("exclusive=on", "wakeups_per_op", 0.4..=1.5);
        report.assert_within("exclusive=off", "wakeups_per_op", 2.0..=17.0);
    });
}

#[test]
fn the_lock_excludes_with_every_primitive_and_share() {
    let report = Sandbox::new().measure("lock -c 6 --set shared=0,50,100 --set hold=0,5000 --set workers=threads,processes --rounds 2 --trial-time 3ms");
    assert_eq!(report.medians("poll", "ops_per_s").len(), 12);
}

#[test]
fn select_watches_past_descriptor_1023_except_on_macos() {
    let report = Sandbox::new()
        .measure("idle --primitive poll,select --set idle=10,1500 --set ready=last --rounds 1");
    if std::env::consts::OS == "macos" {
        assert_says(&report.caveats(), "cannot watch past descriptor 1023");
    } else {
        assert_eq!(report.medians("select idle=1500", "ns_per_op").len(), 1);
    }
    assert_eq!(report.medians("idle=10", "ns_per_op").len(), 2);
}

#[test]
fn counters_give_the_system_calls_or_say_why_not() {
    let report = Sandbox::new()
        .measure("uncontended --primitive poll,sysv-sem,posix-sem --counters --rounds 1");
    if report.rows("", "syscalls_per_op").is_empty() {
        assert_says(&report.caveats(), "syscalls_per_op");
        return on(&["linux"], |_| skip::lacks("the tracepoint needs root"));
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
    let sets = |lifetime| {
        calls_per_op(
            &format!("idle --primitive epoll --set idle=3 --set lifetime={lifetime}"),
            "epoll_create1,epoll_ctl",
        )
    };
    assert_eq!([sets("persistent").round(), sets("per-wait").round()], [0.0, 5.0]);
    let saved = reads("eager") - reads("buffered");
    assert!((4.5..7.5).contains(&saved), "{saved}");
}

#[test]
fn a_backend_that_works_and_watches_three_descriptors_keeps_its_id_apart() {
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure("clients -c 1 --primitive poll --set watch=socket,backend --set work=0,100us --set placement=same-cpu --rounds 3");
        assert_eq!(
            [
                report.medians("", "ops_per_s").len(),
                report.medians("watch=backend work=100000", "ops_per_s").len()
            ],
            [4, 1]
        );
        report.assert_switches("", 13.3, 14.7);
        report.assert_within("work=100000", "ns_per_op", 7e5..=f64::MAX);
    });
}

#[test]
#[ignore = "needs strace"]
fn the_latch_takes_its_signal_as_asked_with_either_primitive() {
    let sandbox = Sandbox::new();
    for (primitive, signal, has_handler) in [
        ("poll", "default", true),
        ("poll", "native", false),
        ("epoll", "default", false),
        ("epoll", "self-pipe", true),
    ] {
        let arguments = format!(
            "latch --primitive {primitive} --set signal={signal} --set pairs=1 --set parent=none --rounds 1"
        );
        sandbox.measure_under(
            "strace -f -e trace=rt_sigreturn,signalfd4,epoll_wait -o calls",
            &arguments,
        );
        let calls = sandbox.read("calls");
        let found = ["rt_sigreturn", "signalfd4", "epoll_wait"].map(|call| calls.contains(call));
        assert_eq!(found, [has_handler, !has_handler, primitive == "epoll"], "{arguments}");
    }
}
