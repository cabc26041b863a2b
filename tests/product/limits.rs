//! What a machine refuses is absent, with its reason, and the rest still runs.

use crate::sandbox::{Json, Sandbox, assert_says};
use crate::watch::{isolated, semaphore_sets};

fn measure_without(sandbox: &Sandbox, call: &str, arguments: &str) -> Json {
    sandbox.ok(&format!("cc -DCALL=SYS_{call} $SOURCE/tests/product/forbid.c -o forbid"));
    sandbox.measure_under("./forbid", &format!("{arguments} --rounds 1"))
}

#[test]
fn a_forbidden_primitive_is_skipped() {
    isolated(|sandbox| {
        for (call, primitive, reason) in
            [("io_uring_setup", "io-uring", "io_uring"), ("semget", "sysv-sem", "SysV IPC")]
        {
            let report = measure_without(sandbox, call, "uncontended");
            assert!(
                report.rows(primitive, "ns_per_op").is_empty()
                    && report.rows("poll", "ns_per_op").len() == 1
            );
            assert_says(&report.caveats(), reason);
        }
    });
}

#[test]
fn refused_counters_are_absent_and_not_zero() {
    isolated(|sandbox| {
        let report =
            measure_without(sandbox, "perf_event_open", "uncontended --primitive poll --counters");
        for metric in ["syscalls_per_op", "cycles_user_per_op", "cache_misses_per_op"] {
            assert!(report.rows("", metric).is_empty());
            assert_says(&report.caveats(), metric);
        }
        assert_eq!(report.medians("", "switches_per_op").len(), 1);
    });
}

#[test]
fn refused_pinning_is_never_called_pinned() {
    isolated(|sandbox| {
        let report = measure_without(sandbox, "sched_setaffinity", "pingpong --primitive poll");
        assert_eq!(
            report.medians("placement=unpinned", "ns_per_op"),
            report.medians("", "ns_per_op")
        );
        assert_says(&report.caveats(), "ran unpinned");
        sandbox
            .sh("./forbid waitbench run pingpong --set placement=same-cpu")
            .exits(2)
            .complains("placement=unpinned");
    });
}

#[test]
fn one_cpu_skips_what_needs_two() {
    isolated(|sandbox| {
        let cpu = waitbench::affinity::allowed().unwrap().first().unwrap().0;
        let report = sandbox.measure_under(
            &format!("taskset -c {cpu}"),
            "pingpong cacheline --primitive futex --rounds 1",
        );
        assert_eq!(
            report.medians("placement=same-cpu", "ns_per_op"),
            report.medians("", "ns_per_op")
        );
        assert_says(&report.caveats(), "only one CPU is allowed");
    });
}

#[test]
fn a_hidden_sys_makes_facts_unknown_and_guesses_no_placement() {
    isolated(|sandbox| {
        for hidden in ["/sys/devices/system/cpu", "/sys"] {
            sandbox.ok(&format!("mount -t tmpfs none {hidden}"));
            let report = sandbox.measure("pingpong --primitive poll --rounds 1");
            assert_eq!(
                report.medians("placement=same-cpu", "ns_per_op"),
                report.medians("", "ns_per_op")
            );
            assert_says(&sandbox.ok("waitbench report run.jsonl --full"), "mitigations unknown");
        }
    });
}

#[test]
fn a_descriptor_limit_is_raised_or_named() {
    let (sandbox, arguments) =
        (Sandbox::new(), "idle --primitive poll --set idle=10,200 --rounds 1");
    assert_eq!(
        sandbox.measure_under("ulimit -Sn 100;", arguments).medians("", "ns_per_op").len(),
        2
    );
    let report = sandbox.measure_under("ulimit -n 100;", arguments);
    assert_eq!(report.medians("", "ns_per_op").len(), 1);
    assert_says(&report.caveats(), "the hard limit on open files is 100; try: ulimit -Hn 232");
}

#[test]
fn a_process_limit_is_named() {
    isolated(|sandbox| {
        // The limit does not bind root. Another user may have no way to the build directory.
        sandbox.ok("cp $(command -v waitbench) . && chmod 777 .");
        let stranger = "setpriv --reuid 54321 --regid 54321 --clear-groups";
        if sandbox.sh(&format!("{stranger} true")).code != Some(0) {
            return crate::skip::lacks("it needs root, to become a user who has no other process");
        }
        let run = "./waitbench run lock -c 2,64 --primitive sysv-sem --set workers=threads,processes --rounds 1 -o run.jsonl";
        sandbox.ok(&format!("{stranger} prlimit --nproc=20 {run}"));
        let report = sandbox.json("report run.jsonl");
        assert_eq!(report.medians("", "ops_per_s").len(), 2);
        assert_says(&report.caveats(), "ulimit -u");
        assert!(semaphore_sets().is_empty());
    });
}

/// The setting belongs to the test's own IPC namespace.
#[test]
fn a_semaphore_limit_is_named() {
    isolated(|sandbox| {
        if std::fs::write("/proc/sys/kernel/sem", "8 32 32 4").is_err() {
            return crate::skip::lacks("this namespace's limits cannot be set");
        }
        let report = sandbox
            .measure("lock -c 2,16 --primitive sysv-sem --set sets=shared,per-worker --rounds 3");
        assert_eq!(report.medians("", "ops_per_s").len(), 2);
        assert_says(&report.caveats(), "cannot create 16 SysV semaphores");
        assert_says(&report.caveats(), "kernel.sem");
        assert!(semaphore_sets().is_empty());
    });
}

#[test]
fn a_full_or_read_only_disk_loses_no_finished_trial() {
    isolated(|sandbox| {
        sandbox.ok("mkdir disk && mount -t tmpfs -o size=16k none disk");
        let run = "waitbench run uncontended --primitive poll --trial-time 1ms --rounds 500";
        sandbox
            .sh(&format!("{run} -o disk/run.jsonl"))
            .exits(2)
            .complains("No space left")
            .complains("finished trials are kept");
        assert!(
            sandbox.json("report disk/run.jsonl").rows("", "ns_per_op")[0]["rounds"]
                .as_u64()
                .unwrap()
                > 10
        );
        sandbox.sh(&format!("{run} -o disk/second.jsonl")).exits(2).complains("No space left");
        sandbox
            .sh(&format!("mount -o remount,ro disk && cd disk && {run}"))
            .exits(2)
            .complains("Read-only");
        assert_eq!(sandbox.ok("ls -A disk && umount disk"), "run.jsonl\n");
    });
}
