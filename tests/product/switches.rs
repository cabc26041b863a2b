//! `--switch`, on this machine and on a stand-in for one that reboots.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Ended, Sandbox, assert_says};
use crate::skip;
use crate::watch::{eventually, pid};

const CASE: &str = "uncontended --primitive poll --set workers=threads --trial-time 100ms";
const QUICK: &str = "--switch-timeout 4s -o run.jsonl";

/// Starts a waitbench whose record has the kernel and the boot that two files name, unless it is
/// down. When it is to reboot, it answers once more, and then once not at all.
const BOX: &str = r#"[ -e rebooting ] && { mv rebooting kernel; echo $(($(cat boot) + 1)) > boot; exit 255; }
    [ -e next ] && mv next rebooting
    [ -e down ] && { echo 'No route to host' >&2; exit 255; }
    edit="s/\"kernel\":\"[^\"]*\"/\"kernel\":\"$(cat kernel)\"/; s/\"boot_id\":[0-9a-z]*/\"boot_id\":$(cat boot)/"
    edit="$edit; s/\"governor\":[^,]*/\"governor\":\"$(cat governor)\"/"
    waitbench "$@" | { read -r hello; printf '%s\n' "$hello" | sed "$edit"; exec cat; }"#;

const REBOOT: &str = r#"echo "$1" | tee -a switches > next
    echo 'Connection closed by remote host' >&2; exit 255"#;

fn stand_in() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in
        [("box", BOX), ("reboot", REBOOT), ("kernel", "0"), ("boot", "1"), ("governor", "steady")]
    {
        sandbox.write(name, text);
    }
    sandbox
}

/// The old side reboots into 6.1. The new side's switch is a script.
fn run(sandbox: &Sandbox, script: &str, rounds: u32) -> Ended {
    sandbox.write("new", script);
    sandbox.sh(&format!(
        "waitbench run {CASE} --rounds {rounds} {QUICK} --variant 'old=sh box' --variant 'new=sh box' \
         --switch 'old=sh reboot 6.1' --switch 'new=sh new'"
    ))
}

/// Reboots into 6.12 until each side has had a round, and then does something else.
fn later(script: &str) -> String {
    format!("[ $(grep -c 6.12 switches) -lt 3 ] && exec sh reboot 6.12; {script}")
}

#[test]
fn each_turn_has_a_new_boot_and_its_own_record_and_is_one_sample() {
    let sandbox = stand_in();
    let script = "[ $(cat boot) -gt 6 ] && echo other > governor; exec sh reboot 6.12";
    let ended = run(&sandbox, script, 5).exits(0).complains("at most 14 switches");
    let switches = sandbox.read("switches");
    assert_eq!(switches.lines().count(), 14);
    let last = if switches.ends_with("6.1\n") { "old" } else { "new" };
    let ended = ended.complains(&format!("left in the side {last}"));
    for phrase in ["5 pairs of boots in random order", "old has", "6.12", "differ in governor"] {
        assert_says(&ended.stdout, phrase);
    }
    assert!(!ended.stdout.contains("same kernel"));

    let trials = sandbox.lines("trial");
    let records: Vec<_> = trials.iter().filter(|trial| trial["machine"].is_object()).collect();
    let boots: Vec<_> = records.iter().map(|trial| trial["machine"]["boot_id"].as_u64()).collect();
    assert_eq!(boots, (6..=15).map(Some).collect::<Vec<_>>());
    for trial in records {
        assert_eq!(trial["machine"]["kernel"] == "6.1", trial["variant"] == "old");
    }
    assert!(trials.len() >= 40);
    assert_eq!(sandbox.json("report run.jsonl").rows("", "ns_per_op")[0]["rounds"], 5);
    sandbox.assert_nothing_is_left();
}

#[test]
fn sides_that_boot_the_same_kernel_get_an_alert() {
    let sandbox = stand_in();
    let ended = run(&sandbox, "exec sh reboot 6.1", 1).exits(0);
    assert_says(&ended.stdout, "old and new have booted the same kernel");
}

#[track_caller]
fn ends_the_run(script: &str, phrases: [&str; 2]) {
    let sandbox = stand_in();
    let ended = run(&sandbox, &later(script), 5).exits(3);
    for phrase in phrases.into_iter().chain(["finished trials are kept", "switch to new"]) {
        assert_says(&ended.stderr, phrase);
    }
    let report = sandbox.json("report run.jsonl");
    assert_eq!(report.rows("", "ns_per_op").len(), 2);
    assert_eq!(report.0["faults"], serde_json::json!([]));
    assert!(sandbox.read("switches").lines().count() <= 8);
    assert!(!sandbox.read("run.jsonl").contains("secret"));
    sandbox.assert_nothing_is_left();
}

#[test]
fn a_switch_that_fails_ends_the_run_with_its_output() {
    ends_the_run("echo no secret kernel; exit 1", ["exit status: 1", "| no secret kernel"]);
}

