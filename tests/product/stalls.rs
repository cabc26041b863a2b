//! What medians of short trials miss, and what moves all trials of a run at once.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_says};
use crate::scenarios::on;
use crate::synthetic::{Synthetic, round_of, slow_down};

const ALIKE: Synthetic<'static> =
    Synthetic { variants: &[("old", 1.0), ("new", 1.0)], rounds: 200, ..Synthetic::USUAL };

/// The row's verdict, the gate's exit code, and the mail.
fn judge(run: Synthetic<'_>, change: impl FnMut(&mut Value)) -> (String, i32, String) {
    let sandbox = Sandbox::new();
    run.write_with(&sandbox.path("run"), change);
    let verdict =
        sandbox.json("compare --by variant run").time()["verdict"].as_str().unwrap().into();
    let gate = sandbox.sh("waitbench compare --by variant run --gate");
    (verdict, gate.code.unwrap(), gate.stdout)
}

/// Every so many short trials of this variant lose 30 ms, and its long ones as much of their time.
fn stall(variant: &str, every: u64) -> impl FnMut(&mut Value) {
    move |trial| {
        if trial["variant"] == variant && trial["long"] == true {
            slow_down(trial, 1.0 + 2.0 / every as f64);
        } else if trial["variant"] == variant && round_of(trial) % every == 1 {
            slow_down(trial, 3.0);
        }
    }
}

#[test]
fn stalls_on_one_side_decide_the_row_and_are_counted() {
    let (verdict, gate, mail) = judge(ALIKE, stall("new", 10));
    assert_eq!((&*verdict, gate), ("worse", 1));
    assert_says(&mail, "time rose by 20%");
    assert_says(&mail, "new had 20 stalls of up to 30 ms, 600 ms in all");
    assert_says(&mail, "old had no stall");
    assert_eq!(judge(ALIKE, stall("old", 10)).0, "better");
}

#[test]
fn the_short_windows_of_an_older_file_decide_nothing() {
    let (verdict, ..) = judge(ALIKE, |trial| {
        trial["glimpse"] = (8..200).contains(&round_of(trial)).into();
        if trial["variant"] == "new" && trial["glimpse"] == true {
            slow_down(trial, 2.0);
        }
    });
    assert_eq!(verdict, "same");
}

#[test]
fn stalls_outweigh_a_small_gain_in_the_median() {
    let run = Synthetic { variants: &[("old", 1.0), ("new", 0.97)], ..ALIKE };
    assert_eq!(judge(run, stall("new", 10)).0, "worse");
}

#[test]
fn stalls_too_few_for_proof_keep_the_row_open() {
    let (verdict, gate, mail) = judge(ALIKE, |trial| {
        slow_down(
            trial,
            if trial["variant"] == "new" && round_of(trial) % 70 == 1 { 20.0 } else { 1.0 },
        )
    });
    assert_eq!((&*verdict, gate), ("inconclusive", 125));
    assert_says(&mail, "no verdict, since it is not steady");
    assert_says(&mail, "new had 3 stalls");
}

#[test]
fn stalls_that_hit_both_sides_alike_raise_no_alarm() {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut verdicts = Vec::new();
    for seed in 0..40 {
        let steal = |trial: &mut Value| {
            let is_hit = trial["long"].is_null() && dice.f64() < 0.02;
            slow_down(trial, if is_hit { 3.0 } else { 1.0 })
        };
        verdicts.push(judge(Synthetic { seed, ..ALIKE }, steal).0);
    }
    let count = |verdict| verdicts.iter().filter(|own| *own == verdict).count();
    assert_eq!(count("better") + count("worse"), 0);
    assert!(count("same") >= 35, "{verdicts:?}");
}

#[test]
fn a_stall_in_the_warm_up_counts_even_if_every_trial_has_one() {
    for (every, size) in [(10, "rose by 20%"), (1, "rose 3.0-fold")] {
        let (verdict, _, mail) = judge(ALIKE, |trial| {
            let has_stalled = trial["variant"] == "new" && round_of(trial).is_multiple_of(every);
            trial["untimed_ns"] = if has_stalled { 30_500_000 } else { 500_000 }.into();
        });
        assert_eq!(verdict, "worse");
        assert_says(&mail, size);
    }
}

/// In the long trials, the new side takes this many times as long.
fn when_old(factor: f64) -> impl FnMut(&mut Value) {
    move |trial| {
        if trial["long"] == true && trial["variant"] == "new" {
            slow_down(trial, factor);
        }
    }
}

