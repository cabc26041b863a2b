//! A side that is broken, or that pays for its speed elsewhere, is named for it and fails the gate.

use itertools::Itertools;

use crate::sandbox::{Json, Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;

const PAIR: &str = "--primitive posix-sem --set workers=threads --set placement=same-cpu";
const BRIEF_PGBENCH: &str = "pgbench -c 1 --warm-up 50ms --trial-time 200ms --rounds 5";

/// Runs a healthy side against one with a fault of `broken.c`.
fn against(sandbox: &Sandbox, fault: &str, arguments: &str) -> (String, Json) {
    let preload = sandbox.preload("broken.c", "");
    let sides = format!(
        "--variant \"a={preload} waitbench\" --variant \"b={preload} BREAK={fault} waitbench\""
    );
    fails_the_gate(sandbox, &format!("{arguments} {sides}"))
}

/// Gives the mail and the comparison.
fn fails_the_gate(sandbox: &Sandbox, arguments: &str) -> (String, Json) {
    let line = format!("rm -f run.jsonl; waitbench run {arguments} --gate -o run.jsonl");
    let mail = sandbox.sh(&line).exits(1).stdout;
    sandbox.assert_nothing_is_left();
    (mail, sandbox.json("compare --by variant run.jsonl"))
}

/// Each as its variant and its kind.
pub fn faults(report: &Json) -> Vec<String> {
    let faults = report.0["faults"].as_array().unwrap().iter();
    faults
        .map(|one| format!("{} {}", one["variant"], one["kind"]).replace('"', ""))
        .unique()
        .collect()
}

fn assert_no_good_news(comparison: &Json) {
    for row in comparison.0["rows"].as_array().unwrap() {
        assert!(row["verdict"] != "better" && row["verdict"] != "same", "{row}");
    }
}

#[track_caller]
fn assert_is_worse(comparison: &Json, metric: &str) -> f64 {
    let row = comparison.rows("", metric)[0];
    assert_eq!(row["verdict"], "worse", "{row}");
    row["new"].as_f64().unwrap() - row["base"].as_f64().unwrap()
}

#[test]
fn every_primitive_keeps_its_contract_and_the_report_says_so() {
    let sandbox = Sandbox::new();
    let report =
        sandbox.measure("pingpong timer --set trigger=level,edge --rounds 1 --trial-time 2ms");
    assert!(faults(&report).is_empty(), "{}", report.0["faults"]);
    assert_says(
        &sandbox.ok("waitbench report run.jsonl"),
        "Checked, and clean: wakes and timeouts",
    );
}

#[test]
fn a_wait_that_never_blocks_leads_the_report_and_is_never_better() {
    on(&["linux"], |sandbox| {
        for scenario in ["uncontended", "pingpong"] {
            let (mail, comparison) =
                against(&sandbox, "never", &format!("{scenario} {PAIR} --rounds 5"));
            assert!(mail.starts_with("!! FAULT: b "), "{mail}");
            assert_eq!(faults(&comparison), ["b no-wake"]);
            assert_no_good_news(&comparison);
            assert_eq!(faults(&sandbox.json("report run.jsonl")), ["b no-wake"]);
        }
    });
}

#[test]
fn a_fault_that_the_base_has_too_is_no_pass_and_no_failure() {
    on(&["linux"], |sandbox| {
        let broken = sandbox.preload("broken.c", "") + " BREAK=never waitbench";
        let run = format!("uncontended {PAIR} --rounds 5 --threshold 900");
        sandbox.measure(&format!("{run} --variant \"a={broken}\" --variant \"b={broken}\""));
        sandbox.sh("waitbench compare --by variant --gate run.jsonl").exits(125).complains("fault");
    });
}

#[test]
fn the_counts_of_a_trial_show_a_wait_that_seldom_ends_too_soon() {
    on(&["linux"], |sandbox| {
        let (_, comparison) =
            against(&sandbox, "seldom", &format!("pingpong {PAIR} --rounds 5 --trial-time 60ms"));
        assert_eq!(faults(&comparison), ["b no-wake"]);
    });
}

#[test]
fn a_lost_wake_says_where_each_worker_sleeps_and_does_not_advise_waiting_longer() {
    on(&["linux"], |sandbox| {
        let (mail, comparison) = against(
            &sandbox,
            "lose",
            &format!("pingpong {PAIR} --rounds 50 --trial-time 25ms --timeout 2s"),
        );
        assert_eq!(faults(&comparison), ["b lost-wake"]);
        assert_says(&mail, "the run ended when b failed");
        assert_says(&mail, "2 asleep in futex()");
        assert!(!mail.contains("try: --timeout"), "{mail}");
    });
}

#[test]
fn an_early_timeout_and_a_crash_are_faults_of_their_kinds() {
    on(&["linux"], |sandbox| {
        for (fault, scenario, kind) in [
            ("early", "timer", "b early-timeout"),
            ("early", "uncontended", "b early-timeout"),
            ("abort", "uncontended", "b crash"),
        ] {
            let (_, comparison) =
                against(&sandbox, fault, &format!("{scenario} {PAIR} --rounds 5"));
            assert_eq!(faults(&comparison), [kind]);
            assert_no_good_news(&comparison);
        }
    });
}

#[test]
fn a_leak_is_worse_and_has_its_size() {
    on(&["linux"], |sandbox| {
        let (mail, comparison) =
            against(&sandbox, "leak", &format!("uncontended {PAIR} --rounds 8 --trial-time 50ms"));
        let bytes = assert_is_worse(&comparison, "rss_growth_bytes_per_op");
        assert!((50.0..80.0).contains(&bytes), "{bytes}");
        assert_says(&mail, "memory growth rose from next to nothing to");
    });
}

#[test]
fn waiters_that_starve_are_worse_in_fairness() {
    on(&["linux"], |sandbox| {
        for scenario in ["herd", "dispatch"] {
            let run = format!(
                "{scenario} --primitive posix-sem --set waiters=8 --rounds 12 --trial-time 50ms"
            );
            assert!(assert_is_worse(&against(&sandbox, "unfair", &run).1, "fairness") < -0.2);
        }
    });
}

#[test]
fn a_side_that_spins_is_worse_in_cpu_time() {
    if !skip::needs_real_cpu() {
        return;
    }
    on(&["linux"], |sandbox| {
        let run = "dispatch --primitive posix-sem --set waiters=1 --set rate=1000 --rounds 12";
        let (mail, comparison) = against(&sandbox, "spin", run);
        assert_is_worse(&comparison, "cpu_ns_per_op");
        assert!(mail.lines().any(|line| line.starts_with("  CPU time")), "{mail}");
    });
}

#[test]
fn a_lock_has_its_time_to_acquire_and_its_waiters_sleep_less_if_they_spin() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure("lock --primitive futex -c 2 --set hold=0,20us --set spin=0,10ms --rounds 3 --trial-time 50ms");
    assert_eq!(report.rows("", "latency_max_ns").len(), 4);
    assert_eq!(report.rows("spin=10000000", "ops_per_s").len(), 2);
    assert!(report.rows("spin=0", "ops_per_s").is_empty());
    if skip::needs_system(&["linux"]) {
        report.assert_within("spin=10000000", "slept_fraction", 0.0..=0.01);
    }
}

