//! What was released keeps working. `tests/fixtures/release-N/` holds what each release said: the
//! first is commit 3dc5860, the second 53857cd, and the third 5fee9bd.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{IS_LINUX, SOURCE, Sandbox, assert_says};

/// What one machine knows and another does not, and what only an open row has.
const MAY_BE_NULL: [&str; 3] = ["/host/", "/machine/", "rows/more_"];

fn of_release(release: u32, name: &str) -> String {
    std::fs::read_to_string(format!("{SOURCE}/tests/fixtures/release-{release}/{name}")).unwrap()
}

fn recorded(name: &str) -> String {
    of_release(1, name)
}

/// Its reader ignores further fields, and needs every one of its own, with the same type.
#[track_caller]
fn assert_has_shape(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Null => {}
        _ if new.is_null() && MAY_BE_NULL.iter().any(|part| path.contains(part)) => {}
        Value::Object(_)
            if ["/metrics", "/absent", "/lacks", "/mitigations", "/settings"]
                .iter()
                .any(|map| path.ends_with(map)) =>
        {
            assert!(new.is_object(), "{path}");
        }
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, old)| assert_has_shape(&new[key], old, &format!("{path}/{key}"))),
        _ => assert!(
            std::mem::discriminant(new) == std::mem::discriminant(old) || path.contains("/load/"),
            "{path}: {new}"
        ),
    }
}

/// Gives the greeting, and then the answer to each request.
fn ask_an_agent(requests: impl Iterator<Item = String>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("dial", "0\n");
    let mut agent =
        sandbox.command("waitbench agent --protocol 1").stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(agent.stdout.take().unwrap()).lines();
    let mut hear = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    let mut answers = vec![hear()];
    for request in requests {
        writeln!(agent.stdin.as_mut().unwrap(), "{request}").unwrap();
        answers.push(hear());
    }
    assert!(agent.wait().unwrap().success());
    answers
}

fn assert_can_serve(release: u32, is_wanted: fn(&str) -> bool) {
    let requests = of_release(release, "requests.jsonl");
    let old = of_release(release, "answers.jsonl");
    let mut old = old.lines();
    let mut expected = vec![old.next().unwrap()];
    for (request, answer) in requests.lines().zip(old) {
        if is_wanted(request) {
            expected.push(answer);
        }
    }
    let answers = ask_an_agent(requests.lines().filter(|line| is_wanted(line)).map(String::from));
    assert!(answers.len() == expected.len() && answers.len() > 1);
    for (new, old) in answers.iter().zip(expected) {
        assert_has_shape(new, &serde_json::from_str(old).unwrap(), "");
    }
}