#[test]
fn long_trials_decide_where_they_disagree_with_short_ones() {
    let watched = Synthetic { long_rounds: 12, ..ALIKE };
    let (verdict, gate, mail) = judge(watched, when_old(1.1));
    assert_eq!((&*verdict, gate), ("worse", 1));
    assert_says(&mail, "in 12 long trials of 750 ms. The long trials decide.");
    assert_says(&mail, "watched for 12 s, at most 750 ms at a stretch.");
}

#[test]
fn good_news_waits_until_the_two_longest_lengths_agree() {
    let watched = Synthetic { long_rounds: 12, ..ALIKE };
    // Each is the new side's time in short trials, in long ones, and in the last six of those, which are longer still.
    for (factors, verdict, gate) in [
        ([1.1, 1.0, 0.0], "inconclusive", 125),
        ([1.1, 1.0, 1.0], "same", 0),
        ([0.45, 0.8, 0.0], "inconclusive", 125),
        ([0.45, 0.8, 0.8], "better", 0),
        ([0.45, 0.8, 1.3], "worse", 1),
    ] {
        let found = judge(watched, |trial| {
            let mut length = usize::from(trial["long"] == true);
            if round_of(trial) >= 206 && factors[2] > 0.0 {
                trial["rung"] = 1.into();
                length = 2;
            }
            slow_down(trial, if trial["variant"] == "new" { factors[length] } else { 1.0 });
        });
        assert_eq!((&*found.0, found.1), (verdict, gate), "{factors:?}: {}", found.2);
    }
}

#[test]
fn one_long_trial_that_disagrees_keeps_the_row_open() {
    let once = Synthetic { long_rounds: 1, ..ALIKE };
    assert_eq!(judge(once, when_old(1.1)).1, 125);
    let (verdict, _, mail) = judge(once, when_old(1.0));
    assert!(verdict == "same" && !mail.contains("long trial of"), "{mail}");
}

#[test]
fn only_bad_news_comes_before_two_seconds_and_a_long_trial() {
    for (rounds, long_rounds, is_watched) in [(30, 2, false), (200, 0, false), (30, 3, true)] {
        for (factor, watched) in [(0.5, ("better", 0)), (1.0, ("same", 0)), (1.1, ("worse", 1))] {
            let variants = &[("old", 1.0), ("new", factor)];
            let (verdict, gate, mail) =
                judge(Synthetic { rounds, long_rounds, variants, ..ALIKE }, |_| ());
            if is_watched || factor > 1.0 {
                assert_eq!((&*verdict, gate), watched);
            } else {
                assert_eq!((&*verdict, gate), ("inconclusive", 125));
                assert_says(&mail, "not watched");
            }
        }
    }
}

#[test]
fn stalls_are_seen_between_separate_runs_too() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir a b");
    for seed in 0..16 {
        let side = ["a", "b"][seed as usize % 2];
        let run = Synthetic { seed, variants: &[("default", 1.0)], ..ALIKE };
        run.write_with(
            &sandbox.path(&format!("{side}/{seed}.jsonl")),
            stall(if side == "b" { "default" } else { "" }, 10),
        );
    }
    assert_eq!(sandbox.json("compare a b").time()["verdict"], "worse");
    Synthetic { seed: 16, variants: &[("default", 1.0)], ..ALIKE }
        .write_with(&sandbox.path("often"), |trial| {
            slow_down(trial, if round_of(trial) % 10 == 1 { 20.0 } else { 1.0 })
        });
    assert_eq!(sandbox.json("compare a/0.jsonl often").time()["verdict"], "worse");
}

#[test]
fn the_geometric_mean_allows_for_luck_that_the_rows_of_a_round_share() {
    let sandbox = Sandbox::new();
    let mut dice = fastrand::Rng::with_seed(1);
    let mut false_alarms = 0;
    for seed in 0..40 {
        let luck: Vec<f64> = (0..32).map(|_| 1.0 + 0.1 * dice.f64()).collect();
        Synthetic { seed, cases: 18, rounds: 16, long_rounds: 0, ..ALIKE }.write_with(
            &sandbox.path("run"),
            |trial| {
                slow_down(
                    trial,
                    luck[2 * round_of(trial) as usize + usize::from(trial["variant"] == "new")],
                );
            },
        );
        let mail = sandbox.ok("waitbench compare --by variant run");
        let interval =
            mail.split_once("Geometric mean").unwrap().1.split(['(', ')']).nth(1).unwrap();
        false_alarms += usize::from(!(interval.starts_with('-') && interval.contains("..+")));
    }
    assert!(false_alarms <= 1, "{false_alarms}");
}

