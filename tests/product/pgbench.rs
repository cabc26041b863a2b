//! Real PostgreSQL, which must be installed.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Sandbox, assert_says};
use crate::watch::{Process, eventually, isolated, pid, semaphore_sets};

const BIN: &str = "$(ls -d /usr/lib/postgresql/*/bin | tail -1)";

/// The lengths of a trial that only has to work.
const BRIEFLY: &str = "--warm-up 50ms --trial-time 150ms";

fn segments() -> usize {
    std::fs::read_to_string("/proc/sysvipc/shm").unwrap().lines().count() - 1
}

fn command_line(process: &Process) -> String {
    std::fs::read_to_string(format!("/proc/{}/cmdline", process.id)).unwrap_or_default()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_builds_are_compared_and_a_statement_is_two_switches() {
    isolated(|sandbox| {
        let report = sandbox.measure(&format!(
            "pgbench --postgres base={BIN} --postgres patched={BIN}/.. -c 1 --set script=tpcb-like,pipelined \
             --set placement=same-cpu --pg-setting work_mem=8MB --rounds 2 --counters {BRIEFLY}"
        ));
        report.assert_switches("script=tpcb-like", 13.3, 15.5);
        report.assert_switches("script=pipelined", 1.9, 4.5);
        report.assert_within("script=tpcb-like", "client_syscalls_per_op", 14.0..=29.0);
        assert_eq!(sandbox.json("compare --by variant run.jsonl").rows("", "ops_per_s").len(), 2);
        let text = sandbox.ok("waitbench report run.jsonl --full");
        for phrase in [
            "PostgreSQL 1",
            "work_mem=8MB",
            "base and patched are identical",
            "ran for only 200ms",
            "assertions off",
            "data checksums",
            "It ran with fsync=off",
            "autovacuum=off",
            "-c 1 -j 1 -b tpcb-like",
            r"| \startpipeline",
            "wait events",
            "rate over time",
        ] {
            assert_says(&text, phrase);
        }
        assert_says(&text, "base=/usr/lib/postgresql/");
        assert_eq!(segments(), 0);
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_script_runs_over_both_transports_with_several_clients() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure(&format!("pgbench -c 3 -j 2 --set script=select-only,simple-update,advisory-lock --set transport=unix,tcp --rounds 1 {BRIEFLY}"));
    assert_eq!(report.medians("", "ops_per_s").len(), 6);
    sandbox.assert_nothing_is_left();
}

/// The script divides by zero if it finds a row from before its server started.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_users_script_meets_the_same_tables_in_every_round() {
    let sandbox = Sandbox::new();
    let script = "\u{feff}INSERT INTO pgbench_history (mtime) SELECT now() WHERE NOT EXISTS (SELECT FROM pgbench_history);\r\n\
                  SELECT 1 / (min(mtime) >= pg_postmaster_start_time())::int FROM pgbench_history;\r\n";
    sandbox.write("my script.sql", script);
    let report =
        sandbox.measure(&format!("pgbench -c 1 --set 'script=my script.sql' --rounds 3 {BRIEFLY}"));
    let row = &report.rows("", "ops_per_s")[0];
    assert_eq!(row["rounds"], 3);
    assert_says(&row["case"].to_string(), "/script=file-");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_goes_wrong_is_said_with_the_end_of_the_log() {
    isolated(|sandbox| {
        sandbox.write("bad.sql", "SELECT 1 / 0;");
        for (arguments, code, phrase) in [
            ("--postgres a=.", 2, "has no postgres"),
            ("--set script=missing.sql", 2, "cannot be read"),
            ("--pg-setting Listen-Addresses=0.0.0.0", 2, "keep its clusters private"),
            ("--pg-setting work_mem=1MB --pg-setting Work-Mem=2MB", 2, "given twice"),
            ("--pg-setting work_mem=1MB --pg-knob work_mem=2MB,3MB", 2, "given twice"),
            ("--set script=bad.sql@0+select-only", 2, "from 1 to"),
            ("--pg-setup bad.sql", 3, "division by zero"),
            ("--pg-setting colour=red", 3, "unrecognized configuration parameter"),
            ("--set script=bad.sql", 3, "division by zero"),
            (
                "-c 12 --pg-setting max_connections=8 --pg-setting max_wal_senders=0",
                3,
                "too many clients",
            ),
        ] {
            sandbox
                .sh(&format!("waitbench run pgbench --rounds 1 {arguments}"))
                .exits(code)
                .complains(phrase);
            sandbox.assert_nothing_is_left();
        }
        assert_eq!(segments(), 0);
    });
}

#[test]
#[ignore = "needs root and PostgreSQL"]
fn no_other_user_can_log_in() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start("pgbench -c 1 --set transport=tcp --trial-time 10s --rounds 1");
    let is_server = |line: &String| line.contains("listen_addresses=127.0.0.1");
    let log_in = |server: &str, host_setting| {
        let setting = |key| server.split('\0').find_map(|word| word.strip_prefix(key)).unwrap();
        sandbox.sh(&format!(
            "setpriv --reuid 54321 --regid 54321 --clear-groups {BIN}/psql -w -U waitbench -h {} -p {} -c '' postgres",
            setting(host_setting),
            setting("port=")
        ))
    };
    // A short-lived server comes before the trial's, and each has a port of its own.
    let server = eventually("a server asked for a password", || {
        let server = sandbox.processes().iter().map(command_line).find(is_server)?;
        log_in(&server, "listen_addresses=")
            .stderr
            .contains("no password supplied")
            .then_some(server)
    });
    log_in(&server, "unix_socket_directories=").exits(2).complains("Permission denied");
    kill(pid(&run), Signal::SIGINT).unwrap();
    run.wait().unwrap();
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_is_killed_midway_leaves_nothing() {
    isolated(|sandbox| {
        let moments = ["initdb", "--initialize", "--log-prefix"];
        let ways = moments.into_iter().flat_map(|moment| {
            [(moment, Signal::SIGKILL, false), (moment, Signal::SIGTERM, false)]
        });
        for (moment, signal, kills_all) in ways.chain([(moments[2], Signal::SIGKILL, true)]) {
            let mut run = sandbox.start(
                "pgbench -c 2 --set script=tpcb-like --set standbys=1 --trial-time 5s --time 1m",
            );
            eventually(moment, || {
                sandbox.processes().iter().map(command_line).find(|line| line.contains(moment))
            });
            for victim in if kills_all { sandbox.freeze() } else { vec![pid(&run)] } {
                _ = kill(victim, signal);
            }
            run.wait().unwrap();
            if kills_all {
                assert_eq!(segments(), 2);
                sandbox.measure("uncontended --primitive poll --rounds 1");
            }
            sandbox.assert_nothing_is_left();
            assert_eq!((segments(), semaphore_sets().len()), (0, 0), "{moment}, {signal}");
        }
    });
}

/// The mean of one row of a small table, in the first case that has it.
#[track_caller]
fn row_of(report: &crate::sandbox::Json, name: &str) -> f64 {
    let rows = report.0["breakdowns"].as_array().unwrap();
    rows.iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("{name}: {rows:?}"))["value"].as_f64().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn clients_in_step_are_no_faster_than_their_sleep_allows() {
    let sandbox = Sandbox::new();
    sandbox.write("sleep.sql", b"-- Gr\xf6\xdfe, in Latin-1\nSELECT pg_sleep(0.070);\n");
    let report = sandbox.measure_under(
        "mkdir a,b; chmod 755 .; TMPDIR=$PWD/a,b",
        "pgbench -c 10 --set script=sleep.sql --rounds 2 --warm-up 100ms --trial-time 100ms",
    );
    report.assert_within("", "ops_per_s", 1.0..=144.0);
    report.assert_within("", "latency_max_ns", 7e7..=f64::MAX);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn parallel_workers_count_and_what_they_hide_is_absent() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "parallel.sql",
        "SET parallel_setup_cost = 0;\nSET min_parallel_table_scan_size = 0;\nSET parallel_leader_participation = off;\n\
         SELECT sum(abalance) FROM pgbench_accounts;\n",
    );
    let report = sandbox.measure(
        "pgbench -c 1 --set script=parallel.sql --rounds 1 --warm-up 100ms --trial-time 1s",
    );
    let workers = row_of(&report, "short-lived processes");
    assert!(workers > 2.0 * row_of(&report, "client backend"));
    report.assert_within("", "cpu_ns_per_op", workers..=2.0 * workers);
    assert!(report.rows("", "switches_per_op").is_empty());
    assert_says(&report.caveats(), "began or ended during the trial");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_setup_runs_once_and_failures_in_a_mix_are_a_share() {
    let sandbox = Sandbox::new();
    sandbox.write("setup.sql", "CREATE ROLE app PASSWORD 'hunter2';\nCREATE PROCEDURE fail() LANGUAGE plpgsql AS 'BEGIN RAISE serialization_failure; END';\n");
    sandbox.write("fail.sql", "CALL fail();\n");
    let report = sandbox.measure("pgbench -c 2 --pg-setup setup.sql --set script=fail.sql@1+select-only@3 --rounds 2 --warm-up 50ms --trial-time 500ms");
    report.assert_within("", "failed_fraction", 0.18..=0.32);
    let text = sandbox.ok("waitbench report run.jsonl");
    assert_says(&text, "script=fail.sql@1+select-only@3");
    assert!(!text.contains("CALL fail"));
    assert!(!sandbox.read("run.jsonl").contains("hunter2"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_statement_timeout_spares_the_setup_and_the_checks() {
    let sandbox = Sandbox::new();
    let slow = "SELECT pg_sleep(1.1) IS NOT NULL";
    // Only the balances read the whole history.
    let slow_history = format!(
        "ALTER TABLE pgbench_history RENAME TO history; CREATE VIEW pgbench_history AS SELECT * FROM history WHERE ({slow})"
    );
    sandbox.write(
        "setup.sql",
        format!("{slow}; {slow_history}; INSERT INTO history VALUES (1, 1, 1, 0);"),
    );
    sandbox.write("check.sql", slow);
    let report = sandbox.measure(&format!(
        "pgbench -c 1 --set script=tpcb-like --pg-setting statement_timeout=1s --pg-setup setup.sql --pg-check check.sql --rounds 1 {BRIEFLY}"
    ));
    assert_eq!(report.0["faults"], serde_json::json!([]));
    assert_says(&sandbox.ok("waitbench report run.jsonl"), "statement_timeout=1s");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_value_of_a_setting_is_a_side_as_the_server_reads_it() {
    let sandbox = Sandbox::new();
    sandbox.measure(&format!("pgbench -c 1 --pg-knob work_mem=1024kB,2MB --rounds 1 {BRIEFLY}"));
    let text = sandbox.ok("waitbench compare --by variant run.jsonl");
    assert_says(&text, "work_mem=2MB against work_mem=1024kB");
    assert_says(&text, "work_mem=1024kB has work_mem=1MB");
    assert!(!text.contains("identical"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_rate_makes_latency_the_headline_and_listeners_and_standbys_work() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure("pgbench -c 1 --set rate=max,200 --set script=notify --set idle=3 --set standbys=1 --rounds 1 --warm-up 50ms --trial-time 1s");
    let headlines: Vec<_> =
        sandbox.lines("scenario").iter().map(|line| line["headline"].clone()).collect();
    assert_eq!(headlines, ["ops_per_s", "latency_p50_ns"]);
    report.assert_within("rate=200", "ops_per_s", 1.0..=300.0);
    for kind in ["idle backend", "walsender", "walwriter", "standby's walreceiver"] {
        assert!(row_of(&report, kind) > 0.0);
    }
    let report = sandbox.measure(
        "pgbench -c 2 --set connect=per-transaction --rounds 1 --warm-up 50ms --trial-time 500ms",
    );
    assert!(row_of(&report, "postmaster") > 0.0 && row_of(&report, "short-lived processes") > 0.0);
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs root and PostgreSQL"]
fn a_log_that_fills_the_disk_is_an_error_and_no_lower_rate() {
    isolated(|sandbox| {
        sandbox.ok("chmod 755 .; mount -t tmpfs -o size=200m none tmp");
        let run = sandbox.start("pgbench -c 1 --rounds 1 --warm-up 50ms --trial-time 5s");
        eventually("pgbench began", || {
            sandbox.processes().iter().map(command_line).find(|line| line.contains("--log-prefix"))
        });
        sandbox.sh("sleep 1; cat /dev/zero > tmp/ballast");
        crate::sandbox::Ended::from(run.wait_with_output().unwrap())
            .exits(3)
            .complains("cut short");
        sandbox.ok("umount -l tmp");
    });
}

/// Its build only copies the installed PostgreSQL, and a patch spoils the copy of libpq.
#[test]
#[ignore = "needs git and PostgreSQL"]
fn a_review_knows_postgres_by_its_tree_and_each_side_has_its_own_libpq() {
    let sandbox = Sandbox::new();
    sandbox.write("configure", "#!/bin/sh\necho \"prefix=${1#--prefix=}\" > prefix.mk\n");
    sandbox.write(
        "Makefile",
        "include prefix.mk\nto=$(DESTDIR)$(prefix)\nall:\ninstall:\n\tmkdir -p $(to)/bin $(to)/lib\n\tln -s $(BIN)/* $(to)/bin\n\
         \tcat /usr/lib/*/libpq.so.5 mark > $(to)/lib/libpq.so.5\n",
    );
    let commit = sandbox.ok(
        "chmod 755 . configure; mkdir -p src/backend/postmaster; touch src/backend/postmaster/postmaster.c; echo 1 > mark; \
         git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; \
         echo 2 > mark; git diff > the.patch; git rev-parse --short=12 HEAD",
    );
    let text = sandbox.ok(&format!(
        "mkdir -m 700 private; XDG_CACHE_HOME=$PWD/private BIN={BIN} waitbench review . HEAD the.patch -c 1 --rounds 1 {BRIEFLY} --full"
    ));
    for phrase in [
        &format!("base {}", commit.trim()),
        "the.patch",
        "pg hashes libpq",
        "select-only",
        "tpcb-like",
        "compiler gcc",
    ] {
        assert_says(&text, phrase);
    }
    sandbox.assert_nothing_is_left();
}

const TWO_SIDES: &str = "--pg-knob work_mem=4MB,8MB";

/// In milliseconds, for each trial that took turns.
fn turns(sandbox: &Sandbox) -> Vec<f64> {
    let trials = sandbox.lines("trial");
    trials.iter().filter_map(|trial| Some(trial["turn_ns"].as_f64()? / 1e6)).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn sides_take_turns_where_those_suit_and_the_report_says_which_it_was() {
    let sandbox = Sandbox::new();
    let run = format!("pgbench -c 1 --rounds 1 --warm-up 200ms --trial-time 400ms {TWO_SIDES}");
    let report = sandbox.measure(&run);
    assert_eq!(turns(&sandbox).len(), 2);
    // The signals that end the turns are not among its switches.
    report.assert_within("", "voluntary_switches_per_op", 0.5..=2.1);
    assert_says(&sandbox.ok("waitbench report run.jsonl"), "took short turns");
    for (flag, reason) in [
        ("--set rate=100", "at a fixed rate"),
        ("--set idle=100", "where the connections were too many"),
        ("--set standbys=1", "with a standby"),
        ("--pg-setting statement_timeout=1s", "since a timeout"),
    ] {
        sandbox.measure(&format!("{run} {flag}"));
        assert!(turns(&sandbox).is_empty());
        assert_says(&sandbox.ok("waitbench report run.jsonl"), &format!("whole windows {reason}"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sleep_does_not_pass_in_the_other_sides_turn() {
    let sandbox = Sandbox::new();
    for sleep in ["SELECT pg_sleep(0.030);", "SELECT 1;\n\\sleep 30 ms"] {
        sandbox.write("sleep.sql", sleep);
        let report = sandbox.measure(&format!(
            "pgbench -c 2 --set script=sleep.sql --rounds 1 --warm-up 100ms --trial-time 600ms {TWO_SIDES}"
        ));
        assert_eq!(turns(&sandbox).len(), 2);
        report.assert_within("", "ops_per_s", 1.0..=70.0);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_is_killed_between_turns_leaves_nothing() {
    isolated(|sandbox| {
        for signal in [Signal::SIGKILL, Signal::SIGINT] {
            let mut run = sandbox.start(&format!("pgbench -c 1 --warm-up 200ms {TWO_SIDES}"));
            let is_stopped = |process: &Process| {
                let status = std::fs::read_to_string(format!("/proc/{}/status", process.id));
                status.is_ok_and(|status| status.contains("T (stopped)"))
            };
            eventually("a side was stopped", || {
                sandbox.processes().iter().any(is_stopped).then_some(())
            });
            kill(pid(&run), signal).unwrap();
            run.wait().unwrap();
            sandbox.assert_nothing_is_left();
            assert_eq!((segments(), semaphore_sets().len()), (0, 0), "{signal}");
        }
    });
}
