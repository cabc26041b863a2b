//! What reaches the file that gets posted.

use crate::sandbox::{Sandbox, assert_says};

const CASE: &str = "uncontended --primitive poll --rounds 2 --trial-time 1ms";

#[test]
fn a_knobs_path_or_address_is_hidden_and_its_variants_stay_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("knob", "old\n");
    for values in
        ["/srv/secret/a/x,/srv/secret/b/x", "10.9.8.7,10.9.8.6:80", "ssh://secret/a,fe80::10:9"]
    {
        let report = sandbox.measure(&format!("{CASE} --knob ./knob={values}"));
        assert_eq!(report.medians("", "ns_per_op").len(), 2);
        let file = sandbox.read("run.jsonl");
        assert!(
            ["secret", "10.9.8", "fe80"].iter().all(|private| !file.contains(private)),
            "{file}"
        );
    }
}

#[test]
fn a_path_that_is_attached_to_a_wrappers_option_is_hidden() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        r#"mkdir bin; printf '#!/bin/sh\nshift; exec "$@"\n' > bin/strace; chmod +x bin/strace"#,
    );
    sandbox.measure_under(
        "PATH=$PWD/bin:$PATH",
        &format!("{CASE} --variant 'a=strace -o/home/somebody/x waitbench'"),
    );
    assert_says(&sandbox.read("run.jsonl"), "a=strace -o.../x waitbench");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_within_a_setting_is_hidden() {
    let sandbox = Sandbox::new();
    sandbox.measure("pgbench -c 1 --rounds 1 --pg-setting 'app.link=dbname=x password=hunter2'");
    let file = sandbox.read("run.jsonl");
    assert!(!file.contains("hunter2") && file.contains("dbname=x password=..."), "{file}");
}

#[test]
fn the_line_that_repeats_a_run_gives_a_shell_the_same_words() {
    let sandbox = Sandbox::new();
    let long = "größe-it's-100%-".repeat(6);
    for name in ["größe", &long] {
        sandbox.write(name, "old\n");
        sandbox.write("name", name);
        sandbox.measure(&format!(r#"{CASE} --knob "./$(cat name)=1""#));
        let mail = sandbox.ok("waitbench report run.jsonl");
        assert!(mail.is_ascii() && mail.lines().all(|line| line.len() <= 72));
        let line = mail.split_once("== To reproduce\n").unwrap().1;
        let words = sandbox.ok(&format!("waitbench() {{ printf '<%s>' \"$@\"; }}\n{line}"));
        assert_says(&words, &format!("<--knob><./{name}=1>"));
    }
}
