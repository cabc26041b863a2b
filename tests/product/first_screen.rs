//! What a reader sees first, and what a poster gives away.

use crate::sandbox::{Sandbox, assert_says};
use crate::synthetic::{Synthetic, slow_down};

const REAL: &str = "$FIXTURES/format-1.jsonl";

#[test]
fn the_first_screen_has_every_primitive_and_what_voids_its_figures() {
    let sandbox = Sandbox::new();
    sandbox.measure("setup uncontended pingpong wakeup --rounds 1 --trial-time 1ms");
    let screen = &*sandbox.ok("waitbench report run.jsonl");
    assert!(screen.lines().count() <= 50 && !screen.contains("== setup"), "{screen}");
    let html = sandbox.ok("waitbench report run.jsonl --format html");
    let picture = sandbox.ok("waitbench report run.jsonl --format svg");
    for text in [screen, html.split_once("<nav>").unwrap().0, &picture] {
        for phrase in ["Too few rounds", "sysv-sem", "condvar", "uncontended", "round trip"] {
            assert_says(text, phrase);
        }
    }
    let height = roxmltree::Document::parse(&picture)
        .unwrap()
        .root_element()
        .attribute("height")
        .unwrap()
        .parse::<u32>();
    assert!(height.unwrap() < 720 && !picture.contains("95% intervals"));
    assert_says(&sandbox.ok("waitbench report run.jsonl --format svg --plot setup"), "sysv-sem");
}

#[test]
fn a_column_never_mixes_placements() {
    let sandbox = Sandbox::new();
    let gone = "pingpong/poll/workers=threads/placement=same-cpu";
    sandbox.ok(&format!("grep -v '^{{\"trial\":{{\"case\":\"{gone}' {REAL} > run"));
    let text = sandbox.ok("waitbench report run");
    let row = text.lines().find(|line| line.starts_with("  poll")).unwrap();
    assert_says(row, "us - -");
}

#[test]
fn the_result_gives_the_size_and_for_many_rows_their_mean() {
    let sandbox = Sandbox::new();
    Synthetic { cases: 8, variants: &[("old", 1.0), ("new", 0.8)], ..Synthetic::USUAL }
        .write(&sandbox.path("run"));
    let text = sandbox.ok("waitbench compare --by variant run");
    assert_says(&text, "BETTER. Its time fell by 20% in 8 cases");
    assert_says(&text, "Geometric mean of 8 cases: time -20.0% (");
    assert_says(
        &sandbox.ok("waitbench compare --by variant run --metric ops_per_s"),
        "rate rose by 25%",
    );
}

/// The mail about three cases, in which the base and the new side take so many times the usual.
fn mail_of_three_cases(factors: [[f64; 2]; 3], last_line: &str) -> String {
    let sandbox = Sandbox::new();
    let variants = &[("old", 1.0), ("new", 1.0)];
    let alike = Synthetic { cases: 3, variants, noise: 0.0, ..Synthetic::USUAL };
    alike.write_with(&sandbox.path("run"), |trial| {
        let pairs = trial["case"].as_str().unwrap().rsplit('=').next().unwrap();
        let factor =
            factors[pairs.parse::<usize>().unwrap() - 1][usize::from(trial["variant"] == "new")];
        trial["metrics"]["ns_per_op"] = (5000.0 * factor).into();
    });
    sandbox.write("run", sandbox.read("run") + last_line);
    sandbox.ok("waitbench compare --by variant run")
}

#[test]
fn a_size_in_the_opening_holds_for_every_case_that_it_names() {
    let mail = mail_of_three_cases([[0.0, 1.0], [0.0, 4.0], [1.0, 1.5]], "");
    assert_says(&mail, "time rose from next to nothing to between 5.000 us and 20.00 us in");
    assert_says(&mail, "time rose by 50% in pairs=3");
    let mail = mail_of_three_cases([[0.0, 1.0], [0.0, 1.0], [1.0, 1.0]], "");
    assert_says(&mail, "time rose from next to nothing to 5.000 us in");
    let warned = r#"{"failed":{"variant":"old","kind":"kernel-warning","reason":"a WARN","before_trial":true,
        "case":"pingpong/poll/workers=threads/placement=same-cpu/channel=pipe/pairs=1"}}"#;
    let mail = mail_of_three_cases(
        [[1.0, 0.5], [1.0, 1.25], [1.0, 1.0]],
        &(warned.replace('\n', "") + "\n"),
    );
    assert_says(
        &mail,
        "It seems that time fell by 50% in pairs=1, and time rose by 25% in pairs=2",
    );
}