#[test]
fn the_load_gets_the_cpu_that_a_sleeping_worker_leaves() {
    on(&["linux"], |sandbox| {
        let report =
            sandbox.measure("timer --primitive futex --set timeout=5ms --set load=0,1 --rounds 3");
        assert_eq!(report.rows("", "load_progress_fraction").len(), 1);
        report.assert_within("load=1", "load_progress_fraction", 0.02..=1.0);
    });
}

#[test]
fn a_command_has_the_peak_of_its_memory() {
    let sandbox = Sandbox::new();
    let dd = |size| format!("--command '{size}=dd if=/dev/zero of=/dev/null bs={size} count=1'");
    let report = sandbox.measure(&format!("command {} {} --rounds 5", dd(1000), dd(100_000_000)));
    report.assert_within("command=100000000", "peak_rss_bytes", 1e8..=1.3e8);
    assert_is_worse(&sandbox.json("compare --by command run.jsonl"), "peak_rss_bytes");
}

#[test]
fn a_few_pages_of_noise_are_the_same() {
    let sandbox = Sandbox::new();
    let line = r#"gzip -dc $FIXTURES/release-3/long.jsonl.gz | awk '{
        pages = /"variant":"new"/ ? 1 + NR % 7 : 0
        if (match($0, /"ops":[0-9]+/)) ops = substr($0, RSTART + 6, RLENGTH - 6)
        sub(/"metrics":{/, sprintf("&\"rss_growth_bytes_per_op\":%f,\"peak_rss_bytes\":%d,", 4096 * pages / (ops + 1), 2e6 + 4096 * pages))
        print }' > run"#;
    sandbox.ok(line);
    let comparison = sandbox.json("compare --by variant run");
    for metric in ["rss_growth_bytes_per_op", "peak_rss_bytes"] {
        let row = comparison.rows("", metric)[0];
        assert_eq!([&row["ci_low_pct"], &row["ci_high_pct"]], [0.0, 0.0]);
    }
}

