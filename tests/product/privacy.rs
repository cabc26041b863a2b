//! What reaches the file that gets posted.

use proptest::prelude::*;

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
    assert_says(&sandbox.read("run.jsonl"), "a=strace -o... waitbench");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_within_a_setting_is_hidden() {
    let sandbox = Sandbox::new();
    sandbox.measure("pgbench -c 1 --rounds 1 --pg-setting 'app.link=dbname=x password=hunter2'");
    let file = sandbox.read("run.jsonl");
    assert!(!file.contains("hunter2") && file.contains("app.link=..."), "{file}");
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
        let line = mail.split_once("it:\n").unwrap().1;
        let words = sandbox.ok(&format!("waitbench() {{ printf '<%s>' \"$@\"; }}\n{line}"));
        assert_says(&words, &format!("<--knob><./{name}=1>"));
    }
}

/// Where a user may type a secret, as the words of a command. `%` stands for it.
const IN_A_COMMAND: [&str; 16] = [
    "%",
    "-p%",
    "-h %",
    "--pwd=%",
    "--server=%",
    "--password %",
    "-H \"Authorization: Bearer %\"",
    "MYSQL_PWD=%",
    "x=%",
    "me@%",
    "https://%/",
    "/srv/%/file",
    "./%",
    "-c \"./tool -p% -h db7\"",
    "--url=postgres://me:%@db",
    "%.example.org",
];

/// Gives what the run has printed, its file, and that file in every format that is text.
fn all_outputs(sandbox: &Sandbox, line: &str) -> String {
    let mut all = sandbox.ok(&format!("rm -f run.jsonl; {line} -o run.jsonl 2>&1; cat run.jsonl"));
    for format in ["text", "markdown", "html", "json", "csv", "gobench", "svg"] {
        for command in ["report", "compare", "report --full", "compare --full"] {
            all += &sandbox
                .sh(&format!("waitbench {command} run.jsonl --format {format} 2>&1"))
                .stdout;
        }
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 6,
        max_shrink_iters: 0,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    /// The names of sides, of files and of programs are meant to be seen, and so is a plain word that names a side.
    #[test]
    fn a_secret_reaches_no_output_wherever_it_is_typed(secret in "[a-z]{6}[0-9]{1,3}|[1-9]{7,9}|[A-Z][a-z]{3}[0-9][A-Za-z_.-]{4}x") {
        let sandbox = Sandbox::new();
        let words = IN_A_COMMAND.join(" ");
        let line = format!(
            "mkdir -p tools/%; ln -s $(command -v sh) tools/%/sh; echo old > knob; echo 'for word; do [ $word = waitbench ] && break; shift; done; exec \"$@\"' > via
             TOKEN=% LD_LIBRARY_PATH=/srv/% waitbench run --command 'a=tools/%/sh -c \"echo 5 %; echo {{password}} {{host}} >> seen\" {words}' \
             --prepare 'true {words}' --lower 'n=(?:%)?(5) ' --set password=%,plain --set host=% --knob ./knob=%,1 \
             --variant 'v=env KEY=% sh via % -p% waitbench' --rounds 1 --trial-time 1ms"
        );
        let all = all_outputs(&sandbox, &line.replace('%', &secret));
        prop_assert!(all.contains("To reproduce") && !all.contains(&secret), "{}", all);
        let both = format!("{secret} {secret}");
        prop_assert!(sandbox.read("seen").contains(&both));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_users_sql_is_quoted_only_on_request_and_then_as_it_is() {
    let sandbox = Sandbox::new();
    let sql = "SELECT 'db7 hunter2 /srv/x me@host' IS NOT NULL;";
    sandbox.write("mine.sql", sql);
    sandbox.write("setup.sql", "ALTER DATABASE postgres SET app.peer = 'db7';");
    let run = "waitbench run pgbench -c 1 --warm-up 50ms --trial-time 100ms --rounds 1 --pg-setup setup.sql --pg-check mine.sql \
               --set script=mine.sql --pg-setting app.code=hunter2 --pg-knob cluster_name=db7,hunter2";
    let all = all_outputs(&sandbox, run);
    assert!(
        all.contains("script=mine.sql") && !all.contains("db7") && !all.contains("hunter2"),
        "{all}"
    );
    assert_says(&all_outputs(&sandbox, &format!("{run} --hide-nothing")), sql);
}
