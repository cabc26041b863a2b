//! Verdicts on synthetic files, whose truth is known.

use crate::sandbox::{Json, Sandbox, assert_says};
use crate::synthetic::Synthetic;

fn lone(seed: u64) -> Synthetic<'static> {
    Synthetic { seed, variants: &[("default", 1.0)], ..Synthetic::default() }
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
        Synthetic { variants: &[("old", 1.0), ("new", factor)], noise, ..Synthetic::default() }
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
    Synthetic::default().write(&sandbox.path("run"));
    assert_eq!(time(&sandbox.json("compare --by variant run --threshold 10"))["verdict"], "same");
}

#[test]
fn one_run_a_side_is_provisional_and_machine_differences_come_first() {
    let sandbox = Sandbox::new();
    write_sides(&sandbox, 1, 1.2, |_| 1);
    assert_eq!(time(&sandbox.json("compare a b"))["provisional"], true);
    let text = sandbox.ok("waitbench compare a b");
    assert_says(&text, "To make it firm");
    assert!(text.find("Linux a x86_64 -> Linux b").unwrap() < text.find("Result").unwrap());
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
fn machines_get_a_column_each_and_are_never_pooled() {
    let sandbox = Sandbox::new();
    for (seed, label, factor) in [(1, "one", 1.1), (2, "two", 0.9), (3, "three", 1.1)] {
        Synthetic {
            seed,
            label: Some(label),
            variants: &[("old", 1.0), ("new", factor)],
            ..Synthetic::default()
        }
        .write(&sandbox.path(&format!("{seed}.jsonl")));
    }
    assert_eq!(sandbox.json("report .").rows("", "ns_per_op").len(), 6);
    assert_says(&sandbox.ok("waitbench compare --by variant ."), "2 worse, 1 better");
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
        (Synthetic { rounds: 1, ..Synthetic::default() }, "Too few rounds"),
        (
            Synthetic { variants: &[("old", 0.0), ("new", 1.0)], ..Synthetic::default() },
            "baseline is zero",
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
        ("\"foreign_ns\":0", "\"foreign_ns\":9000000", "foreign load took 50%"),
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
