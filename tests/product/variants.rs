//! Several builds or environments in one run, and the tools that build on that.

use crate::sandbox::{Sandbox, assert_says};

const CASE: &str = "uncontended --primitive poll --trial-time 2ms";

#[test]
fn variants_share_every_round() {
    let sandbox = Sandbox::new();
    sandbox.measure(&format!(
        "{CASE} --rounds 12 --seed 1 --variant a=waitbench --variant 'b=env \"X=1 2\" waitbench'"
    ));
    let order: Vec<String> =
        sandbox.lines("trial").iter().map(|trial| trial["variant"].to_string()).collect();
    assert!(order.len() == 24 && order.chunks(2).all(|round| round[0] != round[1]));
    assert!(order.chunks(2).any(|round| round[0] != order[0]));
    if crate::skip::needs_real_cpu() {
        let comparison = sandbox.json("compare --by variant run.jsonl");
        assert_eq!(comparison.rows("", "ns_per_op")[0]["provisional"], false);
    }
}

#[test]
fn a_variant_that_is_no_waitbench_is_explained_before_the_run() {
    let sandbox = Sandbox::new();
    for (variant, reason) in [
        ("b=./missing", "cannot start ./missing"),
        ("b=echo hello", "| hello"),
        ("b=false", "without an answer"),
        ("b=echo '{\"waitbench_protocol\":1}'", "not waitbench's protocol"),
        ("b=\"open", "closing quote"),
        ("a=waitbench", "same name"),
        ("waitbench", "NAME=..."),
    ] {
        let line = format!(
            "waitbench run {CASE} --variant a=waitbench --variant {}",
            shell_words::quote(variant)
        );
        sandbox.sh(&line).exits(2).complains(reason);
        assert!(!sandbox.path("results").exists());
    }
    sandbox.assert_nothing_is_left();
}

#[test]
fn the_protocol_is_versioned() {
    Sandbox::new()
        .sh("waitbench agent --protocol 99")
        .exits(2)
        .complains("speaks protocol 1, not 99");
}

#[test]
fn each_boot_is_filed_under_its_kernel() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("$SOURCE/tools/boot.sh boots 2 {CASE} --rounds 3"));
    assert_eq!(sandbox.json("report boots/$(uname -r)").rows("", "ns_per_op")[0]["rounds"], 6);
}

/// Commit 5 of 8 makes `sem_post` spin, which slows its op some hundred times.
fn plant_a_slowdown(sandbox: &Sandbox) {
    sandbox.write(
        "template.c",
        "#define _GNU_SOURCE
         #include <dlfcn.h>
         int sem_post(void *semaphore) {
             static int (*real)(void *);
             if (!real) real = dlsym(RTLD_NEXT, \"sem_post\");
             for (int spin = 0; spin < SPINS; spin++) __asm__ volatile(\"\");
             return real(semaphore);
         }",
    );
    sandbox.ok(
        "git init -q . && git config user.name test && git config user.email test@example.org
         for n in 1 2 3 4 5 6 7 8; do
             sed s/SPINS/$((n < 5 ? 0 : 200000))/ template.c > post.c
             git add post.c && git commit -q --allow-empty -m \"commit $n\"
         done
         git bisect start HEAD HEAD~7",
    );
}

fn bisect(new: &str) -> String {
    format!(
        "COMPARE='--threshold 400 --metric ns_per_op' git bisect run $SOURCE/tools/bisect.sh \
         'cc -O2 -shared -fPIC post.c -o post.so -ldl' uncontended --primitive posix-sem --rounds 20 \
         --trial-time 2ms --variant good=waitbench --variant \"new={new}\""
    )
}

#[test]
#[ignore = "needs git, a C compiler and LD_PRELOAD"]
fn bisection_finds_the_planted_commit() {
    let sandbox = Sandbox::new();
    plant_a_slowdown(&sandbox);
    assert_says(
        &sandbox.ok(&bisect("env LD_PRELOAD=$PWD/post.so waitbench")),
        "is the first bad commit",
    );
    assert_eq!(sandbox.ok("git log -1 --format=%s refs/bisect/bad"), "commit 5\n");
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs git, a C compiler and LD_PRELOAD"]
fn an_error_ends_the_bisection_and_blames_nobody() {
    let sandbox = Sandbox::new();
    plant_a_slowdown(&sandbox);
    let ended = sandbox
        .sh(&bisect("env LD_PRELOAD=$PWD/mistyped.so waitbench"))
        .complains("library was not loaded");
    assert_ne!(ended.code, Some(0));
    assert_eq!(sandbox.ok("git log -1 --format=%s refs/bisect/bad"), "commit 8\n");
}

#[test]
fn a_wrappers_policy_and_priority_are_in_the_record() {
    if crate::skip::needs_system(&["linux"]) {
        let sandbox = Sandbox::new();
        sandbox.measure(&format!(
            "{CASE} --rounds 1 --variant a=waitbench --variant 'b=chrt -b 0 nice -n 3 waitbench'"
        ));
        let text = sandbox.ok("waitbench compare --by variant run.jsonl");
        for phrase in ["policy: a has SCHED_OTHER, b has SCHED_BATCH", "nice: "] {
            assert_says(&text, phrase);
        }
    }
}

#[test]
fn a_run_ends_once_every_case_is_settled() {
    if !crate::skip::needs_real_cpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.measure(&format!("{CASE} --until-settled --threshold 100000 --rounds 1000 --variant a=waitbench --variant b=waitbench"));
    assert!(sandbox.lines("trial").len() < 200);
    assert_eq!(
        sandbox.json("compare --by variant run.jsonl").rows("", "ns_per_op")[0]["verdict"],
        "same"
    );
}
