//! How `cargo bench` ends, once its results hold boots of two kernels.

use crate::sandbox::{Sandbox, assert_says};
use crate::skip;

const BENCH: &str = "waitbench list uncontended --primitive poll --set workers=threads | grep ^uncontended | \
    waitbench bench --name uncontended --metric ns_per_op --caller 1 --handover handover --directory results \
    --baseline base --save base --rounds 6 uncontended --primitive poll --set workers=threads";

/// Files a copy of the first run as one of another boot. On the kernel `other`, an op takes a second.
fn make_up_a_boot(sandbox: &Sandbox, boot: u32, is_other: bool) {
    let mut text = String::new();
    for line in sandbox.read("first").lines() {
        let mut line: serde_json::Value = serde_json::from_str(line).unwrap();
        if line["run"].is_string() {
            line["run"] = boot.to_string().into();
            line["started"] = format!("2026-01-{boot:02}T00:00:00Z").into();
            line["variants"][0]["machine"]["boot_id"] = boot.into();
            if is_other {
                line["variants"][0]["machine"]["kernel"] = "other".into();
            }
        } else if is_other && line["trial"].is_object() {
            line["trial"]["metrics"]["ns_per_op"] = (1e9 + f64::from(boot)).into();
        }
        text += &format!("{line}\n");
    }
    sandbox.write(&format!("results/{boot}.jsonl"), text);
}

#[test]
fn a_bench_ends_with_one_summary_and_then_with_the_comparison_of_all_boots() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.ok(BENCH), "Medians per op");
    let again = sandbox.ok(BENCH);
    assert_says(&again, "this run against baseline (provisional)");
    assert!(again.lines().count() <= 35 && !again.contains("Medians per op"), "{again}");

    sandbox.ok("mv $(ls results/* | head -1) first; rm results/*");
    make_up_a_boot(&sandbox, 1, true);
    let text = sandbox.ok(BENCH);
    for phrase in ["against other (provisional)", "Boot other next", "about 8 more boots"] {
        assert_says(&text, phrase);
    }
    assert!(!text.contains("To make it firm"), "{text}");
    if skip::needs_real_cpu() {
        assert_says(&text, "1.000 s");
    }

    for boot in 2..=9 {
        make_up_a_boot(&sandbox, boot, boot % 2 == 1);
    }
    let text = sandbox.ok(BENCH);
    assert_says(&text, "5 boots a side");
    assert!(!text.contains("provisional"), "{text}");
}

#[test]
fn a_plain_run_and_make_boot_end_with_that_comparison_too() {
    let sandbox = Sandbox::new();
    let cases = "uncontended --primitive poll --set workers=threads --rounds 3";
    assert_says(&sandbox.ok(&format!("waitbench run {cases}")), "Medians per op");
    sandbox.ok("mv results/* first");
    make_up_a_boot(&sandbox, 1, true);
    for line in
        [format!("waitbench run {cases}"), format!("$SOURCE/tools/boot.sh results 1 {cases}")]
    {
        assert_says(&sandbox.ok(&line), "Boot other next");
    }
    for others in ["--trial-time 2ms", "-o results/named.jsonl"] {
        assert_says(&sandbox.ok(&format!("waitbench run {cases} {others}")), "Medians per op");
    }
}
