//! Machines unlike this one, as far as Linux can play them.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Sandbox, WAITBENCH, assert_says};
use crate::skip;
use crate::synthetic::Synthetic;
use crate::watch::{eventually, isolated, pid};

const LIKE_MACOS: &str = "WAITBENCH_TEST_LIKE_MACOS=1";

fn has_two_cpus() -> bool {
    let has = waitbench::affinity::allowed().unwrap().len() >= 2;
    if !has {
        skip::lacks("it needs two CPUs");
    }
    has
}

#[test]
fn the_paths_of_macos_measure_every_scenario_unpinned() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure_under(
        LIKE_MACOS,
        "--primitive poll --set workers=threads,processes --rounds 1 --trial-time 3ms",
    );
    assert_eq!(
        report.medians("placement=unpinned", "switches_per_op"),
        report.medians("", "switches_per_op")
    );
    assert_eq!(report.medians("clients workers=processes clients=1", "ops_per_s").len(), 1);
    assert!(report.rows("", "voluntary_switches_per_op").is_empty());
    assert_says(&report.caveats(), "does not tell a sleep from a preemption");
}

#[test]
fn a_count_for_the_whole_process_is_not_taken_once_for_each_thread() {
    isolated(|sandbox| {
        let cpu = waitbench::affinity::allowed().unwrap().first().unwrap().0;
        let arguments = "pingpong --primitive poll --set pairs=1,4 --rounds 3";
        let report = sandbox.measure_under(&format!("{LIKE_MACOS} taskset -c {cpu}"), arguments);
        report.assert_within("", "switches_per_op", 1.9..=2.3);
    });
}

#[test]
fn without_a_signal_from_the_kernel_workers_still_die_with_their_parent() {
    isolated(|sandbox| {
        let line = format!(
            "{LIKE_MACOS} exec waitbench run latch --primitive poll --trial-time 10s --time 10m -o run.jsonl"
        );
        let mut run = sandbox.command(&line).spawn().unwrap();
        // A short trial may end between any two looks at it.
        let trial = eventually("a worker had its watcher", || {
            let trial = sandbox.descendant(pid(&run), 1)?;
            let worker = sandbox.descendant(trial, 1)?;
            let threads = std::fs::read_dir(format!("/proc/{worker}/task")).ok()?.count();
            (threads == 2).then_some(trial)
        });
        // Stopped first, so that the workers cannot get to the end of their trial.
        for victim in [pid(&run), trial] {
            _ = kill(victim, Signal::SIGSTOP);
        }
        for victim in [trial, pid(&run)] {
            _ = kill(victim, Signal::SIGKILL);
        }
        run.wait().unwrap();
    });
}

/// On Linux, Rust parks a thread on a private futex. On macOS, a forked child would crash there.
#[test]
#[ignore = "needs strace"]
fn nothing_parks_in_a_trial_that_forks() {
    let sandbox = Sandbox::new();
    let arguments =
        "--primitive poll,sysv-sem --set workers=processes --rounds 1 --trial-time 1ms --counters";
    sandbox.measure_under(
        &format!("{LIKE_MACOS} strace -f --seccomp-bpf -e trace=futex,pidfd_open -o calls"),
        arguments,
    );
    let calls = sandbox.read("calls");
    assert!(calls.contains("pidfd_open") && !calls.contains("FUTEX_WAIT"), "{calls}");
}

#[test]
fn a_clock_that_steps_every_4_ms_gives_no_latency_of_zero() {
    isolated(|sandbox| {
        let arguments = "wakeup clients lock pingpong -c 2 --primitive poll --set workers=threads --set placement=same-cpu --rounds 1";
        let report = sandbox.measure_under(&sandbox.preload("coarse_clock.c", ""), arguments);
        assert!(
            report.rows("", "latency_p50_ns").is_empty()
                && report.rows("lock", "ops_per_s").is_empty()
        );
        assert_says(&report.caveats(), "the clock moves in steps of 4ms");
        assert!(
            sandbox
                .lines("trial")
                .iter()
                .all(|trial| trial["elapsed_ns"].as_u64().unwrap() >= 99 * 4_000_000)
        );
        assert_eq!(report.medians("", "ns_per_op").len(), 2);
    });
}

#[test]
fn rings_that_are_freed_late_are_waited_for_outside_the_op() {
    isolated(|sandbox| {
        let arguments = "setup --primitive io-uring --set idle=0 --rounds 1 --trial-time 50ms";
        sandbox.measure_under(&sandbox.preload("late_rings.c", ""), arguments);
        let trial = &sandbox.lines("trial")[0];
        let stalls = trial["ops"].as_u64().unwrap() / 50;
        assert!(
            stalls > 0 && trial["elapsed_ns"].as_u64().unwrap() < 50_000_000 + 50_000_000 * stalls
        );
    });
}

#[test]
fn spread_gives_each_worker_a_cpu_and_says_when_it_cannot() {
    if !skip::needs_system(&["linux", "freebsd"]) || !has_two_cpus() {
        return;
    }
    let (sandbox, cpus) = (Sandbox::new(), waitbench::affinity::allowed().unwrap());
    for (clients, must_share) in [(cpus.len(), false), (cpus.len() + 1, true)] {
        let report = sandbox.measure(&format!(
            "lock -c {clients} --primitive futex --set placement=spread --rounds 4"
        ));
        assert_eq!(sandbox.lines("trial")[0]["cpus"], cpus.to_string());
        assert_eq!(report.caveats().contains("had to share CPUs"), must_share);
    }
}