/// A trigger on each update of an account runs `body` where the setting `my.fault` is on.
fn with_a_trigger(sandbox: &Sandbox, body: &str) -> (String, Json) {
    let setup = format!(
        "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF current_setting('my.fault')::bool THEN {body}; END IF; RETURN NEW; END $$;
         CREATE TRIGGER fault BEFORE UPDATE ON pgbench_accounts FOR EACH ROW EXECUTE FUNCTION fault();"
    );
    sandbox.write("setup.sql", setup);
    let run = "--set script=tpcb-like --pg-setup setup.sql --pg-knob my.fault=off,on";
    fails_the_gate(sandbox, &format!("{BRIEF_PGBENCH} {run}"))
}

#[test]
#[ignore = "needs PostgreSQL"]
fn updates_that_are_not_made_show_in_the_balances() {
    let (mail, comparison) = with_a_trigger(&Sandbox::new(), "RETURN NULL");
    assert_eq!(faults(&comparison), ["my.fault=on check"]);
    assert_says(&mail, "pgbench_accounts do not add up");
    assert_no_good_news(&comparison);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn more_wal_and_a_backend_that_leaks_are_worse() {
    let body = "PERFORM pg_logical_emit_message(true, '', repeat('x', 400));
                PERFORM set_config('my.x' || txid_current(), repeat('x', 20000), false)";
    let (_, comparison) = with_a_trigger(&Sandbox::new(), body);
    assert!(faults(&comparison).is_empty());
    assert!((380.0..600.0).contains(&assert_is_worse(&comparison, "wal_bytes_per_op")));
    assert!((15e3..30e3).contains(&assert_is_worse(&comparison, "rss_growth_bytes_per_op")));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_commit_that_waits_for_the_disk_is_one_sync() {
    let sandbox = Sandbox::new();
    let settings =
        "--pg-setting fsync=on --pg-knob synchronous_commit=off,on --set script=simple-update";
    let report = sandbox.measure(&format!("{BRIEF_PGBENCH} {settings}"));
    let syncs = report.medians("", "wal_syncs_per_op");
    assert!(syncs[0] < 0.3 && (0.9..1.3).contains(&syncs[1]), "{syncs:?}");
    assert!(faults(&report).is_empty());
    assert_says(&sandbox.ok("waitbench report run.jsonl"), "TPC-B's balances");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn notifications_must_arrive() {
    on(&["linux"], |sandbox| {
        // Root's servers run as another user, who must be able to load the library.
        let run = format!("LD_PRELOAD=$PWD/absent.so waitbench run {BRIEF_PGBENCH}");
        sandbox.sh(&run).exits(2).complains("the server cannot load what LD_PRELOAD names");
        sandbox.ok("chmod 755 .");
        let (mail, comparison) =
            against(&sandbox, "deaf", &format!("{BRIEF_PGBENCH} --set script=notify --set idle=2"));
        assert_eq!(faults(&comparison), ["b check"]);
        assert_says(&mail, "a notification did not reach its listener");
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_statement_of_the_reviewers_check_must_give_a_single_true() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "check.sql",
        "\u{feff}SELECT true; -- a ; comment\r\nSELECT current_setting('work_mem') = '4MB'\r\n",
    );
    let (mail, comparison) = fails_the_gate(
        &sandbox,
        &format!("{BRIEF_PGBENCH} --pg-check check.sql --pg-knob work_mem=4MB,8MB"),
    );
    assert_eq!(faults(&comparison), ["work_mem=8MB check"]);
    assert_says(&mail, "statement 2 of --pg-check");
    let run = "pgbench -c 1 --warm-up 50ms --trial-time 100ms --rounds 1 --pg-check check.sql";
    for sql in
        ["SELECT true, true", "SELECT true WHERE false", "SELECT null::bool", "SELECT 1 / 0 = 1"]
    {
        sandbox.write("check.sql", sql);
        assert_eq!(faults(&sandbox.measure(run)), ["default check"], "{sql}");
    }
    for (sql, reason) in [("SELEC true", "syntax error"), ("-- nothing", "no statement")] {
        sandbox.write("check.sql", sql);
        sandbox.sh(&format!("waitbench run {run}")).exits(2).complains(reason);
    }
}
