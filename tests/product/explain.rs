//! Regimes, traces, and the whole review.

use crate::sandbox::{Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;

const PINGPONG: &str =
    "pingpong --primitive posix-sem --set workers=threads --set placement=same-cpu";

/// Gives each trial of a real run these figures: sleeps, calls and CPU time, and the sleeps beside the counters.
fn rewrite(sandbox: &Sandbox, base: [f64; 4], new: [f64; 4]) {
    let mut text = String::new();
    for line in sandbox.read("run.jsonl").lines() {
        let mut line: serde_json::Value = serde_json::from_str(line).unwrap();
        line.get_mut("variants")
            .into_iter()
            .flat_map(|all| all.as_array_mut().unwrap())
            .for_each(|one| one["machine"]["emulated"] = false.into());
        if let Some(trial) = line.get_mut("trial") {
            let [sleeps, calls, cpu, beside] = if trial["variant"] == "a" { base } else { new };
            trial["metrics"] = serde_json::json!({"ns_per_op": cpu, "cpu_ns_per_op": cpu, "voluntary_switches_per_op": sleeps, "syscalls_per_op": calls});
            text += &format!("{line}\n");
            line["trial"]["counting"] = true.into();
            line["trial"]["metrics"] = serde_json::json!({});
            line["trial"]["sleeps_per_op"] = beside.into();
        }
        text += &format!("{line}\n");
    }
    sandbox.write("edited.jsonl", text);
}

#[test]
fn a_change_in_the_op_stands_beside_the_verdict_and_a_disturbing_instrument_is_named() {
    let sandbox = Sandbox::new();
    sandbox.measure("pingpong --primitive poll --set workers=threads --set placement=unpinned --variant a=waitbench --variant b=waitbench --rounds 12 --trial-time 1ms");
    rewrite(&sandbox, [2.0, 4.0, 1000.0, 1.65], [1.0, 2.0, 800.0, 1.0]);
    let text = sandbox.ok("waitbench compare --by variant edited.jsonl");
    for phrase in [
        "calls went from 4.00 to 2.00",
        "sleeps went from 2.00 to 1.00",
        "Per call, CPU time changed by +60.0%",
    ] {
        assert_says(&text, phrase);
    }
    let text = sandbox.ok("waitbench compare --by variant edited.jsonl --full");
    assert_says(&text, "Taking the counters changed how often the workers slept");
    let judged =
        sandbox.json("compare --by variant --metric voluntary_switches_per_op edited.jsonl");
    assert_eq!(judged.rows("", "voluntary_switches_per_op")[0]["change_pct"], -50.0);
    rewrite(&sandbox, [2.0, 4.0, 1000.0, 2.0], [2.0, 4.0, 800.0, 2.0]);
    let text = sandbox.ok("waitbench compare --by variant edited.jsonl");
    assert!(!text.contains("same work") && !text.contains("Taking"), "{text}");
}

#[test]
fn two_rounds_without_a_verdict_claim_no_change_of_regime() {
    let sandbox = Sandbox::new();
    sandbox.measure("pingpong --primitive poll --set workers=threads --set placement=unpinned --variant a=waitbench --variant b=waitbench --rounds 2 --trial-time 1ms");
    rewrite(&sandbox, [2.0, 4.0, 1000.0, 2.0], [1.0, 2.0, 800.0, 1.0]);
    let text = sandbox.ok("waitbench compare --by variant edited.jsonl");
    assert!(!text.contains("same work"), "{text}");
}

#[test]
fn a_perf_that_hangs_or_fails_costs_only_the_profile() {
    on(&["linux"], |sandbox| {
        for (fault, reason) in [
            ("sleep 600", "did not end"),
            ("case \"$*\" in *trial*) sleep 600;; esac", "under perf, the trial was stuck"),
            ("case \"$*\" in *trial*) exit 1;; esac", "under perf, the trial crashed"),
            (
                "case $1 in script) sleep 600;; record) while [ $1 != -- ]; do shift; done; shift; \"$@\";; esac",
                "did not end",
            ),
        ] {
            sandbox.ok("mkdir -p bin; touch bin/perf; chmod +x bin/perf");
            sandbox.write("bin/perf", format!("#!/bin/sh\n{fault}\n"));
            let report = sandbox.measure_under(
                "PATH=$PWD/bin:$PATH",
                "uncontended --primitive poll,select --profile --rounds 2 --timeout 2s",
            );
            assert_eq!(report.rows("select", "ns_per_op")[0]["rounds"], 2);
            assert_says(&report.caveats(), reason);
            sandbox.assert_nothing_is_left();
        }
    });
}

#[test]
fn a_qemu_without_a_known_plugin_interface_is_refused_before_any_boot() {
    let sandbox = Sandbox::new();
    sandbox.write("image", b"\x7fELF");
    sandbox.write("qemu", "#!/bin/sh\necho \"$*\" >> calls\n");
    let run = "chmod +x qemu; WAITBENCH_QEMU=./qemu waitbench run --kernel a=image --profile";
    sandbox.sh(&format!("{run} --accel icount")).exits(2).complains("plugin");
    assert!(!sandbox.read("calls").contains("-kernel"));
    sandbox.sh(run).complains("a guest has no perf");
    sandbox.assert_nothing_is_left();
}

#[test]
fn the_parts_of_a_wakeup_add_up_and_name_no_other_program() {
    on(&["linux"], |sandbox| {
        // A woken thread may always get the CPU before a single busy worker, but not before four.
        let report = sandbox.measure(
            "wakeup pingpong dispatch uncontended --primitive futex --set workers=processes --set placement=same-cpu --set load=4 --trace --rounds 1",
        );
        assert_says(&report.caveats(), "wakeups are traced in");
        let Some(parts) = report.0["parts"].as_array() else {
            return skip::lacks("the tracepoints need root");
        };
        assert_eq!(parts.len(), 3 * 4);
        for parts in parts.chunks(4) {
            assert!(
                parts
                    .iter()
                    .map(|row| row["part"].as_str().unwrap())
                    .eq(["call", "enqueue", "runnable", "return"])
            );
            let sum: f64 = parts.iter().map(|row| row["mean_ns"].as_f64().unwrap()).sum();
            assert!((sum / parts[0]["whole_mean_ns"].as_f64().unwrap() - 1.0).abs() < 0.01);
        }
        let holders: Vec<&str> = report.0["breakdowns"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["name"].as_str().unwrap())
            .collect();
        assert!(holders.contains(&"our load"));
        assert!(holders.iter().all(|name| {
            ["our load", "a worker", "another program", "nobody", "the kernel's"]
                .iter()
                .any(|known| name.starts_with(known))
        }));
    });
}

#[test]
#[ignore = "needs root and perf"]
fn explain_spends_its_instruments_on_what_changed_and_names_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.ok("cc -O2 -shared -fPIC $SOURCE/tools/experiments/planted.c -o planted.so -ldl");
    let variant = |spins| {
        format!("--variant \"s{spins}=env LD_PRELOAD=$PWD/planted.so SPINS={spins} waitbench\"")
    };
    let text = sandbox.ok(&format!(
        "waitbench run {PINGPONG} --primitive poll --explain --rounds 40 --trial-time 2ms --threshold 30 {} {} -o run.jsonl", variant(0), variant(50_000)
    ));
    assert_says(&text, "The change lies in planted");
    assert_says(&sandbox.ok("waitbench compare run.jsonl --full"), "enqueue");
    let with_an_instrument =
        sandbox.lines("trial").into_iter().filter(|trial| trial["counting"] == true);
    assert!(
        with_an_instrument.into_iter().all(|trial| trial["case"].to_string().contains("posix-sem"))
    );
}