/// The mail about a side whose headline, and whose CPU time, are so many times the base's.
fn mail_of_a_costly_side(headline: &str, slower: f64, costlier: f64) -> String {
    let sandbox = Sandbox::new();
    let alike = Synthetic { variants: &[("old", 1.0), ("new", 1.0)], ..Synthetic::USUAL };
    alike.write_with(&sandbox.path("run"), |trial| {
        let time = trial["metrics"]["ns_per_op"].as_f64().unwrap();
        let is_new = trial["variant"] == "new";
        if is_new {
            slow_down(trial, slower);
        }
        let metrics = &mut trial["metrics"];
        metrics["request_p99_ns"] = metrics["ns_per_op"].clone();
        metrics["cpu_ns_per_op"] = (if is_new { time * costlier } else { time }).into();
    });
    let chosen = format!(r#""headline":"{headline}""#);
    sandbox.write("run", sandbox.read("run").replace(r#""headline":"ns_per_op""#, &chosen));
    sandbox.ok("waitbench compare --by variant run")
}

#[test]
fn cpu_time_is_named_unless_it_follows_from_a_longer_op() {
    for (headline, slower, costlier, is_named) in [
        ("ns_per_op", 1.2, 1.2, false),
        ("ns_per_op", 12.0, 12.0, false),
        ("ns_per_op", 1.2, 1.5, true),
        ("ns_per_op", 12.0, 50.0, true),
        ("request_p99_ns", 12.0, 50.0, true),
        ("request_p99_ns", 100.0, 50.0, true),
    ] {
        let mail = mail_of_a_costly_side(headline, slower, costlier);
        let has_row = mail.lines().any(|line| line.starts_with("  CPU time"));
        assert_eq!(has_row, is_named, "{mail}");
        if is_named {
            assert_says(&mail, "CPU time rose");
            assert_says(&mail, "CPUs busy, against");
        }
    }
}

#[test]
fn a_review_that_is_cut_still_names_its_patch() {
    let sandbox = Sandbox::new();
    let run = sandbox.ok("gzip -dc $FIXTURES/pgbench-failing.jsonl.gz");
    let (header, rest) = run.split_once('\n').unwrap();
    let mut header: serde_json::Value = serde_json::from_str(header).unwrap();
    header["variants"][1]["build"]["source_patch"] = serde_json::json!(["\"Fail sooner\""]);
    sandbox.write("run", format!("{header}\n{rest}"));
    assert_says(&sandbox.ok("waitbench compare run"), "has \"Fail sooner\"");
}

#[test]
fn a_run_with_variants_prints_the_comparison_alone() {
    let text = Sandbox::new().ok("waitbench run uncontended --primitive poll --rounds 1 --variant a=waitbench --variant b=waitbench");
    assert!(text.starts_with("b against a: ") && !text.contains("Medians"));
}

#[test]
#[ignore = "needs util-linux's script"]
fn at_a_terminal_a_run_ends_with_one_screen_and_the_command_for_the_rest() {
    let text = Sandbox::new().ok("script -qec 'waitbench run setup pingpong --rounds 1 --trial-time 1ms -o run.jsonl' /dev/null");
    assert!(text.lines().count() <= 53 && !text.contains("== setup"), "{text}");
    assert_says(&text, "For the rest: waitbench report run.jsonl");
}

#[test]
fn the_command_to_reproduce_runs_and_gives_itself_again() {
    let sandbox = Sandbox::new();
    sandbox.write("wrapper", "#!/bin/sh\nexec \"$@\"\n");
    let command_of = |text: &str| text.split_once("it:\n").unwrap().1.to_owned();
    sandbox.measure_under(
        "chmod +x wrapper;",
        "uncontended --primitive poll --rounds 1 --variant \"a=env X=1 $PWD/wrapper waitbench\"",
    );
    let command = command_of(&sandbox.ok("waitbench report run.jsonl"));
    assert!(!command.contains("..."), "{command}");
    assert_eq!(command_of(&sandbox.ok(&command)), command);
}

#[test]
fn a_users_name_is_hidden_unless_they_ask_for_it() {
    let sandbox = Sandbox::new();
    for (flag, is_kept) in [("", false), ("--hide-nothing", true)] {
        sandbox.measure_under("USER=zelda", &format!("uncontended --primitive poll --rounds 1 --variant 'a=env A=/srv/zelda/x waitbench' {flag}"));
        assert_eq!(sandbox.read("run.jsonl").contains("zelda"), is_kept);
    }
    sandbox.ok("mkdir zelda x");
    Synthetic::USUAL.write(&sandbox.path("zelda/run.jsonl"));
    Synthetic { seed: 2, kernel: "6.1 zelda@hyrule", ..Synthetic::USUAL }
        .write(&sandbox.path("x/run.jsonl"));
    let text = sandbox.ok("cd zelda; USER=zelda waitbench compare . ../x");
    assert!(text.contains("x against base") && !text.contains("zelda"), "{text}");
}

#[test]
fn the_first_screen_has_the_wake_across_cores_and_the_shared_cacheline() {
    let sandbox = Sandbox::new();
    let text = sandbox.ok("waitbench report $SOURCE/results/reference/*.jsonl.gz");
    let screen = &text;
    assert!(screen.lines().count() <= 50, "{screen}");
    for phrase in [
        "cross-core",
        "In a shared cacheline, an op of posix-sem or futex takes",
        "when workers sleep",
    ] {
        assert_says(screen, phrase);
    }
    let html = sandbox.ok("waitbench report $SOURCE/results/reference/*.jsonl.gz --format html");
    assert_eq!(html.matches("are for acquire, hold").count(), 1);
    assert_eq!(html.matches("are for a transaction").count(), 1);
}

#[test]
fn a_directory_of_like_runs_gives_a_csv_row_for_each_with_its_time() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir nightly; for night in 1 2; do waitbench run uncontended --primitive poll --rounds 1 -o - | \
                sed \"1s/\\\"started\\\":\\\"[^\\\"]*/\\\"started\\\":\\\"2026-01-0$night/\" > nightly/$night.jsonl; done");
    let csv = sandbox.ok("waitbench report nightly --format csv");
    assert!(csv.lines().next().unwrap().ends_with(",source,started,kernel,commit"));
    let nights: Vec<&str> = csv
        .lines()
        .filter(|row| row.contains(",ns_per_op,"))
        .map(|row| row.rsplit(',').nth(2).unwrap())
        .collect();
    assert_eq!(nights, ["2026-01-01", "2026-01-02"]);
}
