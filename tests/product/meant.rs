//! A run measures what its user meant, or refuses with the remedy.

use nix::sys::signal::{Signal, kill};

use crate::faults::faults;
use crate::sandbox::{IS_LINUX, Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;
use crate::watch::{eventually, isolated};

const CASE: &str = "uncontended --primitive poll --trial-time 2ms --rounds 2";
const PATTERN: &str = r"--higher 'n=is ([\d.]+)' --rounds 2 --trial-time 1ms";
const BRIEF_PGBENCH: &str = "pgbench -c 1 --warm-up 50ms --trial-time 150ms --rounds 1";

#[test]
fn a_number_is_read_whole() {
    let sandbox = Sandbox::new();
    let texts = ["987.50", "1,234.50", "1.23457e+06", "10.45k"];
    let commands = texts
        .iter()
        .zip("abcd".chars())
        .map(|(text, name)| format!("--command '{name}=echo is {text}' "));
    let report = sandbox
        .measure_under("LC_ALL=C", &format!("command {} {PATTERN}", String::from_iter(commands)));
    assert_eq!(report.medians("", "n"), [987.5, 1234.5, 1_234_570.0, 10_450.0]);
    let comma = format!("command --command 'a=echo is 112,978000 usecs/op' {PATTERN}");
    assert_eq!(sandbox.measure_under("LC_ALL=de_DE", &comma).medians("", "n"), [112.978]);
}

#[test]
fn a_number_in_doubt_or_in_another_unit_stops_the_run_and_blames_no_side() {
    let sandbox = Sandbox::new();
    for (new, shown) in [("1,234 ms", "| is 1,234 ms"), ("944.0 us", "'us'")] {
        let sides = format!("--command 'a=echo is 1.090 ms' --command 'b=echo is {new}'");
        let run = format!("rm -f run.jsonl; LC_ALL=C waitbench run {sides} {PATTERN} -o run.jsonl");
        sandbox.sh(&run).exits(3).complains(shown);
        assert!(sandbox.lines("failed").is_empty());
    }
}

#[test]
fn separate_runs_in_different_units_are_not_compared() {
    let sandbox = Sandbox::new();
    for (name, text) in [("base", "1.090 ms"), ("new", "944.0 us")] {
        sandbox.write("text", format!("is {text}\n"));
        sandbox.ok(&format!("LC_ALL=C waitbench run --command 'a=cat text' {PATTERN} -o {name}"));
    }
    if skip::needs_real_cpu() {
        sandbox.sh("waitbench compare base new").exits(2).complains("different units");
    }
    assert_eq!(sandbox.json("report base new").medians("", "n"), [1.09, 944.0]);
}

#[test]
fn what_only_a_shell_understands_is_refused_unless_it_is_quoted() {
    let sandbox = Sandbox::new();
    for command in [
        "cat < in",
        "cat in>out",
        "cat in | wc",
        "true && true",
        "true; true",
        "echo #1",
        "sleep 1 &",
    ] {
        sandbox.sh(&format!("waitbench run --command 'a={command}'")).exits(2).complains("sh -c");
        sandbox.sh(&format!("waitbench run --command a=true --prepare '{command}'")).exits(2);
    }
    sandbox.sh("waitbench run --command 'a=echo {n}'").exits(2).complains("--set n=VALUES");
    sandbox.write("line", r#"a=sh -c 'n=7; echo is ${n}{n} | cat' "a;b" \; c#d"#);
    let report = sandbox.measure(&format!(r#"--command "$(cat line)" --set n=16 {PATTERN}"#));
    assert_eq!(report.medians("", "n"), [716.0]);
}

#[test]
fn work_that_is_left_running_gets_no_verdict_on_either_side() {
    let sandbox = Sandbox::new();
    let [whole, left] = ["", " &"].map(|end| format!("sh -c \"sleep 0.05{end}\""));
    for [base, new] in [[&whole, &left], [&left, &whole]] {
        let run = format!("--command 'a={base}' --command 'b={new}' --rounds 6 --trial-time 1ms");
        assert_eq!(faults(&sandbox.measure(&run)), ["default check"]);
        let comparison = sandbox.json("compare --by command run.jsonl");
        if skip::needs_real_cpu() {
            assert_eq!(comparison.time()["verdict"], "inconclusive");
        }
    }
    let run = format!("waitbench run --command a=true --prepare '{left}'");
    sandbox.sh(&run).exits(3).complains("starting them before waitbench");
    sandbox.assert_nothing_is_left();
}

/// That signal is what a program in the background gets when it reads the terminal.
#[test]
fn a_prompt_is_named_at_once() {
    let sandbox = Sandbox::new();
    let run = "waitbench run --command 'a=sh -c \"kill -TTIN 0\"' --timeout 1h";
    sandbox.sh(run).exits(3).complains("wants the terminal");
    sandbox.assert_nothing_is_left();
}

#[test]
fn cpu_time_that_leaves_out_children_is_absent() {
    on(&["linux"], |sandbox| {
        sandbox.write(
            "parent.c",
            "#include <signal.h>\n#include <sys/wait.h>\n#include <time.h>\n#include <unistd.h>
             int main(void) { signal(SIGCHLD, SIG_IGN); if (fork()) wait(0); else while (clock() < 50000); }",
        );
        sandbox.ok("cc parent.c -o parent");
        let report = sandbox.measure("--command a=./parent --command b=true --rounds 3");
        assert_eq!(report.rows("", "cpu_ns_per_op").len(), 1);
        assert_says(&report.caveats(), "ignored SIGCHLD");
        if waitbench::counters::TaskClock::of_programs().is_none() {
            return crate::skip::lacks("perf events are forbidden");
        }
        let report = sandbox.measure("--command 'a=sh -c \"./parent; true\"' --rounds 3");
        assert!(report.rows("", "cpu_ns_per_op").is_empty());
    });
}

#[test]
fn runs_of_other_words_patterns_or_libraries_are_not_pooled() {
    on(&["linux"], |sandbox| {
        let preload = sandbox.preload("broken.c", "");
        let usual = r"waitbench run --rounds 1 --command 'a=echo is 1 or 2' --higher 'n=is (\d)'";
        let others = [
            usual.replace("is 1", "is 3"),
            usual.replace("n=is", "n=or"),
            format!("{preload} {usual}"),
            format!("LD_LIBRARY_PATH=/none {usual}"),
        ];
        for (other, count) in others.iter().map(|other| (&**other, 2)).chain([(usual, 1)]) {
            let text = sandbox.ok(&format!("({usual} -o -; {other} -o -) | waitbench report -"));
            let medians = text.lines().filter(|line| line.contains(".000 ")).count();
            assert_eq!(medians, count, "{other}: {text}");
        }
        assert_says(&sandbox.ok(&format!("{preload} {usual} --full")), "LD_PRELOAD preload.so");
    });
}

#[test]
fn a_knob_that_the_workload_overwrites_stops_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("knob", "old\n");
    let run = "waitbench run --command 'a=sh -c \"echo 1 > knob\"' --knob ./knob=1,2 --gate";
    sandbox.sh(run).exits(3).complains("overwritten during the trial");
    assert_eq!(sandbox.read("knob"), "old\n");
}

#[test]
fn a_sysctl_that_a_wrapper_sets_stops_the_run() {
    isolated(|sandbox| {
        sandbox.write("set", "echo $1 > /proc/sys/kernel/msgmax; shift; exec \"$@\"");
        for [a, b] in
            [["sh set 1000", "sh set 2000"], ["sh set 3000", "env"], ["env", "sh set 4000"]]
        {
            let run = format!(
                "waitbench run {CASE} --variant 'a={a} waitbench' --variant 'b={b} waitbench'"
            );
            sandbox.sh(&run).exits(2).complains("kernel/msgmax from").complains("--knob");
        }
    });
}

#[test]
fn what_changes_along_with_a_knob_is_put_back() {
    isolated(|sandbox| {
        sandbox.write(
            "script",
            format!(
                "cd /proc/sys/net/ipv4; echo 0 > ip_forward; echo 0 > conf/all/accept_redirects; echo 1 > conf/lo/forwarding
                 (cd $OLDPWD; waitbench run {CASE} --knob net.ipv4.ip_forward=0,1 >&2)
                 cat ip_forward conf/all/accept_redirects conf/lo/forwarding"
            ),
        );
        assert_eq!(sandbox.ok("unshare --net sh -e script"), "0\n0\n1\n");
    });
}

#[test]
fn the_next_run_restores_a_knob_after_every_waitbench_was_killed() {
    on(&["linux"], |sandbox| {
        sandbox.ok("chmod 755 .; echo old > knob");
        let mut run = sandbox
            .start("uncontended --primitive poll --trial-time 1m --rounds 1 --knob ./knob=a");
        eventually("its trial began", || {
            (sandbox.path("run.jsonl").exists() && sandbox.read("knob") == "a").then_some(())
        });
        eventually("all were killed while it was set", || {
            let frozen = sandbox.freeze();
            let is_set = sandbox.read("knob") == "a";
            for process in frozen {
                _ = kill(process, if is_set { Signal::SIGKILL } else { Signal::SIGCONT });
            }
            is_set.then_some(())
        });
        run.wait().unwrap();
        eventually("it was restored", || {
            sandbox.measure(CASE);
            (sandbox.read("knob") == "old\n").then_some(())
        });
        sandbox.assert_nothing_is_left();
    });
}

#[test]
fn what_macos_only_pretends_to_do_is_skipped() {
    let sandbox = Sandbox::new();
    for (case, reason) in [
        ("lock --set kind=pi", "never uses it"),
        ("uncontended --set policy=fifo", "below the usual"),
    ] {
        let run = format!(
            "WAITBENCH_TEST_LIKE_MACOS=1 waitbench run {case} --primitive futex --rounds 1"
        );
        sandbox.sh(&run).exits(2).complains(reason);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_sides_share_the_tables_of_one_setup() {
    let sandbox = Sandbox::new();
    sandbox.write("setup.sql", "CREATE TABLE luck AS SELECT gen_random_uuid()::text AS id;");
    sandbox.write("script.sql", "DO $$ BEGIN EXECUTE format('COPY luck TO PROGRAM ''cat >> %s''', current_setting('my.file')); END $$;");
    sandbox.ok("chmod 777 .");
    let run = "--pg-setup setup.sql --set script=script.sql --set transport=tcp --pg-setting my.file=$PWD/seen --pg-knob work_mem=1MB,2MB";
    sandbox.measure(&format!("{BRIEF_PGBENCH} {run}"));
    assert_eq!(sandbox.ok("sort -u seen | wc -l").trim(), "1");
    assert_says(&sandbox.ok("waitbench report run.jsonl"), "The setup ran once");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_setting_that_has_no_effect_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("alter.sql", "ALTER DATABASE postgres SET work_mem = '3MB';");
    let mut table = vec![
        ("--pg-knob auto_explain.log_min_duration=0,100", "no library that is loaded"),
        ("--pg-setting pg_stat_statements.track=all", "no library that is loaded"),
        ("--pg-knob mistyped.level=1,2", "no library that is loaded"),
        ("--pg-knob work_mem=4MB,4096kB", "the same to the server"),
        ("--pg-knob work_mem=1MB,2MB --pg-setup alter.sql", "overrides it"),
    ];
    let pages = "cat /proc/sys/vm/nr_hugepages /proc/sys/vm/nr_overcommit_hugepages";
    if IS_LINUX && sandbox.ok(pages) == "0\n0\n" {
        table.push(("--pg-knob huge_pages=off,try", "no huge pages"));
    }
    for (arguments, reason) in table {
        sandbox
            .sh(&format!("waitbench run {BRIEF_PGBENCH} {arguments}"))
            .exits(2)
            .complains(reason);
    }
    let loaded = "--pg-setting shared_preload_libraries=auto_explain --pg-knob auto_explain.log_min_duration=-1,100";
    assert_eq!(
        sandbox.measure(&format!("{BRIEF_PGBENCH} {loaded}")).medians("", "ops_per_s").len(),
        2
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_mail_has_the_settings_of_the_clients_and_the_idle_connections() {
    let sandbox = Sandbox::new();
    sandbox.write("alter.sql", "ALTER DATABASE postgres SET synchronous_commit = on;");
    sandbox.measure(&format!("{BRIEF_PGBENCH} --pg-setup alter.sql --set idle=3"));
    let mail = sandbox.ok("waitbench report run.jsonl --full");
    for phrase in
        ["synchronous_commit=on", "dynamic_shared_memory_type=mmap", "SQL_ASCII", "$(seq 3)"]
    {
        assert_says(&mail, phrase);
    }
    assert!(!mail.contains("synchronous_commit=off"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_that_cannot_stream_or_never_gets_ready_shows_its_log() {
    let sandbox = Sandbox::new();
    let run =
        |setting| sandbox.sh(&format!("waitbench run {BRIEF_PGBENCH} --set standbys=1 {setting}"));
    run("--pg-setting max_wal_senders=0")
        .exits(3)
        .complains("cannot stream")
        .complains("max_wal_senders");
    run("--pg-setting hot_standby=off --timeout 20s")
        .exits(3)
        .complains("did not get ready")
        .complains("entering standby mode");
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn commits_wait_for_a_synchronous_standby_and_not_for_one_that_is_missing() {
    let sandbox = Sandbox::new();
    let run = format!(
        "{BRIEF_PGBENCH} --set script=simple-update --pg-setting 'synchronous_standby_names=*'"
    );
    let report = sandbox.measure(&format!("{run} --set standbys=1 --counters"));
    assert_says(&report.0["breakdowns"].to_string(), "SyncRep");
    sandbox.sh(&format!("waitbench run {run}")).exits(3).complains("--set standbys=N");
    sandbox.assert_nothing_is_left();
}