#[test]
fn a_container_that_renumbers_its_cpus_has_an_unknown_load() {
    isolated(|sandbox| {
        sandbox.ok("cp /proc/stat stat && mount --bind stat /proc/stat");
        assert_says(
            &sandbox.measure("uncontended --primitive poll --rounds 1").caveats(),
            "load of other programs is unknown",
        );
        assert_says(
            &sandbox.ok("waitbench doctor; umount /proc/stat"),
            "load of other programs is unknown",
        );
    });
}

#[test]
fn isolated_cpus_are_reached_and_take_no_unpinned_worker() {
    isolated(|sandbox| {
        let cpus: Vec<String> =
            waitbench::affinity::allowed().unwrap().iter().map(|cpu| cpu.0.to_string()).collect();
        let Some((last, rest)) = cpus.split_last().filter(|_| has_two_cpus()) else { return };
        sandbox.ok(&format!(
            "echo {last} > isolated && mount --bind isolated /sys/devices/system/cpu/isolated"
        ));
        let (as_booted, case) =
            (format!("taskset -c {}", rest.join(",")), "pingpong --primitive poll --rounds 1");
        sandbox.measure_under(&as_booted, &format!("{case} --cpus {last}"));
        assert!(sandbox.lines("trial").iter().all(|trial| trial["cpus"] == **last));
        let both = format!("{case} --cpus {},{last} --set placement=unpinned,spread", rest[0]);
        assert_says(&sandbox.measure_under(&as_booted, &both).caveats(), "no load balancing");
        sandbox
            .sh(&format!("taskset -c {last} waitbench run {case} --cpus {}", rest[0]))
            .exits(2)
            .complains("choose from");
    });
}

#[test]
fn trials_start_through_the_loader_that_started_the_run() {
    isolated(|sandbox| {
        let loader = sandbox.ok(&format!("ldd {WAITBENCH} | awk '/ld-linux/ {{ print $1 }}'"));
        sandbox.preload("coarse_clock.c", "");
        // Only this loader's own options can give a trial that library.
        let arguments = "run uncontended --primitive poll --rounds 1 -o run.jsonl";
        sandbox.ok(&format!(
            "{} --library-path . --preload ./preload.so {WAITBENCH} {arguments}",
            loader.trim()
        ));
        assert_eq!(sandbox.lines("trial")[0]["elapsed_ns"].as_u64().unwrap() % 4_000_000, 0);
    });
}

#[test]
fn freebsd_runs_at_different_frequencies_are_pooled() {
    let sandbox = Sandbox::new();
    for (seed, frequency) in [(1, 800), (2, 2400)] {
        Synthetic { seed, variants: &[("default", 1.0)], ..Synthetic::USUAL }
            .write(&sandbox.path("run"));
        let system = format!("\"os\":\"FreeBSD\",\"governor\":\"{frequency} MHz\"");
        sandbox.write(
            &format!("{seed}.jsonl"),
            sandbox.read("run").replace("\"os\":\"Linux\"", &system),
        );
    }
    assert_eq!(sandbox.json("report .").rows("", "ns_per_op")[0]["rounds"], 60);
}

#[test]
fn a_report_names_the_type_of_the_cores_that_were_used() {
    let sandbox = Sandbox::new();
    Synthetic::USUAL.write(&sandbox.path("run"));
    let cpus = [1024, 997, 731, 718]
        .iter()
        .enumerate()
        .map(|(id, capacity)| serde_json::json!({"id": id, "capacity": capacity}));
    let topology =
        format!("\"topology\":{},\"os\"", serde_json::json!({"cpus": cpus.collect::<Vec<_>>()}));
    sandbox.write("run", sandbox.read("run").replace("\"os\"", &topology));
    let text = sandbox.ok("waitbench report run");
    for phrase in ["4 CPUs, 2 core types", "pinned to CPUs 0 (of the fastest type)"] {
        assert_says(&text, phrase);
    }
}

#[test]
fn the_waiting_side_is_not_given_the_switches_of_its_whole_process() {
    let arguments = "fanin dispatch wakeup --primitive poll --set workers=threads,processes --rounds 1 --trial-time 3ms";
    let report = Sandbox::new().measure_under(LIKE_MACOS, arguments);
    assert!(report.rows("workers=threads", "switches_per_op").is_empty());
    assert_eq!(report.medians("workers=processes", "switches_per_op").len(), 3);
    assert_says(&report.caveats(), "counts the switches of a whole process");
}

#[test]
fn on_macos_a_broadcast_comes_before_the_unlock() {
    crate::scenarios::on(&["linux"], |sandbox| {
        let prefix = format!("{LIKE_MACOS} {}", sandbox.preload("like_xnu.c", ""));
        let report = sandbox
            .measure_under(&prefix, "broadcast --primitive condvar --set wake=all --rounds 1");
        assert_eq!(report.medians("", "ns_per_op").len(), 1);
    });
}