#[test]
fn every_release_can_use_this_one_as_a_variant() {
    assert_can_serve(1, |_| true);
    for release in [2, 3] {
        // The instruments are Linux's.
        assert_can_serve(release, |request| {
            !request.contains("pgbench/") && (IS_LINUX || !request.contains(r#""counting":true"#))
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_later_releases_can_run_pgbench_through_this_one() {
    for release in [2, 3] {
        assert_can_serve(release, |request| request.contains("pgbench/"));
    }
}

#[test]
fn this_release_can_use_the_first_as_a_variant() {
    let sandbox = Sandbox::new();
    sandbox.write("answers", recorded("answers.jsonl"));
    sandbox.write("old", "sed -n 1p answers; for n in 2 3; do read -r line; echo \"$line\" >> asked; sed -n ${n}p answers; done; read -r line");
    let report = sandbox.measure(
        "uncontended --primitive poll --set placement=unpinned --counters --rounds 1 --variant 'old=sh old'",
    );
    let old: Vec<Value> =
        recorded("answers.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (answer, metric) in [(1, "ns_per_op"), (2, "syscalls_per_op")] {
        let told = old[answer]["measured"]["metrics"][metric].as_f64().unwrap();
        report.assert_within("", metric, told * 0.9999..=told * 1.0001);
    }
    assert_eq!(sandbox.read("asked").lines().count(), 2);
    for (new, old) in sandbox.read("asked").lines().zip(recorded("requests.jsonl").lines()) {
        let [new, old] = [new, old].map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_has_shape(&new, &old, "");
        assert_eq!([&new["case"], &new["counting"]], [&old["case"], &old["counting"]]);
    }
}

#[test]
fn every_released_case_id_is_still_spelt_the_same() {
    let sandbox = Sandbox::new();
    let cases = [1, 2, 3].map(|release| of_release(release, "cases.txt")).concat();
    for case in std::collections::BTreeSet::from_iter(cases.lines()) {
        let parts: Vec<&str> = case.split('/').collect();
        let mut line = format!("waitbench list {}", parts[0]);
        if parts[1] != "postgres" {
            line += &format!(" --primitive {}", parts[1]);
        }
        for setting in &parts[2..] {
            line += &format!(" --set {setting}");
        }
        let list = sandbox.ok(&line);
        assert!(list.split_whitespace().any(|word| word == case), "{case}: {list}");
    }
}

/// A row may have gained columns at its end, and a run that stopped early may have other intervals.
#[test]
fn each_releases_file_gives_the_rows_that_it_gave_then() {
    for (file, release, csv) in [
        ("format-1.jsonl", 1, "report.csv"),
        ("release-2/run.jsonl.gz", 2, "report.csv"),
        ("release-3/explained.jsonl.gz", 3, "explained.csv"),
        ("release-3/long.jsonl.gz", 3, "long.csv"),
        ("release-3/mixed.jsonl.gz", 3, "mixed.csv"),
        ("release-3/pgbench.jsonl.gz", 3, "pgbench.csv"),
    ] {
        let rows = Sandbox::new().ok(&format!("waitbench report $FIXTURES/{file} --format csv"));
        let old = of_release(release, csv);
        let stopped_early = release == 3 && csv != "long.csv";
        let cells = |line: &str| {
            let kept = line.split(',').enumerate();
            let kept = kept.filter(|(column, _)| !(stopped_early && [8, 9].contains(column)));
            kept.map(|(_, cell)| cell.to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(rows.lines().count(), old.lines().count());
        for (new, old) in rows.lines().zip(old.lines()) {
            assert!(cells(new).starts_with(&cells(old)), "{new}\n{old}");
        }
    }
}

#[test]
fn the_second_releases_file_opens_with_its_postgres_its_profile_and_its_knob() {
    let sandbox = Sandbox::new();
    let text = sandbox.ok("waitbench report $FIXTURES/release-2/run.jsonl.gz --full");
    for phrase in ["PostgreSQL 15.18", "work_mem=8MB", "./dial=2", "kernel entry", "sendto"] {
        assert_says(&text, phrase);
    }
}

#[test]
fn each_releases_comparison_has_the_fields_that_it_had_then() {
    for (release, file) in [(2, "release-2/run.jsonl.gz"), (3, "release-3/explained.jsonl.gz")] {
        let new = Sandbox::new().json(&format!("compare --by variant $FIXTURES/{file}")).0;
        let old: Value = serde_json::from_str(&of_release(release, "compare.json")).unwrap();
        for list in ["rows", "profile", "calls"] {
            let name =
                |row: &Value| ["case", "metric", "symbol", "name"].map(|key| row[key].clone());
            for old in old[list].as_array().unwrap() {
                let mut rows = new[list].as_array().unwrap().iter();
                let new = rows.find(|row| name(row) == name(old)).unwrap();
                assert_has_shape(new, old, list);
                // A function's figure is a mean of a few trials, and was their median.
                assert!(list != "rows" || new["base"] == old["base"], "{new}");
            }
        }
    }
}

#[test]
fn the_third_releases_long_trials_and_short_windows_are_all_read() {
    for (file, kind, count) in [("long", "/trial=long", 6), ("pgbench", "/trial=glimpse", 70)] {
        let line = format!("waitbench report $FIXTURES/release-3/{file}.jsonl.gz --format gobench");
        assert_eq!(Sandbox::new().ok(&line).matches(kind).count(), count);
    }
}

#[test]
fn every_released_flag_is_still_there() {
    let sandbox = Sandbox::new();
    for line in of_release(3, "flags.txt").lines() {
        let (command, flags) = line.split_once(' ').unwrap();
        let help = sandbox.ok(&format!("waitbench {command} --help"));
        for flag in flags.split(' ') {
            assert!(help.split([' ', '\n']).any(|word| word == flag), "{command} {flag}");
        }
    }
}

#[test]
fn a_key_that_an_id_lacks_is_at_its_default_and_matches_no_other_value() {
    let sandbox = Sandbox::new();
    let matches = |axis: &str| -> Vec<String> {
        let comparison =
            sandbox.json(&format!("compare --by {axis} $FIXTURES/synthetic-extra-key.jsonl"));
        let rows = comparison.rows("", "ns_per_op").into_iter();
        let pair = |row: &Value| format!("{} {}", row["base_case"], row["case"]);
        rows.map(|row| {
            pair(row)
                .replace("/workers=threads/placement=same-cpu", "")
                .replace("pingpong/", "")
                .replace('"', "")
        })
        .collect()
    };
    assert_eq!(matches("primitive"), ["poll epoll", "poll/batch=8 epoll/batch=8"]);
    assert_eq!(matches("batch"), ["poll poll/batch=8", "epoll epoll/batch=8"]);
}

#[test]
fn a_report_takes_units_and_defaults_from_the_file() {
    let sandbox = Sandbox::new();
    let params = r#""params":[{"key":"batch","default":"1","unit":"us","label":"pause"}],"op""#;
    sandbox.write(
        "run",
        sandbox
            .ok("cat $FIXTURES/synthetic-extra-key.jsonl")
            .replacen("\"op\"", params, 1)
            .replace(
                "epoll/workers=threads/placement=same-cpu/batch=8",
                "epoll/workers=threads/placement=same-cpu/batch=4",
            )
            .replace("pingpong", "novel"),
    );
    assert_says(&sandbox.ok("waitbench report run"), "poll batch=1 5.0");
    assert_says(&sandbox.ok("waitbench report run --format html"), "8 us");
}
