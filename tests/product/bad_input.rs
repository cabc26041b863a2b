//! A mistake on the command line costs nothing, and its message says what would do.

use crate::sandbox::{IS_LINUX, Sandbox, assert_says};

#[test]
fn a_bad_run_is_refused_before_anything_is_measured() {
    let sandbox = Sandbox::new();
    let foreign = if IS_LINUX { "kqueue" } else { "epoll" };
    for (arguments, remedy) in [
        ("pongping", "pingpong"),
        ("--primitive iocp", "sysv-sem"),
        ("pingpong --set colour=red", "choose from workers, placement"),
        ("pingpong --set workers=fibers", "threads, processes"),
        ("pingpong --set workers", "KEY=V1,V2"),
        ("clients -c 0", "1 to 4096"),
        ("idle --set idle=99999999", "0 to 100000"),
        ("--cpus 9999", "choose from"),
        ("--cpus 3-1", "0,2-5"),
        ("--time 10", "with its unit"),
        ("idle --set idle=1-200 --time 1s", "at the least"),
        ("--rounds 0", "1..=1000000"),
        ("--time 1s --rounds 1", "cannot be used with"),
        ("--accel kvm", "--kernel"),
        ("-o missing/run.jsonl", "writable directory"),
        (&format!("setup --primitive {foreign} -o run.jsonl"), "waitbench doctor"),
    ] {
        let ended = sandbox.sh(&format!("waitbench run {arguments}")).exits(2).complains(remedy);
        assert_eq!((&*ended.stdout, &*sandbox.ok("ls")), ("", "tmp\n"), "{arguments}");
    }
}

#[test]
fn a_result_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.measure("uncontended --primitive poll --rounds 1");
    let before = sandbox.read("run.jsonl");
    sandbox.sh("waitbench run -o run.jsonl").exits(2).complains("never overwritten");
    sandbox
        .sh("waitbench report run.jsonl --format csv -o run.jsonl")
        .exits(2)
        .complains("never overwritten");
    assert_eq!(sandbox.read("run.jsonl"), before);
}

#[test]
fn an_unknown_extension_names_the_known_ones() {
    let report = "waitbench report $FIXTURES/format-1.jsonl -o plot.jpg";
    Sandbox::new().sh(report).exits(2).complains("svg, png, html");
}

#[test]
fn every_command_has_an_example_in_its_help_and_a_place_in_the_manual() {
    let sandbox = Sandbox::new();
    let (manual, completions) =
        (sandbox.ok("waitbench man"), sandbox.ok("waitbench completions bash"));
    for command in ["list", "doctor", "run", "report", "compare", "completions", "man"] {
        let help = sandbox.ok(&format!("waitbench {command} --help"));
        assert_says(help.split_once("Example").unwrap().1, &format!("waitbench {command}"));
        assert_says(&manual, &format!("WAITBENCH {}", command.to_uppercase()));
        assert_says(&completions, command);
    }
}

#[test]
fn doctor_says_what_is_missing() {
    let foreign = if IS_LINUX { "kqueue" } else { "epoll" };
    let text = Sandbox::new().ok("waitbench doctor");
    assert_says(&text, "poll yes");
    assert_says(&text, &format!("{foreign} no:"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for arguments in
        ["list", "man", "completions zsh", "report $FIXTURES/format-1.jsonl --format json"]
    {
        let (sandbox, (_, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
        let output =
            sandbox.command(&format!("waitbench {arguments}")).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