#[test]
fn a_disturbance_between_two_runs_is_no_verdict() {
    let sides = "$FIXTURES/disturbed-before.jsonl.gz $FIXTURES/disturbed-after.jsonl.gz";
    Sandbox::new().sh(&format!("waitbench compare --gate {sides}")).exits(125);
}

#[test]
fn the_kernels_or_commits_of_one_directory_are_never_pooled() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir base kernels commits");
    for seed in 0..8 {
        let run = |offset: u64, kernel, factor, name: &str| {
            Synthetic {
                seed: seed + offset,
                kernel,
                variants: &[("default", factor)],
                ..Synthetic::USUAL
            }
            .write(&sandbox.path(name));
        };
        run(0, "6.1", 1.0, &format!("base/{seed}.jsonl"));
        run(10, "6.2", 1.0, &format!("kernels/a{seed}.jsonl"));
        run(20, "6.3", 1.5, &format!("kernels/b{seed}.jsonl"));
        for (offset, commit, factor) in [(30, "aaa", 1.0), (40, "bbb", 1.5)] {
            let name = format!("commits/{commit}{seed}.jsonl");
            run(offset, "6.1", factor, &name);
            let build = format!(r#""build":{{"commit":"{commit}"}}"#);
            sandbox.write(&name, sandbox.read(&name).replace(r#""build":{}"#, &build));
        }
    }
    for (sides, verdicts) in [
        ("base kernels", ["same", "worse"]),
        ("base commits", ["same", "worse"]),
        ("kernels base", ["same", "better"]),
    ] {
        let comparison = sandbox.json(&format!("compare {sides}"));
        let rows = comparison.rows("", "ns_per_op");
        assert_eq!(rows.iter().map(|row| &row["verdict"]).collect::<Vec<_>>(), verdicts, "{sides}");
        assert_says(&comparison.caveats(), "so they are not pooled");
    }
}

#[test]
fn a_headline_that_is_unknown_is_not_replaced_by_the_time() {
    let sandbox = Sandbox::new();
    ALIKE.write_with(&sandbox.path("run"), |trial| trial["metrics"]["joules"] = 7.into());
    sandbox.write(
        "run",
        sandbox.read("run").replace(r#""headline":"ns_per_op""#, r#""headline":"joules""#),
    );
    let mail = sandbox.sh("waitbench compare --by variant run --gate").exits(125).stdout;
    assert_says(&mail, "does not know the headline joules");
    sandbox.json("report run").assert_within("", "joules", 7.0..=7.0);
}

#[test]
fn a_row_that_would_take_days_is_not_advised_a_threshold() {
    let (_, _, mail) = judge(Synthetic { noise: 3.0, rounds: 30, ..ALIKE }, |_| ());
    assert_says(&mail, "pinned and on a quieter machine");
    assert!(!mail.contains("should settle") && !mail.contains("--threshold"), "{mail}");
}

/// `sem_post` sleeps for 30 ms, in the first call of a process or in its 2,000th.
#[test]
fn a_real_stall_is_recorded_in_the_warm_up_and_in_the_timed_part() {
    on(&["linux"], |sandbox| {
        let case = "pingpong --primitive posix-sem --set workers=threads --set placement=same-cpu --rounds 1";
        sandbox.measure_under(&sandbox.preload("stall.c", "-DCALL=1"), case);
        assert!(sandbox.lines("trial")[0]["untimed_ns"].as_u64() >= Some(30_000_000));
        sandbox.measure_under(
            &sandbox.preload("stall.c", "-DCALL=20000"),
            &format!("{case} --trial-time 1s"),
        );
        let trial = &sandbox.lines("trial")[0];
        let is_in_warm_up = trial["warm_up_ops"].as_u64() >= Some(9999);
        assert!(
            is_in_warm_up || trial["pauses"]["longest_ns"].as_u64() >= Some(30_000_000),
            "{trial}"
        );
    });
}

#[test]
fn a_comparison_makes_long_trials_and_a_trial_may_take_ten_minutes() {
    let sandbox = Sandbox::new();
    sandbox.measure("uncontended --primitive poll --variant a=waitbench --variant b=waitbench --until-settled --threshold 100000 --rounds 10000");
    let long = sandbox.lines("trial").into_iter().filter(|trial| trial["long"] == true);
    assert!(long.count() >= 4 || !crate::skip::needs_real_cpu());
    sandbox.sh("waitbench run --trial-time 10m --time 1s").exits(2).complains("does not fit");
    sandbox.sh("waitbench run --trial-time 11m").exits(2).complains("from 1ms to 10m");
}
