//! Knobs, on plain files that stand in for the kernel's.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Sandbox, assert_says};
use crate::watch::{eventually, isolated, pid};

const CASE: &str = "uncontended --primitive poll --trial-time 2ms";

#[test]
fn each_value_is_a_variant_and_the_old_one_returns() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir cpu0 cpu1; echo one > cpu0/mode; echo two > cpu1/mode");
    sandbox.measure(&format!("{CASE} --rounds 3 --knob 'cpu*/mode=fast,slow'"));
    let text = sandbox.ok("waitbench compare --by mode run.jsonl");
    assert_says(&text, "mode=slow against mode=fast");
    assert_says(&text, "--knob 'cpu*/mode=fast,slow'");
    assert_eq!([sandbox.read("cpu0/mode"), sandbox.read("cpu1/mode")], ["one\n", "two\n"]);
}

#[test]
fn a_knob_that_does_not_take_its_value_is_refused_before_any_trial() {
    let sandbox = Sandbox::new();
    for (knob, reason) in [
        ("./none=1,2", "no such file"),
        ("/dev/null=1,2", "not a plain file"),
        ("x=1,1", "values that differ"),
        ("x", "PATH=V1,V2"),
    ] {
        sandbox.sh(&format!("waitbench run {CASE} --knob {knob}")).exits(2).complains(reason);
        assert!(!sandbox.path("results").exists());
    }
}

#[test]
fn the_old_value_returns_after_any_signal() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let sandbox = Sandbox::new();
        sandbox.write("knob", "old\n");
        let mut run = sandbox.start(
            "uncontended --primitive poll --trial-time 500ms --rounds 100 --knob ./knob=a,b",
        );
        sandbox.await_lines("trial", 1);
        eventually("it was set", || ["a", "b"].contains(&&*sandbox.read("knob")).then_some(()));
        kill(pid(&run), signal).unwrap();
        run.wait().unwrap();
        sandbox.assert_nothing_is_left();
        eventually("it was restored", || (sandbox.read("knob") == "old\n").then_some(()));
    }
}

/// With no semaphore set allowed, the trial itself shows which value it had.
#[test]
fn a_real_sysctl_has_its_value_during_the_trial() {
    isolated(|sandbox| {
        let before = sandbox.ok("cat /proc/sys/kernel/sem");
        let report = sandbox.measure("uncontended --primitive sysv-sem --rounds 2 --knob 'kernel.sem=250 32000 32 128,250 32000 32 0'");
        let rows = report.rows("", "ns_per_op");
        assert_eq!((rows.len(), &rows[0]["variant"]), (1, &"kernel.sem=250_32000_32_128".into()));
        assert_eq!(sandbox.ok("cat /proc/sys/kernel/sem"), before);
    });
}

/// A plain file covers the kernel's, and a preloaded library makes the clock follow it.
#[test]
fn the_record_and_the_clock_are_those_under_the_knob() {
    isolated(|sandbox| {
        sandbox.write("clocksource", "tsc\n");
        sandbox.ok("mount --bind clocksource /sys/devices/system/clocksource/clocksource0/current_clocksource");
        let report = sandbox.measure_under(
            &sandbox.preload("coarse_clock.c", ""),
            "clients -c 1 --primitive poll --rounds 1 --knob ./clocksource=hpet,jiffies",
        );
        let rows = report.rows("", "latency_p50_ns");
        assert_eq!((rows.len(), &rows[0]["variant"]), (1, &"clocksource=hpet".into()));
        assert_says(&report.caveats(), "ms, which is too coarse");
        let text = sandbox.ok("waitbench compare --full run.jsonl");
        assert_says(&text, "=== clocksource=jiffies clock source jiffies");
    });
}

#[test]
fn a_value_may_hold_a_comma() {
    let sandbox = Sandbox::new();
    sandbox.write("cpus", "0\n");
    sandbox.measure(&format!(r"{CASE} --rounds 2 --knob './cpus=0\,2,1'"));
    let text = sandbox.ok("waitbench compare --by variant run.jsonl");
    assert_says(&text, "cpus=1 against cpus=0,2");
    assert_says(&text, r"--knob './cpus=0\,2,1'");
}

/// The name of the domain belongs to a namespace, and may be empty.
#[test]
fn an_empty_old_value_returns() {
    isolated(|sandbox| {
        let knob = "/proc/sys/kernel/domainname";
        let line = format!(
            "echo > {knob}; waitbench run {CASE} --rounds 1 --knob {knob}=a,b >&2; cat {knob}"
        );
        assert_eq!(sandbox.ok(&format!("unshare --uts sh -c '{line}'")), "\n");
    });
}

#[test]
fn two_runs_on_one_knob_leave_its_old_value() {
    let sandbox = Sandbox::new();
    sandbox.write("knob", "old\n");
    let run = "waitbench run uncontended --primitive poll --rounds 1";
    // The second begins while the value of the first is set, and ends after it.
    sandbox.ok(&format!(
        "{run} --trial-time 200ms --knob ./knob=a & \
         for try in $(seq 500); do grep -q a knob && break; sleep 0.01; done; \
         {run} --trial-time 600ms --knob ./knob=b && wait $!"
    ));
    assert_eq!(sandbox.read("knob"), "old\n");
}

/// A preloaded library has the one file zeroed by a write to the other, as the kernel does.
#[test]
fn the_partner_of_a_coupled_sysctl_gets_its_value_back() {
    crate::scenarios::on(&["linux"], |sandbox| {
        sandbox.ok("echo 0 > dirty_bytes; echo 20 > dirty_ratio");
        let prefix = sandbox.preload("coupled.c", "");
        sandbox
            .measure_under(&prefix, &format!("{CASE} --rounds 2 --knob ./dirty_bytes=8192,16384"));
        assert_eq!([sandbox.read("dirty_bytes"), sandbox.read("dirty_ratio")], ["0\n", "20\n"]);
    });
}
