//! The wake paths of language runtimes and C libraries.

use crate::sandbox::{IS_LINUX, Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;
use crate::watch::isolated;

#[test]
fn every_trigger_and_instance_loses_no_wake() {
    let sandbox = Sandbox::new();
    let common =
        "--primitive epoll,kqueue --set trigger=level,edge,oneshot --rounds 2 --trial-time 3ms";
    let report = sandbox.measure(&format!(
        "herd dispatch {common} --set instance=own,shared --set waiters=1,5 --set rate=max,100000 --set work=0"
    ));
    assert_eq!(report.medians("dispatch", "ops_per_s").len(), 24);
    assert_eq!(report.medians("herd instance=shared", "ns_per_op").len(), 6);
    let report = sandbox.measure(&format!(
        "pingpong fanin {common} --set workers=threads --set placement=unpinned"
    ));
    assert_eq!(report.medians("trigger=oneshot", "ns_per_op").len(), 2);
}

#[test]
fn a_shared_one_shot_instance_wakes_one_waiter_of_a_herd() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure(
            "herd --primitive epoll --set exclusive=off --set instance=shared --set trigger=oneshot --set waiters=16 \
             --set placement=same-cpu --set workers=threads,processes --rounds 5",
        );
        report.assert_within("", "wakeups_per_op", 0.3..=1.5);
    });
}

#[test]
fn an_eventfd_that_is_never_read_saves_one_call_for_each_wake() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure(
            "pingpong wakeup dispatch herd fanin --primitive epoll --set channel=pipe,eventfd --set drain=no --set instance=own,shared \
             --set workers=threads --set placement=unpinned --set waiters=4 --rounds 2 --trial-time 3ms",
        );
        assert_eq!(report.medians("drain=no", "cpu_ns_per_op").len(), 7);
        assert_says(&report.caveats(), "never read fills up");
        let report = sandbox.measure(
            "pingpong --primitive epoll --set channel=eventfd --set drain=yes,no --set workers=threads --set placement=same-cpu --counters --rounds 1",
        );
        if report.rows("", "syscalls_per_op").is_empty() {
            return skip::lacks("the tracepoint needs root");
        }
        let calls = report.medians("", "syscalls_per_op");
        assert_eq!([calls[0].round(), calls[1].round()], [6.0, 4.0]);
    });
}

#[test]
fn the_librarys_locks_exclude_and_only_the_spinlock_never_sleeps() {
    on(&["linux", "freebsd"], |sandbox| {
        let report = sandbox.measure(
            "lock --primitive futex --set kind=pthread,pi,spin -c 4 --set workers=threads,processes --set shared=0,50 --rounds 3 --trial-time 30ms",
        );
        assert_eq!(report.medians("", "ops_per_s").len(), 6);
        if IS_LINUX {
            report.assert_within("kind=spin", "voluntary_switches_per_op", 0.0..=0.01);
            // Only Linux hands the mutex over to a waiter.
            report.assert_within("kind=pi", "voluntary_switches_per_op", 0.02..=2.0);
        } else {
            assert!(report.rows("kind=spin", "slept_fraction").is_empty());
            assert_says(&report.caveats(), "this spinlock yields");
            assert!(
                report
                    .medians("kind=pi", "voluntary_switches_per_op")
                    .iter()
                    .any(|&sleeps| sleeps > 0.0)
            );
        }
        assert_says(&report.caveats(), "only kind=lwlock can be shared");
    });
}

#[test]
fn a_slow_machine_loses_a_percentile_and_not_the_run() {
    on(&["linux", "freebsd"], |sandbox| {
        let slow = sandbox.preload("slow_call.c", "-DCALL=sem_post -DSECONDS=0.02");
        let report = sandbox.measure_under(
            &slow,
            "wakeup --primitive posix-sem --set workers=threads --set placement=unpinned --rounds 1 --trial-time 5ms",
        );
        assert_eq!(report.medians("", "latency_p50_ns").len(), 1);
        assert!(report.rows("", "latency_p999_ns").is_empty());
    });
}

#[test]
fn real_time_workers_leave_a_cpu_free_where_nothing_throttles_them() {
    let run = "waitbench run lock --primitive futex -c $(nproc) --set policy=fifo --set placement=unpinned --rounds 1";
    if !IS_LINUX {
        return on(&["freebsd"], |sandbox| _ = sandbox.sh(run).exits(2).complains("would freeze"));
    }
    isolated(|sandbox| {
        // Whatever goes wrong, it cannot get that policy.
        let line = format!(
            "echo -1 > runtime; mount --bind runtime /proc/sys/kernel/sched_rt_runtime_us && \
             prlimit --rtprio=0 setpriv --bounding-set -sys_nice --inh-caps -sys_nice {run}"
        );
        let has_all = sandbox.ok("nproc") == sandbox.ok("getconf _NPROCESSORS_ONLN");
        sandbox.sh(&line).exits(2).complains(if has_all { "would freeze" } else { "forbidden" });
    });
}

#[test]
fn a_requeue_runs_every_sleeper() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure(
            "broadcast --primitive futex,epoll --set wake=requeue --set waiters=12 --set placement=same-cpu,unpinned --set workers=threads,processes --rounds 3",
        );
        report.assert_within("placement=same-cpu", "switches_per_op", 12.0..=40.0);
        assert_eq!(report.medians("", "ns_per_op").len(), 4);
    });
}

#[test]
fn a_writer_of_messages_larger_than_the_buffer_sleeps_for_each() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure("stream --set transport=pipe,unix,tcp --set size=1,1048576 --set placement=same-cpu --set pairs=2 --rounds 2");
        assert_eq!(report.medians("", "ns_per_op").len(), 6);
        report.assert_within("size=1048576 transport=unix", "switches_per_op", 2.0..=1000.0);
        assert_says(
            &report.rows("", "ns_per_op")[0]["case"].to_string(),
            "placement=same-cpu/size=1/pairs=2\"",
        );
    });
}

#[test]
fn under_the_batch_policy_every_wait_sleeps() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure("pingpong --primitive futex --set policy=batch,idle --set workers=threads --set placement=same-cpu --rounds 5");
        report.assert_within("policy=batch", "slept_fraction", 0.9..=1.0);
        assert_eq!(report.medians("policy=idle", "ns_per_op").len(), 1);
    });
}
