//! Any program, as the scenario `command` runs it.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{IS_LINUX, Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;
use crate::watch::{eventually, pid};

/// One run in each trial.
const ONCE: &str = "--trial-time 1ms";

/// Starts a program in a session of its own.
const DETACH: &str = if IS_LINUX { "setsid" } else { "daemon" };

#[test]
fn the_first_pattern_is_the_headline_and_commands_are_the_sides() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "say",
        "sleep 0.002; echo private words; echo rps: 1.000 >&2; echo rps: $1 >&2; echo wait: 7",
    );
    let text = sandbox.ok(&format!(
        r"waitbench run command --command 'old=sh say 200.0' --command 'new=sh say 100.0' --higher 'rps=rps: ([\d.]+)' --lower 'wait=^wait: (\d+)' --rounds 8 {ONCE} -o run.jsonl"
    ));
    assert_says(&text, "wait is printed with too few digits");
    assert!(
        !text.contains("rps is printed") && !sandbox.read("run.jsonl").contains("private words")
    );
    let report = sandbox.json("report run.jsonl");
    assert_eq!(report.medians("", "rps"), [200.0, 100.0]);
    assert_eq!(sandbox.lines("scenario")[0]["headline"], "rps");
    if skip::needs_real_cpu() {
        assert_says(&text, "WORSE. Its rps fell by 50%");
        sandbox.sh("waitbench compare --by command --gate run.jsonl").exits(1);
    }
    sandbox.ok(&format!(r"waitbench run --command 'a=sh say 1' --lower 'wait=wait: (\d+)' --higher 'rps=rps: (\S+)' --rounds 1 {ONCE} -o other.jsonl"));
    assert_says(&sandbox.read("other.jsonl"), r#""headline":"wait""#);
}

#[test]
fn a_run_that_stops_early_settles_both_commands() {
    if skip::needs_real_cpu() {
        let sandbox = Sandbox::new();
        sandbox.measure(&format!(r"command --command 'a=echo 100' --command 'b=echo 150' --lower 'n=(\d+)' --until-settled --rounds 500 {ONCE}"));
        assert!(sandbox.lines("trial").len() < 100);
    }
}

#[test]
fn words_are_swept_and_never_reach_a_shell_and_prepare_comes_before_each_run() {
    let sandbox = Sandbox::new();
    sandbox.write("note", "sleep 0.002; echo \"$@\" >> seen");
    let report = sandbox.measure(&format!(
        "command --command 'a=sh note n={{n}} $HOME \\; {{x,y}}' --prepare 'sh note before {{n}}' --set n=1-4:x2 --rounds 1 {ONCE}"
    ));
    assert_eq!(report.medians("command=a", "ns_per_op").len(), 3);
    for n in [1, 2, 4] {
        assert!(sandbox.read("seen").contains(&format!("before {n}\nn={n} $HOME ; {{x,y}}\n")));
    }
}

#[test]
fn all_descendants_count_and_prepare_does_not() {
    on(&["linux", "freebsd"], |sandbox| {
        sandbox.write("naps", "for nap in $(seq 30); do sleep 0.001; done");
        let report = sandbox.measure(
            "command --command 'naps=sh naps' --command none=true --prepare 'sh naps' --rounds 1",
        );
        report.assert_within("command=naps", "voluntary_switches_per_op", 30.0..=1000.0);
        report.assert_within("command=none", "voluntary_switches_per_op", 0.0..=15.0);
    });
}

#[test]
fn counters_follow_the_command() {
    on(&["linux"], |sandbox| {
        let report = sandbox.measure("command --command 'a=dd if=/dev/zero of=/dev/null bs=1 count={n}' --set n=1000,2000 --counters --rounds 1");
        if report.rows("", "syscalls_per_op").is_empty() {
            return skip::lacks("the tracepoint needs root");
        }
        let calls = report.medians("", "syscalls_per_op");
        assert!((calls[1] - calls[0] - 2000.0).abs() < 10.0, "{calls:?}");
    });
}

#[test]
fn what_goes_wrong_is_said_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    for (arguments, code, phrase) in [
        ("", 2, "no command to measure"),
        ("--command true", 2, "NAME="),
        ("--command a=true --command a=false", 2, "the same name"),
        ("--command a=true --command b=./missing", 2, "there is no program './missing'"),
        ("--command a=true --lower 'n=[0-9]+'", 2, "in brackets"),
        ("--command a=true --lower 'ns_per_op=(1)'", 2, "another name"),
        ("--command a=true --set n=1", 2, "the key 'n'"),
        ("--command 'a=sh -c \"echo last words; exit 7\"'", 3, "| last words"),
        ("--command 'a=echo no number' --lower 'n=([0-9]+)'", 3, "| no number"),
        ("--command 'a=sh -c \"kill 0\"'", 3, "SIGTERM"),
        ("--command 'a=cat /dev/zero'", 3, "printed more than 256 MiB"),
        ("--command 'a=sh -c \"sleep 600 & sleep 600\"' --timeout 300ms", 3, "stuck"),
    ] {
        sandbox
            .sh(&format!("waitbench run command --rounds 1 {arguments}"))
            .exits(code)
            .complains(phrase);
        sandbox.assert_nothing_is_left();
    }
}

