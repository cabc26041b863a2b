//! `waitbench review`, on a small repository whose program prints the number in its source.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Ended, Sandbox, assert_says};
use crate::watch::{eventually, pid};

/// The build writes down each time that it runs.
const MEASURE: &str = r#"--build 'echo built >> "$BUILDS"; sh build' --command 'n=sh program' --lower 'n=is (\d+)' --trial-time 1ms --rounds 5"#;
const VARIABLES: &str = "export XDG_CACHE_HOME=$PWD/cache BUILDS=$PWD/builds;";

/// The branch `series` doubles the number, and then halves it twice. `main` has unsaved work.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(
        r#"git init -qb main repo; cd repo; git config user.name a; git config user.email a@b
        printf '# \tGröße\necho it is 1000\n' > source; echo 'cp source program' > build; git add .; git commit -qm First
        git checkout -qb series; sed -i.old s/1000/2000/ source; git commit -qam 'Double it'
        sed -i.old s/2000/500/ source; git commit -qam 'Quarter it'; git checkout -q main
        git format-patch -q --cover-letter -o ../patches main..series; cat ../patches/* > ../series.mbox
        git diff main series > ../plain.diff; echo unsaved >> source; echo staged > new; git add new"#,
    );
    sandbox
}

fn review(sandbox: &Sandbox, arguments: &str) -> Ended {
    sandbox.sh(&format!(
        "{VARIABLES} rm -f run.jsonl; waitbench review repo main {arguments} {MEASURE} -o run.jsonl"
    ))
}

fn numbers(sandbox: &Sandbox) -> Vec<f64> {
    sandbox.json("report run.jsonl").medians("", "n")
}

fn builds(sandbox: &Sandbox) -> usize {
    sandbox.read("builds").lines().count()
}

#[test]
#[ignore = "needs git"]
fn a_series_is_reviewed_patch_by_patch_and_the_repository_is_not_touched() {
    let sandbox = repository();
    let state = || sandbox.ok("find repo -type f | sort | xargs cksum; ls -lR repo");
    let before = state();
    let ended = review(&sandbox, "series.mbox --each").exits(1).complains("GiB of builds");
    assert_eq!(numbers(&sandbox), [1000.0, 2000.0, 500.0]);
    let base = sandbox.ok("git -C repo rev-parse --short=12 main");
    for phrase in [
        "patch-1 against base: WORSE",
        "patch-2 has \"Quarter it\"",
        &format!("base {}", base.trim()),
    ] {
        assert_says(&ended.stdout, phrase);
    }
    assert_eq!((state(), builds(&sandbox)), (before, 3));
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs git"]
fn a_file_that_the_build_has_only_touched_is_not_written_again() {
    let sandbox = repository();
    let measure = MEASURE
        .replace("echo built", "touch -t 200001010000 build")
        .replace("--build '", r#"--build 'find build -mtime +100 >> "$BUILDS"; "#);
    for new in ["series~1", "series"] {
        sandbox
            .sh(&format!("{VARIABLES} waitbench review repo main {new} {measure} -o {new}.jsonl"));
    }
    assert_eq!(sandbox.read("builds"), "build\n");
}

#[test]
#[ignore = "needs git"]
fn every_form_of_a_patch_gives_the_same_sides_which_are_built_once() {
    let sandbox = repository();
    sandbox.ok(
        r#"sed 's/$/\r/' series.mbox > crlf.mbox; iconv -f UTF-8 -t UTF-16 plain.diff > wide.diff
        printf '\357\273\277%s' "$(cat plain.diff)" > unended.diff
        (printf 'From: a@b\nSubject: [PATCH] Halve\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: base64\n\n'; base64 < plain.diff) > mail.eml"#,
    );
    for new in [
        "series",
        "series.mbox",
        "patches",
        "plain.diff",
        "crlf.mbox",
        "wide.diff",
        "unended.diff",
        "mail.eml",
    ] {
        review(&sandbox, new);
        assert_eq!((numbers(&sandbox), builds(&sandbox)), (vec![1000.0, 500.0], 2), "{new}");
    }
}

#[test]
#[ignore = "needs git"]
fn what_cannot_be_reviewed_is_refused_before_any_build() {
    let sandbox = repository();
    sandbox.ok("tr '\\t' ' ' < series.mbox > untabbed.mbox; gzip -k plain.diff; : > empty; touch taken.jsonl");
    for (new, cause) in [
        ("patches/0002*", "'Quarter it' does not apply"),
        ("untabbed.mbox", "changed its tabs"),
        ("plain.diff.gz", "holds no patch"),
        ("empty", "holds no patch"),
        ("nothing", "neither a file nor a revision"),
        ("main", "changes nothing"),
        ("series --set hold=1", "no selected scenario has the key"),
    ] {
        review(&sandbox, new).exits(2).complains(cause);
    }
    for (arguments, cause) in [
        ("repo main series", "neither Linux nor PostgreSQL"),
        ("repo v9 series", "has no commit v9"),
        (". main series", "no git repository"),
        ("repo main series --build true", "needs something to measure"),
        (&format!("repo main series {MEASURE} -o taken.jsonl"), "taken.jsonl exists"),
    ] {
        sandbox.sh(&format!("{VARIABLES} waitbench review {arguments}")).exits(2).complains(cause);
    }
    assert_eq!(builds(&sandbox), 0);
}

/// A patch that adds this line to the build.
fn patch_the_build(sandbox: &Sandbox, line: &str) {
    sandbox.write(
        "build.diff",
        format!("--- a/build\n+++ b/build\n@@ -1 +1,2 @@\n cp source program\n+{line}\n"),
    );
}

#[test]
#[ignore = "needs git"]
fn a_build_that_fails_shows_its_end_and_is_tried_again() {
    let sandbox = repository();
    patch_the_build(&sandbox, "echo no such header; exit 1");
    for builds_so_far in [2, 3] {
        review(&sandbox, "build.diff")
            .exits(2)
            .complains("new does not build")
            .complains("no such header");
        assert_eq!(builds(&sandbox), builds_so_far);
    }
}

#[test]
#[ignore = "needs git"]
fn a_build_that_was_interrupted_ends_and_is_never_reused() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let sandbox = repository();
        patch_the_build(
            &sandbox,
            r#"[ ! -e half ] || exit 1; [ -e "$BUILDS.began" ] || { touch half "$BUILDS.began"; sleep 600; }"#,
        );
        let mut run = sandbox
            .command(&format!("{VARIABLES} exec waitbench review repo main build.diff {MEASURE}"))
            .spawn()
            .unwrap();
        eventually("the build began", || sandbox.path("builds.began").exists().then_some(()));
        kill(pid(&run), signal).unwrap();
        run.wait().unwrap();
        sandbox.assert_nothing_is_left();
        review(&sandbox, "build.diff");
        assert_eq!((numbers(&sandbox), builds(&sandbox)), (vec![1000.0, 1000.0], 3));
    }
}

#[test]
#[ignore = "needs git and timeout"]
fn a_build_that_makes_its_own_process_group_ends_with_the_review() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let sandbox = repository();
        let build = r#"exec timeout 200 sh -c "touch $BUILDS; sleep 200""#;
        let line = format!(
            "{VARIABLES} exec waitbench review repo main series --build '{build}' --command n=true"
        );
        let mut run = sandbox.command(&line).spawn().unwrap();
        eventually("the build began", || sandbox.path("builds").exists().then_some(()));
        kill(pid(&run), signal).unwrap();
        sandbox.assert_nothing_is_left();
        assert!(!run.wait().unwrap().success());
    }
}
