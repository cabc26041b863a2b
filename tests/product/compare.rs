//! Verdicts on synthetic files, whose truth is known.

use crate::sandbox::{Json, Sandbox, assert_says};
use crate::synthetic::Synthetic;

fn lone(seed: u64) -> Synthetic<'static> {
    Synthetic { seed, variants: &[("default", 1.0)], ..Synthetic::USUAL }
}

fn time(comparison: &Json) -> &serde_json::Value {
    comparison.rows("", "ns_per_op")[0]
}

/// Directories `a` and `b`, whose runs each have luck of their own.
fn write_sides(sandbox: &Sandbox, runs: u32, slowdown: f64, boot: fn(u32) -> u32) {
    sandbox.ok("rm -rf a b; mkdir a b");
    let mut dice = fastrand::Rng::with_seed(1);
    for run in 0..2 * runs {
        let (side, factor) = if run < runs { ("a", 1.0) } else { ("b", slowdown) };
        let variants = &[("default", factor + 0.04 * dice.f64())];
        Synthetic { variants, kernel: side, boot: boot(run), ..lone(run.into()) }
            .write(&sandbox.path(&format!("{side}/{run}.jsonl")));
    }
}

#[test]
fn the_gate_tells_worse_from_fine_from_unknown() {
    let sandbox = Sandbox::new();
    for (factor, noise, verdict, code) in [
        (1.05, 0.005, "worse", 1),
        (0.95, 0.005, "better", 0),
        (1.0, 0.005, "same", 0),
        (1.0, 0.5, "inconclusive", 125),
    ] {
        Synthetic { variants: &[("old", 1.0), ("new", factor)], noise, ..Synthetic::USUAL }
            .write(&sandbox.path("run"));
        let comparison = sandbox.json("compare --by variant run");
        let row = time(&comparison);
        assert_eq!((&row["verdict"], &row["provisional"]), (&verdict.into(), &false.into()));
        assert_eq!(comparison.rows("", "ops_per_s")[0]["verdict"], verdict);
        assert_eq!(row["more_seconds"].is_u64(), verdict == "inconclusive");
        let [low, high] = ["ci_low_pct", "ci_high_pct"].map(|end| row[end].as_f64().unwrap());
        assert!((low..=high).contains(&(100.0 * (factor - 1.0))), "{row}");
        sandbox.sh("waitbench compare --by variant run --gate").exits(code);
    }
}

#[test]
fn a_change_below_the_threshold_is_the_same() {
    let sandbox = Sandbox::new();
    Synthetic::USUAL.write(&sandbox.path("run"));
    assert_eq!(time(&sandbox.json("compare --by variant run --threshold 10"))["verdict"], "same");
}

#[test]
fn one_run_a_side_is_provisional_and_machine_differences_are_named() {
    let sandbox = Sandbox::new();
    write_sides(&sandbox, 1, 2.0, |_| 1);
    assert_eq!(time(&sandbox.json("compare a b"))["provisional"], true);
    let text = sandbox.ok("waitbench compare a b");
    assert_says(&text, "To make it firm");
    assert_says(&text, "waitbench run pingpong --variant base=OLD");
    assert_says(&text, "kernel: a has Linux a x86_64, b has Linux b x86_64");
}

#[test]
fn the_luck_of_a_run_is_no_verdict_once_runs_are_the_sample() {
    let sandbox = Sandbox::new();
    for (slowdown, verdict) in [(1.0, "inconclusive"), (1.1, "worse")] {
        write_sides(&sandbox, 6, slowdown, |_| 1);
        let comparison = sandbox.json("compare a b");
        let found =
            ["verdict", "sample", "provisional"].map(|key| time(&comparison)[key].to_string());
        assert_eq!(found, [&format!("\"{verdict}\""), "\"runs\"", "false"]);
    }
}

#[test]
fn the_runs_of_one_boot_are_one_sample() {
    let sandbox = Sandbox::new();
    write_sides(&sandbox, 6, 1.1, |run| run / 3);
    let comparison = sandbox.json("compare a b");
    assert_eq!(
        [&time(&comparison)["sample"], &time(&comparison)["verdict"]],
        ["boots", "inconclusive"]
    );
    assert_says(&comparison.caveats(), "Too few boots");
    write_sides(&sandbox, 6, 1.1, |run| run / 6);
    assert_says(&sandbox.json("compare a b").caveats(), "a side has one boot");
}

