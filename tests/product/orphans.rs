//! A child is never unguarded, not even in the moment of its start.

use std::process::Stdio;

use crate::sandbox::Sandbox;
use crate::skip;

/// Runs a command again and again, and kills it one child later each time, until it has no more.
fn kill_at_each_start(sandbox: &Sandbox, command: &str, fewest_children: usize) {
    if !skip::needs_system(&["linux"]) {
        return;
    }
    let preload = sandbox.preload("killed_at_start.c", "");
    for number in 1.. {
        sandbox.ok("rm -f starts run.jsonl");
        let line = format!("exec {preload} STARTS=$PWD/starts KILL_AT={number} {command}");
        // An orphan would keep a pipe open.
        sandbox.command(&line).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
        println!("killed at child {number}");
        sandbox.assert_nothing_is_left();
        let children = sandbox.read("starts").len();
        if children < number {
            return assert!(children >= fewest_children, "it had only {children} children");
        }
    }
}

#[test]
fn a_variants_command_is_never_left() {
    let sandbox = Sandbox::new();
    sandbox.write("stuck", "trap '' PIPE; echo nonsense; exec sleep 200");
    kill_at_each_start(
        &sandbox,
        "waitbench run uncontended --variant 'a=sh stuck' -o run.jsonl",
        1,
    );
}

/// This QEMU takes the plugin, and then boots nothing.
#[test]
#[ignore = "needs WAITBENCH_STATIC"]
fn a_guest_and_the_making_of_its_plugin_are_never_left() {
    let sandbox = Sandbox::new();
    sandbox.write("image", b"\x7fELF");
    sandbox.write(
        "qemu",
        "#!/bin/sh\n[ $1 = --version ] && exit\ntrap '' PIPE\necho loaded\nsleep 200\n",
    );
    sandbox.ok("chmod +x qemu");
    let run = "WAITBENCH_QEMU=./qemu waitbench run uncontended --accel icount --kernel a=image -o run.jsonl";
    kill_at_each_start(&sandbox, run, 6);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_and_its_client_are_never_left() {
    let run =
        "waitbench run pgbench -c 1 --rounds 1 --warm-up 50ms --trial-time 150ms -o run.jsonl";
    kill_at_each_start(&Sandbox::new(), run, 6);
}
