//! The scenarios and parameters for kernel patches: what they must count, and what they refuse.

use crate::sandbox::{Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;

#[test]
fn a_rate_is_held_until_the_workers_are_saturated() {
    let sandbox = Sandbox::new();
    let dispatch = "dispatch --primitive poll --set waiters=1 --set work=1ms --rounds 3";
    let report = sandbox.measure(&format!("{dispatch} --set rate=100"));
    // The dispatcher counts by the clock, so the number of requests follows from the trial's length.
    assert!(
        sandbox
            .lines("trial")
            .iter()
            .any(|trial| (114..=126).contains(&trial["ops"].as_u64().unwrap()))
    );
    assert!(!report.caveats().contains("saturated"));

    // Four times what one worker can do leaves three quarters of the requests queued.
    let report = sandbox.measure(&format!("{dispatch} --set rate=4000 --trial-time 200ms"));
    report.assert_within("", "backlog_fraction", 0.7..=1.0);
    report.assert_within("", "ops_per_s", 0.0..=1050.0);
    report.assert_within("", "request_p50_ns", 5e7..=f64::MAX);
    assert_says(&report.caveats(), "saturated");
}

#[test]
fn each_request_of_a_closed_loop_holds_its_work() {
    let report = Sandbox::new().measure(
        "dispatch --set work=50us --set workers=threads,processes --rounds 1 --trial-time 3ms",
    );
    report.assert_within("", "request_p50_ns", 5e4..=f64::MAX);
    assert_eq!(report.medians("condvar", "request_p99_ns").len(), 2);
}

#[test]
fn a_timer_sleeps_once_and_never_returns_early() {
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure("timer --set timeout=500us,2ms --rounds 3");
        report.assert_within("", "voluntary_switches_per_op", 0.7..=1.1);
        report.assert_within("timeout=2000", "ns_per_op", 2e6..=f64::MAX);
    });
}

#[test]
fn nowait_makes_one_call_and_never_sleeps() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure("nowait -c 1,2 --counters --rounds 1 --trial-time 5ms");
        report.assert_within("", "voluntary_switches_per_op", 0.0..=0.01);
        if report.rows("", "syscalls_per_op").is_empty() {
            skip::lacks("the tracepoint needs root")
        } else {
            report.assert_within("", "syscalls_per_op", 0.98..=1.02)
        }
    });
}

#[test]
fn a_multiplexer_takes_many_events_in_one_wait_and_a_semaphore_one() {
    let sandbox = Sandbox::new();
    // While the waiter dawdles before each call, every waker gets its turn.
    let dawdling = sandbox.preload("late_poll.c", "");
    let report = sandbox.measure_under(
        &dawdling,
        "fanin --primitive poll,sysv-sem --set wakers=6 --rounds 3 --trial-time 20ms",
    );
    if crate::sandbox::IS_LINUX {
        report.assert_within("poll", "events_per_wait", 2.0..=6.0);
    }
    report.assert_within("sysv-sem", "events_per_wait", 1.0..=1.0);
}

#[test]
fn a_broadcast_runs_every_sleeper_and_a_blocking_read_wakes_one() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure("broadcast herd --primitive read,futex,condvar --set waiters=12 --set placement=same-cpu --rounds 3");
        report.assert_within("broadcast", "switches_per_op", 12.0..=60.0);
        assert_eq!(report.medians("broadcast wake=all", "ns_per_op").len(), 3);
        report.assert_within("herd read", "wakeups_per_op", 0.3..=1.5);
    });
}

#[test]
fn a_timeout_that_fires_is_counted_and_warned_of() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure("pingpong latch idle --primitive poll --set timeout=30s --set idle=1 --set path=blocking --rounds 1 --trial-time 2ms");
    report.assert_within("", "expiries_per_op", 0.0..=0.0);
    let report = sandbox.measure("wakeup --primitive futex --set timeout=100us --set delay=2ms --rounds 1 --set placement=unpinned");
    assert_says(&report.caveats(), "Timeouts fired");
}

#[test]
fn busy_workers_take_turns_with_the_measured_ones_and_are_gone_afterwards() {
    on(&["linux"], |sandbox| {
        let report = sandbox
            .measure("pingpong --primitive poll --set load=2 --set placement=same-cpu --rounds 3");
        let [time, cpu] =
            ["ns_per_op", "cpu_ns_per_op"].map(|metric| report.medians("load=2", metric));
        assert!(time.iter().zip(cpu).all(|(&time, cpu)| cpu < 0.8 * time), "{time:?}");
        sandbox.assert_nothing_is_left();
    });
}