#[test]
fn files_that_share_a_label_are_one_side() {
    let sandbox = Sandbox::new();
    for run in 0..10 {
        let (label, variants) =
            if run % 2 == 0 { ("old", &[("default", 1.0)]) } else { ("new", &[("default", 1.1)]) };
        Synthetic { label: Some(label), variants, ..lone(run) }
            .write(&sandbox.path(&format!("{run}.jsonl")));
    }
    let comparison = sandbox.json("compare *.jsonl");
    assert_eq!(
        ["base_name", "sample", "verdict"].map(|key| &time(&comparison)[key]),
        ["old", "runs", "worse"]
    );
}

#[test]
fn machines_get_a_verdict_each_and_are_never_pooled() {
    let sandbox = Sandbox::new();
    for (seed, label, factor) in [(1, "one", 1.1), (2, "two", 0.9), (3, "three", 1.1)] {
        Synthetic {
            seed,
            label: Some(label),
            variants: &[("old", 1.0), ("new", factor)],
            ..Synthetic::USUAL
        }
        .write(&sandbox.path(&format!("{seed}.jsonl")));
    }
    assert_eq!(sandbox.json("report .").rows("", "ns_per_op").len(), 6);
    let text = sandbox.ok("waitbench compare --by variant .");
    for phrase in ["on one: WORSE", "on two: BETTER", "on three: WORSE"] {
        assert_says(&text, phrase);
    }
}

#[test]
fn unmatched_cases_are_listed() {
    let sandbox = Sandbox::new();
    lone(1).write(&sandbox.path("a"));
    Synthetic { cases: 2, ..lone(2) }.write(&sandbox.path("b"));
    assert_says(&sandbox.json("compare a b").caveats(), "pairs=2\",\"reason\":\"only new has it");
}

#[test]
fn thin_data_is_explained() {
    let sandbox = Sandbox::new();
    for (run, explanation) in [
        (Synthetic { rounds: 1, ..Synthetic::USUAL }, "Too few rounds"),
        (
            Synthetic { variants: &[("old", 0.0), ("new", 1.0)], ..Synthetic::USUAL },
            "rose from next to nothing",
        ),
    ] {
        run.write(&sandbox.path("run"));
        let text = sandbox.ok("waitbench compare --by variant run");
        assert_says(&text, explanation);
        assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
        for format in ["json", "csv", "html"] {
            assert!(
                !sandbox
                    .ok(&format!("waitbench compare --by variant run --format {format}"))
                    .contains("NaN")
            );
        }
    }
}

#[test]
fn what_cannot_be_compared_says_why() {
    let sandbox = Sandbox::new();
    lone(1).write(&sandbox.path("a"));
    Synthetic { rounds: 0, ..lone(2) }.write(&sandbox.path("bare"));
    for (arguments, reason) in [
        ("a", "only one run"),
        ("a bare", "no finished trial"),
        ("a $FIXTURES/synthetic-macos.jsonl", "no case in common"),
        ("--by colour $FIXTURES/format-1.jsonl", "--by with one of primitive"),
        ("a a --threshold -1", "not negative"),
    ] {
        sandbox.sh(&format!("waitbench compare {arguments} --gate")).exits(2).complains(reason);
    }
}

#[test]
fn noise_is_made_visible() {
    let sandbox = Sandbox::new();
    lone(1).write(&sandbox.path("quiet"));
    assert_eq!(sandbox.json("report quiet").caveats(), "[] []");
    for (quiet, noisy, warning) in [
        ("\"foreign_ns\":0", "\"foreign_ns\":9000000", "other programs took 50%"),
        ("\"steal_ns\":0", "\"steal_ns\":9000000", "stole 50%"),
        ("\"slept_fraction\":0.55", "\"slept_fraction\":0.01", "rarely slept"),
        (
            "\"voluntary_switches_per_op\":1.1",
            "\"voluntary_switches_per_op\":0.001",
            "rarely slept",
        ),
        ("\"arch\"", "\"cpu_quota\":0.5,\"arch\"", "CPU quota"),
    ] {
        sandbox.write("noisy", sandbox.read("quiet").replace(quiet, noisy));
        assert_says(&sandbox.json("report noisy").caveats(), warning);
    }
}

