//! Real PostgreSQL, which must be installed.

use nix::sys::signal::{Signal, kill};

use crate::sandbox::{Sandbox, assert_says};
use crate::watch::{Process, eventually, isolated, pid, semaphore_sets};

const BIN: &str = "$(ls -d /usr/lib/postgresql/*/bin | tail -1)";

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
             --set placement=same-cpu --pg-setting work_mem=8MB --rounds 2 --counters"
        ));
        report.assert_within("script=tpcb-like", "switches_per_op", 13.5..=15.5);
        report.assert_within("script=pipelined", "switches_per_op", 1.9..=4.5);
        report.assert_within("script=tpcb-like", "client_syscalls_per_op", 14.0..=29.0);
        assert_eq!(sandbox.json("compare --by variant run.jsonl").rows("", "ops_per_s").len(), 2);
        let text = sandbox.ok("waitbench report run.jsonl");
        for phrase in ["PostgreSQL 1", "work_mem=8MB"] {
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
    let report = sandbox.measure("pgbench -c 3 -j 2 --set script=select-only,simple-update,advisory-lock --set transport=unix,tcp --rounds 1");
    assert_eq!(report.medians("", "latency_p50_ns").len(), 6);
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
    let report = sandbox.measure("pgbench -c 1 --set 'script=my script.sql' --rounds 3");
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
            ("--pg-setting colour=red", 3, "unrecognized configuration parameter"),
            ("--set script=bad.sql", 3, "division by zero"),
            (
                "-c 12 --pg-setting max_connections=6 --pg-setting max_wal_senders=0",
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
    let server = eventually("a server listened", || {
        sandbox.processes().iter().map(command_line).find(is_server)
    });
    let setting = |key| server.split('\0').find_map(|word| word.strip_prefix(key)).unwrap();
    let psql = |host| {
        format!(
            "setpriv --reuid 54321 --regid 54321 --clear-groups {BIN}/psql -w -U waitbench -h {host} -p {} -c '' postgres",
            setting("port=")
        )
    };
    eventually("it asked for a password", || {
        sandbox.sh(&psql("127.0.0.1")).stderr.contains("no password supplied").then_some(())
    });
    sandbox.sh(&psql(setting("unix_socket_directories="))).exits(2).complains("Permission denied");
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
            let mut run =
                sandbox.start("pgbench -c 2 --set script=tpcb-like --trial-time 5s --time 1m");
            eventually(moment, || {
                sandbox.processes().iter().map(command_line).find(|line| line.contains(moment))
            });
            let victims = if kills_all {
                sandbox.processes().iter().map(|process| process.id).collect()
            } else {
                vec![pid(&run)]
            };
            for signal in kills_all.then_some(Signal::SIGSTOP).into_iter().chain([signal]) {
                for &victim in victims.iter() {
                    _ = kill(victim, signal);
                }
            }
            run.wait().unwrap();
            if kills_all {
                assert_eq!(segments(), 1);
                sandbox.measure("uncontended --primitive poll --rounds 1");
            }
            sandbox.assert_nothing_is_left();
            assert_eq!((segments(), semaphore_sets().len()), (0, 0), "{moment}, {signal}");
        }
    });
}