#[test]
fn a_daemon_that_is_still_forking_leaves_nothing() {
    on(&["linux", "freebsd"], |sandbox| {
        sandbox.write("brood", "for child in $(seq 200); do sleep 600 & touch began; done");
        sandbox.write(
            "parent",
            format!("rm -f began; {DETACH} sh brood & until [ -e began ]; do :; done"),
        );
        sandbox
            .ok(&format!("waitbench run --command 'a=sh parent' --rounds 10 {ONCE} -o run.jsonl"));
        sandbox.assert_nothing_is_left();
    });
}

#[test]
fn a_daemon_is_ended_with_its_command_and_finished_trials_outlive_a_failure() {
    on(&["linux", "freebsd"], |sandbox| {
        sandbox.write(
            "third",
            format!("{DETACH} sleep 600 & sleep 0.05; echo >> runs; [ $(wc -l < runs) -lt 3 ]"),
        );
        sandbox
            .sh(&format!("waitbench run --command 'a=sh third' --rounds 9 {ONCE} -o run.jsonl"))
            .exits(3)
            .complains("2 finished trials");
        assert_says(&sandbox.json("report run.jsonl").caveats(), "left processes behind");
        sandbox.assert_nothing_is_left();
    });
}

#[test]
fn no_descendant_outlives_a_kill_of_the_run_or_of_its_trial() {
    on(&["linux", "freebsd"], |sandbox| {
        sandbox.write(
            "family",
            format!("{DETACH} sh -c 'sleep 600 & echo $0 > trial; sleep 600' $PPID & sleep 600"),
        );
        for (signal, hits_the_trial) in
            [(Signal::SIGKILL, false), (Signal::SIGINT, false), (Signal::SIGKILL, true)]
        {
            sandbox.write("trial", "");
            let mut run = sandbox.start("command --command 'a=sh family'");
            let trial =
                eventually("the command began", || sandbox.read("trial").trim().parse().ok());
            kill(
                if hits_the_trial { nix::unistd::Pid::from_raw(trial) } else { pid(&run) },
                signal,
            )
            .unwrap();
            run.wait().unwrap();
            sandbox.assert_nothing_is_left();
        }
    });
}

#[test]
fn two_copies_of_one_program_are_noticed_and_no_private_path_is_kept() {
    let sandbox = Sandbox::new();
    let text = sandbox.ok(
        "printf '#!/bin/sh\\n' > old; chmod +x old; cp old new; \
         waitbench run --command \"old=$PWD/old /home/someone/x\" --command \"new=$PWD/new /home/someone/x\" --rounds 1 -o run.jsonl",
    );
    assert_says(&text, "copies of one file");
    assert_says(&sandbox.read("run.jsonl"), "old a8076d3d28d2");
    assert!(!sandbox.read("run.jsonl").contains("someone"));
}

#[test]
#[ignore = "needs root and perf"]
fn a_profile_follows_the_commands_children() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure("command --command 'a=sh -c \"dd if=/dev/urandom of=/dev/null bs=1M count=20; true\"' --profile --rounds 1");
    assert_says(&report.0["profile"][0]["symbol"].to_string(), "chacha");
}

/// Each line of the recipes that needs no more than Debian packages.
#[test]
#[ignore = "needs rt-tests, stress-ng and perf"]
fn the_documented_recipes_work() {
    let page = std::fs::read_to_string(format!("{}/docs/commands.md", crate::sandbox::SOURCE))
        .unwrap()
        .replace("\\\n", "");
    let recipes = page
        .split("## Recipes")
        .nth(1)
        .unwrap()
        .lines()
        .filter(|line| line.starts_with("waitbench run"));
    let recipes: Vec<&str> = recipes.filter(|line| !line.contains("schbench")).collect();
    assert_eq!(recipes.len(), 5);
    for recipe in recipes {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!(
            "export WAITBENCH_QEMU=$WAITBENCH_GUESTS/qemu; ln -s $WAITBENCH_GUESTS/vmlinuz-6.1 bzImage; {recipe} --rounds 1 -o run.jsonl"
        ));
        let headline = sandbox.lines("scenario")[0]["headline"].as_str().unwrap().to_owned();
        assert!(
            sandbox.lines("trial")[0]["metrics"][&headline].as_f64().unwrap() > 0.0,
            "{recipe}"
        );
    }
}