#[test]
fn sides_that_did_not_run_in_turn_are_provisional() {
    let sandbox = Sandbox::new();
    for (step, offset, is_provisional) in [(2, 1, false), (1, 6, true)] {
        sandbox.ok("rm -rf a b; mkdir a b");
        for run in 0..6 {
            Synthetic { year: 2000 + step * run, ..lone(run.into()) }
                .write(&sandbox.path(&format!("a/{run}.jsonl")));
            Synthetic { year: 2000 + step * run + offset, ..lone(u64::from(run) + 6) }
                .write(&sandbox.path(&format!("b/{run}.jsonl")));
        }
        assert_eq!(time(&sandbox.json("compare a b"))["provisional"], is_provisional);
    }
    sandbox
        .sh("cp a/1.jsonl b/copy.jsonl; waitbench compare a b --gate")
        .exits(2)
        .complains("same run is on both sides");
}

#[test]
fn the_luck_of_one_run_is_no_verdict_and_twice_the_time_is() {
    let sandbox = Sandbox::new();
    lone(1).write(&sandbox.path("a"));
    for (factor, verdict) in
        [(1.0, "inconclusive"), (1.4, "inconclusive"), (2.0, "worse"), (0.5, "better")]
    {
        Synthetic { variants: &[("default", factor)], ..lone(2) }.write(&sandbox.path("b"));
        let comparison = sandbox.json("compare a b --metric ns_per_op,ops_per_s");
        assert_eq!(
            [&time(&comparison)["verdict"], &comparison.rows("", "ops_per_s")[0]["verdict"]],
            [verdict; 2]
        );
    }
}

#[test]
fn trials_of_another_length_give_no_small_verdict() {
    let sandbox = Sandbox::new();
    write_sides(&sandbox, 6, 1.08, |_| 1);
    assert_eq!(time(&sandbox.json("compare a b"))["verdict"], "worse");
    sandbox.ok(
        r#"for file in b/*; do sed 's/"trial_time_ns":1/&000/' $file > new; mv new $file; done"#,
    );
    let comparison = sandbox.json("compare a b");
    assert_eq!(
        [&time(&comparison)["verdict"], &time(&comparison)["provisional"]]
            .map(|field| field.to_string()),
        ["\"inconclusive\"", "true"]
    );
    assert_says(&comparison.caveats(), "the same --trial-time");
}

#[test]
fn the_gate_judges_just_what_the_report_shows() {
    let sandbox = Sandbox::new();
    let gate = |file| {
        format!(
            "waitbench compare --by variant --gate --threshold 10 $FIXTURES/synthetic-{file}.jsonl"
        )
    };
    assert_says(&sandbox.sh(&gate("new-side-skips")).exits(125).stdout, "new side has no result");
    assert_says(&sandbox.sh(&gate("hidden-row")).exits(0).stdout, "SAME, within 10%");
}

#[test]
fn a_case_whose_trials_were_all_spoiled_is_named() {
    let sandbox = Sandbox::new();
    sandbox.ok("sed 's/skipped/spoiled/' $FIXTURES/synthetic-new-side-skips.jsonl > run.jsonl");
    let skipped = &sandbox.json("report run.jsonl").0["skipped"][0];
    assert_says(&skipped["case"].to_string(), "pingpong/epoll/");
    assert_says(&skipped["reason"].to_string(), "in new, no trial gave a sample");
    let gate = sandbox.sh("waitbench compare --by variant --gate --threshold 10 run.jsonl");
    assert_says(&gate.exits(125).stdout, "The new side has no result in");
}

#[test]
fn counting_trials_do_not_dilute_the_foreign_load() {
    assert_says(
        &Sandbox::new().json("report $FIXTURES/synthetic-load-with-counters.jsonl").caveats(),
        "other programs took 25%",
    );
}