#[test]
fn a_machine_that_stays_away_ends_the_run() {
    ends_the_run("touch down; exit 255", ["did not come back within 4s", "No route to host"]);
}

#[test]
fn a_switch_that_has_rebooted_must_do_so_each_time() {
    ends_the_run("echo already there", ["did not reboot", "| already there"]);
}

#[test]
fn a_side_that_comes_up_in_another_kernel_ends_the_run() {
    ends_the_run("exec sh reboot usual", ["another kernel than before", " usual"]);
}

#[test]
fn a_switch_that_hangs_is_ended_with_its_children() {
    ends_the_run("echo secret; sleep 600; true", ["did not end in 4s", "| secret"]);
}

#[test]
fn a_machine_that_cannot_be_reached_is_never_switched() {
    let sandbox = stand_in();
    sandbox.write("down", "");
    run(&sandbox, "true", 5).exits(2).complains("before its first switch").complains("No route");
    assert_eq!(sandbox.read("switches"), "");
}

#[test]
fn switches_make_sides_on_this_machine_for_any_workload_and_knob_and_stop_once_it_is_firm() {
    let sandbox = Sandbox::new();
    sandbox.write("knob", "0");
    let ended = sandbox.sh(&format!(
        "waitbench run command --command 'c=cat state knob' --lower 'cost=cost (\\d+)' --knob $PWD/knob=1 \
         --switch 'a=sh -c \"echo cost 100 | tee -a log > state\"' \
         --switch 'b=sh -c \"echo cost 200 | tee -a log > state\"' --gate {QUICK}"
    ));
    if skip::needs_real_cpu() {
        let ended = ended.exits(1).complains("at most 44 switches");
        assert_says(&ended.stdout, "5 pairs of turns");
        assert_eq!(sandbox.read("log").lines().count(), 14);
    }
    for trial in sandbox.lines("trial") {
        assert_eq!(trial["metrics"]["cost"], if trial["variant"] == "a" { 100.0 } else { 200.0 });
    }
    assert_eq!(sandbox.read("knob").trim(), "0");
    sandbox.assert_nothing_is_left();
}

#[test]
fn an_interrupted_switch_is_ended_and_told() {
    let sandbox = Sandbox::new();
    let run = sandbox.start(&format!("{CASE} --switch 'a=sh -c \"touch began; sleep 600; true\"'"));
    eventually("the switch began", || sandbox.path("began").exists().then_some(()));
    kill(pid(&run), Signal::SIGTERM).unwrap();
    Ended::from(run.wait_with_output().unwrap()).complains("unfinished switch to a");
    sandbox.assert_nothing_is_left();
}

#[test]
fn what_is_probably_not_meant_is_refused_before_any_switch() {
    let sandbox = Sandbox::new();
    sandbox.write("image", b"\x7fELF");
    for (arguments, reason) in [
        ("--variant b=waitbench", "--switch a names no side"),
        ("--variant a=waitbench --variant b=waitbench", "b has no switch"),
        ("--switch a=true", "same name"),
        ("--switch 'b=true && false'", "no shell reads the command"),
        ("--switch b=./missing", "there is no program"),
        ("--kernel a=image", "no use for --switch"),
    ] {
        let line = format!("waitbench run {CASE} --switch 'a=touch switched' {arguments}");
        sandbox.sh(&line).exits(2).complains(reason);
    }
    sandbox.ok("waitbench list uncontended --switch 'a=touch switched'");
    assert!(!sandbox.path("switched").exists());
}

#[test]
fn booting_once_passes_on_no_option_of_the_last_time_and_stays_up_if_it_cannot_load() {
    let sandbox = Sandbox::new();
    sandbox.write("kexec", "#!/bin/sh\nprintf '%s|' \"$@\" > calls; [ ! -e locked ]");
    sandbox.write("systemctl", "#!/bin/sh\necho \"$@\" >> calls");
    sandbox.write("cmdline", "BOOT_IMAGE=/old root=x waitbench.once panic=30 mitigations=off\n");
    sandbox.ok("chmod +x kexec systemctl; touch vmlinuz-6.1 initrd.img-6.1 vmlinuz-6.12");
    let boot = |arguments: &str| {
        sandbox.sh(&format!(
            "rm -f calls; PATH=$PWD:$PATH BOOT=. CMDLINE=cmdline SYSTEMD=. $SOURCE/tools/boot-once.sh {arguments}"
        ))
    };
    boot("6.1 nosmt").exits(0);
    assert_eq!(
        sandbox.read("calls"),
        "--load|./vmlinuz-6.1|--command-line=root=x waitbench.once panic=30 nosmt|--initrd=./initrd.img-6.1|kexec\n"
    );
    boot("6").exits(1).complains("try one of: 6.1 6.12");
    assert_eq!(sandbox.read("calls"), "");
    sandbox.write("locked", "");
    boot("6.12").exits(1).complains("stays up");
    assert!(sandbox.read("calls").ends_with("panic=30|"));
}
