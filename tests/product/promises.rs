//! What was released keeps working. `tests/fixtures/release-1/` holds what that release said.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{SOURCE, Sandbox, assert_says};

fn recorded(name: &str) -> String {
    std::fs::read_to_string(format!("{SOURCE}/tests/fixtures/release-1/{name}")).unwrap()
}

/// Its reader ignores further fields, and needs every one of its own, with the same type.
#[track_caller]
fn assert_has_shape(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Null => {}
        _ if new.is_null() && path.contains("/host/") => {}
        Value::Object(_)
            if ["/metrics", "/absent", "/lacks", "/mitigations"]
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

#[test]
fn the_first_release_can_use_this_one_as_a_variant() {
    let answers = ask_an_agent(recorded("requests.jsonl").lines().map(String::from));
    assert_eq!(answers.len(), recorded("answers.jsonl").lines().count());
    for (new, old) in answers.iter().zip(recorded("answers.jsonl").lines()) {
        assert_has_shape(new, &serde_json::from_str(old).unwrap(), "");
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
fn every_case_id_of_the_first_release_is_still_spelt_the_same() {
    let sandbox = Sandbox::new();
    for case in recorded("cases.txt").lines() {
        let parts: Vec<&str> = case.split('/').collect();
        let settings: String =
            parts[2..].iter().map(|setting| format!(" --set {setting}")).collect();
        let list =
            sandbox.ok(&format!("waitbench list {} --primitive {}{settings}", parts[0], parts[1]));
        assert!(list.split_whitespace().any(|word| word == case), "{case}: {list}");
    }
}

#[test]
fn the_first_releases_file_gives_the_rows_that_it_gave_then() {
    let rows = Sandbox::new().ok("waitbench report $FIXTURES/format-1.jsonl --format csv");
    assert_eq!(rows, recorded("format-1.csv"));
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
            .replace("pingpong", "novel"),
    );
    assert_says(&sandbox.ok("waitbench report run"), "poll 1 5.0");
    assert_says(&sandbox.ok("waitbench report run --format html"), "8 us");
}