#[test]
fn the_private_hash_gets_its_size_or_the_case_is_skipped() {
    let report = Sandbox::new().measure("nowait --primitive futex --set call=wait --set scope=private,shared --set buckets=default,16,17 --rounds 1");
    assert!(report.rows("buckets=17", "ns_per_op").is_empty());
    assert_says(&report.caveats(), "only private futexes");
    let is_measured = !report.rows("buckets=16", "ns_per_op").is_empty();
    assert_says(&report.caveats(), if is_measured { "a power of two" } else { "needs Linux 6.17" });
}

#[test]
fn what_means_nothing_is_refused_or_skipped_with_its_reason() {
    let sandbox = Sandbox::new();
    for (arguments, reason) in [
        ("dispatch --set rate=0", "1 to 4000000, or max"),
        ("timer --set timeout=0", "choose from 1"),
        ("timer --set timeout=none", "needs a timeout"),
        ("timer --set timeout=10ns", "whole steps of 1us"),
        ("timer --primitive read", "no selected scenario takes"),
        ("pingpong --primitive read --set timeout=1s", "has no timeout"),
        ("pingpong --primitive poll --set trigger=edge", "has no edge trigger"),
        ("pingpong --primitive poll --set channel=user", "EVFILT_USER"),
        ("nowait --primitive poll --set call=wake", "only a futex"),
        ("idle --set idle=10,000", "write thousands without one"),
    ] {
        sandbox
            .sh(&format!("waitbench run {arguments} --rounds 1 -o run.jsonl"))
            .exits(2)
            .complains(reason);
    }
}

#[test]
fn every_command_for_the_threads_selects_cases() {
    let (sandbox, page) =
        (Sandbox::new(), include_str!("../../docs/kernel-patches.md").replace("\\\n", ""));
    let selections: Vec<&str> =
        page.lines().filter_map(|line| line.strip_prefix("waitbench run ")).collect();
    assert!(selections.len() >= 10);
    // A command is the user's own, and `list` does not take one.
    for line in selections.into_iter().filter(|line| !line.starts_with("command ")) {
        let selection = [" --profile", " --counters", " --trial-time", " --knob", " --pg-"]
            .iter()
            .fold(line, |line, flag| line.split(flag).next().unwrap());
        assert_says(&sandbox.ok(&format!("waitbench list {selection}")), "/placement=");
    }
}

#[test]
fn io_uring_expires_in_the_first_call_that_waits() {
    on(&["linux"], |sandbox| {
        // Each wait arms a poll or a futex anew, and is woken after one and a half timeouts.
        let report = sandbox.measure(
            "wakeup --primitive epoll,io-uring,io-uring-futex --set timeout=4ms --set delay=6ms \
             --set placement=unpinned --rounds 1 --trial-time 4ms",
        );
        report.assert_within("", "expiries_per_op", 0.6..=f64::MAX);
    });
}

#[test]
fn a_timeout_fires_no_more_often_than_its_waiter_sleeps() {
    on(&["linux", "freebsd"], |sandbox| {
        sandbox.measure("pingpong --primitive futex --set workers=threads --set placement=same-cpu --set timeout=100us --set pairs=50,200 --rounds 3 --trial-time 1ms");
        for trial in sandbox.lines("trial") {
            let [fired, switches] =
                ["expiries_per_op", "switches_per_op"].map(|name| trial["metrics"][name].as_f64());
            assert!(fired <= switches, "{trial}");
        }
    });
}

/// With a slack of 50 ms, a sender that slept by it would be late for most requests.
#[test]
fn the_sender_sheds_an_inherited_timer_slack_and_tells_its_lateness() {
    on(&["linux"], |sandbox| {
        let prefix = "echo 50000000 > /proc/$$/timerslack_ns;";
        let report = sandbox.measure_under(
            prefix,
            "dispatch --primitive futex --set waiters=1 --set rate=10 --rounds 1",
        );
        report.assert_within("", "sender_late_p50_ns", 0.0..=2e7);
        assert!(!report.caveats().contains("saturated"));
    });
}

#[test]
fn a_sender_that_is_much_of_a_requests_time_is_warned_of() {
    let sandbox = Sandbox::new();
    for (late, is_warned_of) in [(10, false), (2600, true)] {
        crate::synthetic::Synthetic::USUAL.write_with(&sandbox.path("run"), |trial| {
            trial["metrics"]["request_p50_ns"] = 2700.into();
            trial["metrics"]["sender_late_p50_ns"] = late.into();
        });
        assert_eq!(
            sandbox.json("report run").caveats().contains("The sender was late"),
            is_warned_of
        );
    }
}