#[test]
fn an_open_row_says_what_is_known_and_what_would_settle_it() {
    let sandbox = Sandbox::new();
    Synthetic { variants: &[("old", 1.0), ("new", 1.0)], noise: 0.1, ..Synthetic::USUAL }
        .write(&sandbox.path("run"));
    let text = sandbox.ok("waitbench compare --by variant run");
    for phrase in ["in time would have shown", "more should settle the unclear row"] {
        assert_says(&text, phrase);
    }
}

#[test]
fn a_run_that_did_not_reach_its_end_gets_only_advice_that_holds() {
    let sandbox = Sandbox::new();
    let alike = Synthetic { variants: &[("old", 1.0), ("new", 1.0)], ..Synthetic::USUAL };
    Synthetic { cases: 2, rounds: 1, long_rounds: 0, ..alike }.write(&sandbox.path("run"));
    let whole = sandbox.read("run");
    let trials = whole.split_once(r#"{"end""#).unwrap().0;
    sandbox.write("interrupted", trials);
    let text = sandbox.ok("waitbench compare interrupted");
    assert_says(&text, "About 4 more rounds a side should settle");
    assert_says(&text, "Make at least 5");

    let case = "pingpong/poll/workers=threads/placement=same-cpu/channel=pipe/pairs=2";
    let crash = format!(
        r#"{{"failed":{{"case":"{case}","variant":"new","kind":"crash","reason":"it died"}}}}"#
    );
    sandbox.write("crashed", format!("{trials}{crash}\n"));
    for command in ["compare", "report"] {
        let text = sandbox.ok(&format!("waitbench {command} crashed"));
        assert_says(&text, "since the run ended");
        assert!(!text.contains("settle") && !text.contains("Make at least"), "{text}");
    }
}

#[test]
fn a_run_that_stopped_when_settled_gets_wider_intervals_and_its_own_threshold() {
    let sandbox = Sandbox::new();
    Synthetic::USUAL.write(&sandbox.path("fixed"));
    sandbox.write(
        "stopped",
        sandbox.read("fixed").replacen('{', r#"{"until_settled":true,"threshold":10,"#, 1),
    );
    let [fixed, stopped] = ["fixed", "stopped"]
        .map(|name| time(&sandbox.json(&format!("compare --by variant {name}"))).clone());
    assert!(stopped["ci_low_pct"].as_f64() < fixed["ci_low_pct"].as_f64());
    assert_eq!([&fixed["verdict"], &stopped["verdict"]], ["worse", "same"]);
}

#[test]
fn benchstat_gets_each_side_under_a_name_of_its_own() {
    let sandbox = Sandbox::new();
    for (name, seed) in [("a", 1), ("b", 2)] {
        lone(seed).write(&sandbox.path(name));
    }
    let text = sandbox.ok("waitbench compare a b --format gobench");
    assert_eq!(
        ["/variant=base ", "/variant=new "].map(|name| text.matches(name).count()),
        [30, 30]
    );
}

#[test]
fn settings_keep_runs_apart_unless_they_are_unknown() {
    let sandbox = Sandbox::new();
    for (seed, name, settings) in [
        (1, "old", ""),
        (2, "plain", r#""policy":"SCHED_OTHER""#),
        (3, "batch", r#""policy":"SCHED_BATCH","kernel_debugging":"KASAN""#),
    ] {
        lone(seed).write(&sandbox.path(name));
        sandbox.write(
            name,
            sandbox.read(name).replace("\"os\"", &format!("\"settings\":{{{settings}}},\"os\"")),
        );
    }
    let rounds = |files| {
        sandbox
            .json(&format!("report {files}"))
            .rows("", "ns_per_op")
            .iter()
            .map(|row| row["rounds"].to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(rounds("old plain batch"), ["60", "30"]);
    assert!(!sandbox.ok("waitbench compare old plain").contains("differ in"));
    let text = sandbox.ok("waitbench compare plain batch");
    assert_says(&text, "policy: base has SCHED_OTHER, new has SCHED_BATCH");
    assert_says(&text, "A debug kernel was measured (KASAN)");
}
