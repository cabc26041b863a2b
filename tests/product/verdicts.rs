//! Whole result files whose truth is known, and what the verdicts and the gate make of them.

use serde_json::Value;

use crate::sandbox::{Json, Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;
use crate::synthetic::{Synthetic, round_of, slow_down};

/// The rows of a fixture that is compared by variant, once its gate has given this code.
fn judged(fixture: &str, code: i32) -> Json {
    let line =
        format!("waitbench compare --by variant --gate --format json $FIXTURES/{fixture}.jsonl.gz");
    Json(serde_json::from_str(&Sandbox::new().sh(&line).exits(code).stdout).unwrap())
}

fn interval(row: &Value) -> Option<[f64; 2]> {
    Some([row["ci_low_pct"].as_f64()?, row["ci_high_pct"].as_f64()?])
}

#[test]
fn a_worse_tail_is_worse_whatever_the_stalls_beside_it() {
    let comparison = judged("synthetic-tail-beside-stalls", 1);
    assert_eq!(comparison.rows("", "request_p99_ns")[0]["verdict"], "worse");
}

#[test]
fn few_pairs_stay_pairs() {
    let [low, high] = interval(judged("synthetic-13-pairs", 1).time()).unwrap();
    assert!(4.9 < low && high < 5.1, "{low} to {high}");
}

#[test]
fn seven_rounds_show_transactions_that_fail() {
    let comparison = judged("pgbench-failing", 1);
    assert!(
        comparison.rows("", "failed_fraction").iter().map(|row| &row["verdict"]).eq(["worse"; 2])
    );
}

#[test]
fn five_pairs_show_a_halved_rate() {
    let comparison = judged("pgbench-halved", 1);
    let rows = comparison.rows("", "ops_per_s");
    assert!(rows.iter().map(|row| &row["verdict"]).eq(["inconclusive", "worse"]));
}

#[test]
fn the_gate_gives_1_if_only_the_new_side_failed_and_never_0() {
    assert_says(&judged("synthetic-hang", 1).caveats(), "when new failed in");
    let sandbox = Sandbox::new();
    for (edit, code) in [
        (r#"/"trial".*"new"/d"#, 1),
        (r#"/"failed"/s/"new"/"old"/"#, 125),
        (r#"/"failed"/{p;s/"new"/"old"/;}"#, 125),
    ] {
        let line = format!("gzip -dc $FIXTURES/synthetic-hang.jsonl.gz | sed '{edit}' > run");
        sandbox.ok(&line);
        sandbox.sh("waitbench compare --by variant --gate run").exits(code);
        for format in ["json", "csv", "html"] {
            sandbox.ok(&format!("waitbench compare --by variant run --format {format}"));
        }
    }
}

#[test]
fn the_gate_passes_no_metric_that_had_too_few_samples() {
    let sandbox = Sandbox::new();
    // The new side has its CPU time in so many rounds.
    for (rounds, code) in [(100, 0), (4, 125), (0, 125)] {
        let alike = Synthetic { variants: &[("old", 1.0), ("new", 1.0)], ..Synthetic::USUAL };
        alike.write_with(&sandbox.path("run"), |trial| {
            if trial["variant"] == "new" && round_of(trial) >= rounds {
                trial["metrics"].as_object_mut().unwrap().remove("cpu_ns_per_op");
            }
        });
        let ended = sandbox.sh("waitbench compare --by variant --gate run").exits(code);
        assert_eq!(ended.stderr.contains("cpu_ns_per_op"), code == 125, "{}", ended.stderr);
    }
}

#[test]
fn a_run_judges_by_itself_and_tells_whose_failure_it_was() {
    let sandbox = Sandbox::new();
    let run = |base: &str, new: &str, rounds: u32| {
        sandbox.sh(&format!(
            r"waitbench run --command 'base={base}' --command 'new={new}' --lower 'n=(\d+)' --gate --rounds {rounds} --trial-time 1ms --threshold 100000"
        ))
    };
    // Either side may come first.
    for _ in 0..6 {
        run("echo 1", "false", 8).exits(1).complains("ended with exit status: 1");
        run("false", "false", 8).exits(3);
    }
    run("false", "echo 1", 8).exits(3);
    run("echo 1", "echo 1", 4).exits(2).complains("a verdict needs 5 rounds");
    sandbox.sh("waitbench run uncontended --gate").exits(2).complains("needs two sides");
    if skip::needs_real_cpu() {
        run("echo 1", "echo 9999", 8).exits(1);
        assert_says(&run("echo 1", "echo 1", 8).exits(0).stdout, "SAME");
    }
}

#[test]
fn a_time_that_cannot_give_a_verdict_is_refused_at_the_start_or_after_one_round() {
    let sandbox = Sandbox::new();
    let sides = "--variant a=waitbench --variant b=waitbench";
    let refused = sandbox.sh(&format!(
        "waitbench run uncontended --primitive poll {sides} --trial-time 1s --time 9s"
    ));
    refused.exits(2).complains("a verdict needs 5 rounds").complains("at the least");
    assert!(!sandbox.path("results").exists());
    let slow =
        sandbox.sh("waitbench run --command 'a=sleep 0.4' --command 'b=sleep 0.4' --time 3s");
    slow.exits(2).complains("can show only what is worse").complains("a verdict needs 5 rounds");
}

#[test]
fn a_side_that_is_quick_at_first_and_then_slow_never_passes() {
    on(&["linux"], |sandbox| {
        let preload = sandbox.preload("ageing.c", "");
        let case = "uncontended --primitive posix-sem --time 6s";
        let sides = format!(
            "--variant \"base={preload} waitbench\" --variant \"new={preload} AGES=1 waitbench\""
        );
        let ended = sandbox.sh(&format!("waitbench run {case} {sides} --gate --until-settled"));
        assert!(matches!(ended.code, Some(1 | 125)), "{ended:?}");
        sandbox.measure_under(&preload, "uncontended --primitive posix-sem --time 2s");
        assert!(
            !skip::needs_real_cpu()
                || sandbox.lines("trial").iter().any(|trial| trial["long"] == true)
        );
    });
}

/// What is really so in a made-up run.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Truth {
    Alike,
    Slower,
    Faster,
    NewStalls,
    OldStalls,
}

/// A made-up run, with skewed noise, drift, two peaks, and stalls that hit either side.
struct Story {
    truth: Truth,
    run: Synthetic<'static>,
    drift: f64,
    second_peak: f64,
    steal: f64,
    stops_early: bool,
}

impl Story {
    fn new(seed: u64) -> Self {
        use Truth::*;
        let mut random = fastrand::Rng::with_seed(seed);
        let stops_early = seed.is_multiple_of(5);
        let rounds = random.choice([5, 6, 8, 13, 30, 60]).unwrap();
        Self {
            truth: random
                .choice([Alike, Alike, Alike, Alike, Slower, Faster, NewStalls, OldStalls])
                .unwrap(),
            run: Synthetic {
                seed,
                cases: if stops_early { 1 } else { random.choice([1, 1, 3, 20]).unwrap() },
                rounds: if stops_early { 60 } else { rounds },
                long_rounds: random.choice([0, 3, 6, 12]).unwrap(),
                variants: &[("old", 1.0), ("new", 1.0)],
                noise: random.choice([0.005, 0.05, 0.3]).unwrap(),
                ..Synthetic::USUAL
            },
            drift: random.choice([0.0, 0.01]).unwrap(),
            second_peak: random.choice([0.0, 0.0, 0.3]).unwrap(),
            steal: random.choice([0.0, 0.02, 0.1]).unwrap(),
            stops_early,
        }
    }

    /// Writes as much of it as this many rounds, and gives the rows and the gate's code.
    fn judge(&self, sandbox: &Sandbox, rounds: u32) -> (Vec<Value>, i32) {
        let mut random = fastrand::Rng::with_seed(!self.run.seed);
        Synthetic { rounds, ..self.run }.write_with(&sandbox.path("run"), |trial| {
            let is_new = trial["variant"] == "new";
            let mut factor = 1.0 + self.drift * round_of(trial) as f64;
            factor *= if random.f64() < self.second_peak { 1.3 } else { 1.0 };
            factor *= if random.f64() < self.steal { 1.0 + 9.0 * random.f64() } else { 1.0 };
            let stall = if trial["long"] == true {
                1.4
            } else if random.f64() < 0.2 {
                3.0
            } else {
                1.0
            };
            factor *= match (self.truth, is_new) {
                (Truth::Slower, true) | (Truth::Faster, false) => 1.2,
                (Truth::NewStalls, true) | (Truth::OldStalls, false) => stall,
                _ => 1.0,
            };
            slow_down(trial, factor);
        });
        if self.stops_early {
            sandbox.write("run", sandbox.read("run").replacen('{', r#"{"until_settled":true,"#, 1));
        }
        let ended = sandbox.sh("waitbench compare --by variant --gate --format json run");
        let mut report: Value = serde_json::from_str(&ended.stdout).unwrap();
        (serde_json::from_value(report["rows"].take()).unwrap(), ended.code.unwrap())
    }

    fn is_false(&self, row: &Value) -> bool {
        let is_time = row["metric"] == "ns_per_op" || row["metric"] == "ops_per_s";
        let truth = if is_time { self.truth } else { Truth::Alike };
        match row["verdict"].as_str().unwrap() {
            "worse" => !matches!(truth, Truth::Slower | Truth::NewStalls),
            "better" => !matches!(truth, Truth::Faster | Truth::OldStalls),
            "same" => truth != Truth::Alike,
            _ => false,
        }
    }
}

/// With the usual threshold of 1%. Only good news may be withheld.
#[track_caller]
fn assert_agrees_with_its_interval(row: &Value) {
    let Some([low, high]) = interval(row) else {
        return assert_eq!(row["verdict"], "inconclusive");
    };
    let change = row["change_pct"].as_f64().unwrap();
    assert!((low..=high).contains(&change), "{row}");
    let has_changed = (low > 0.0 || high < 0.0) && change.abs() >= 1.0;
    let allowed: &[&str] = if has_changed && (change > 0.0) != (row["metric"] == "ops_per_s") {
        &["worse"]
    } else if has_changed {
        &["better", "inconclusive"]
    } else if -1.0 <= low && high <= 1.0 {
        &["same", "inconclusive"]
    } else {
        &["inconclusive"]
    };
    assert!(allowed.iter().any(|verdict| row["verdict"] == *verdict), "{row}");
}

#[test]
fn every_verdict_agrees_with_its_interval_and_at_most_one_report_in_20_is_false() {
    let sandbox = Sandbox::new();
    let mut seen = std::collections::BTreeSet::new();
    // Of the runs in which something has changed and of the others, how many were false, and how many there were.
    let mut counts = [[0, 0]; 2];
    for story in (0..400).map(Story::new) {
        let mut rounds = if story.stops_early { 5 } else { story.run.rounds };
        let (rows, code) = loop {
            let (rows, code) = story.judge(&sandbox, rounds);
            if rounds == story.run.rounds || rows[0]["verdict"] != "inconclusive" {
                break (rows, code);
            }
            rounds = story.run.rounds.min(rounds + rounds.div_ceil(4));
        };
        for row in &rows {
            assert_agrees_with_its_interval(row);
            seen.insert(row["verdict"].to_string());
        }
        let is_worse = |row: &Value| row["verdict"] == "worse" && row["metric"] != "ops_per_s";
        assert_eq!(code == 1, rows.iter().any(is_worse));
        let own = &mut counts[usize::from(story.truth == Truth::Alike)];
        own[0] += usize::from(rows.iter().any(|row| story.is_false(row)));
        own[1] += 1;
    }
    assert_eq!(seen.len(), 4);
    assert!(counts.iter().all(|[wrong, all]| 20 * wrong <= *all), "{counts:?}");
}
