//! The map of CPU pairs.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_says};
use crate::scenarios::on;
use crate::skip;

/// 256 CPUs in 16 caches and two nodes. A round trip takes 2 us within a core, 4 within a cache,
/// 8 within a node and 16 otherwise. One pair in 23 is there, and each core's.
fn large_map(sandbox: &Sandbox) {
    let mut header: Value =
        serde_json::from_str(&sandbox.ok("head -1 $FIXTURES/format-1.jsonl")).unwrap();
    let group = |cpu: usize, size: usize| cpu % 128 / size * size;
    let cpus: Vec<Value> = (0..256).map(|id| json!({"id": id, "core": group(id, 1), "cache": group(id, 8), "node": group(id, 64)})).collect();
    let machine = &mut header["variants"][0]["machine"];
    machine["topology"]["cpus"] = cpus.into();
    machine["allowed_cpus"] = "0-255".into();
    let pairs = (0..256).flat_map(|from| (from + 1..256).map(move |to| (from, to)));
    let mut cases = Vec::new();
    let mut trials = String::new();
    for (from, to) in pairs.filter(|(from, to)| (from * 7 + to) % 23 == 0 || to - from == 128) {
        let apart = [1, 8, 64].iter().filter(|&&size| group(from, size) != group(to, size)).count();
        for (exchange, floor) in [("sleeping", 2000), ("spinning", 40)] {
            let case = format!(
                "map/futex/workers=threads/placement=spread/exchange={exchange}/from={from}/to={to}"
            );
            let trial = json!({"case": case, "variant": "default", "round": 0, "counting": false, "cpus": format!("{from},{to}"), "ops": 100,
                "warm_up_ops": 1, "elapsed_ns": 1000, "metrics": {"ns_per_op": floor << apart}, "load": {"span_ns": 1}});
            trials += &format!("{}\n", json!({"trial": trial}));
            cases.push(case);
        }
    }
    let scenario = json!({"scenario": {"name": "map", "op": "a round trip", "headline": "ns_per_op", "cases": cases}});
    sandbox.write(
        "map.jsonl",
        format!("{header}\n{scenario}\n{trials}{{\"end\":{{\"wall_ns\":1}}}}\n"),
    );
}

#[test]
fn a_large_map_fits_a_mail_and_shows_its_caches_and_nodes() {
    let sandbox = Sandbox::new();
    large_map(&sandbox);
    let text = sandbox.ok("waitbench report map.jsonl");
    assert!(text.lines().count() < 120 && text.lines().all(|line| line.len() <= 72), "{text}");
    for phrase in [
        "| 0 5 5 5 5 5 5 5|9 9 9 9 9 9 9 9 n0 0-7,128-135",
        "| 9 9 9 9 9 9 9 9|5 5 5 5 5 5 5 0 n1 120-127,248-255",
        "==+==",
        "smt 128 2.00 us 2.00 us 2.00 us 40.0 ns",
        "of 32640 pairs",
    ] {
        assert_says(&text, phrase);
    }
    let html = sandbox.ok("waitbench report map.jsonl --format html");
    assert!(html.matches("<rect").count() > 2 * 16 * 16 && html.len() < 200_000);
    assert_says(&html, "n1 64-71,192-199");
    sandbox.ok("waitbench report map.jsonl -o map.png");
}

#[test]
fn a_map_is_measured_drawn_and_kept() {
    on(&["linux", "freebsd"], |sandbox| {
        let cpus: Vec<String> = waitbench::affinity::allowed()
            .unwrap()
            .iter()
            .take(2)
            .map(|cpu| cpu.0.to_string())
            .collect();
        sandbox
            .sh(&format!("waitbench map --cpus {}", cpus[0]))
            .exits(2)
            .complains("needs two CPUs");
        sandbox.sh("waitbench map -o map.bmp").exits(2).complains("names no format");
        if cpus.len() < 2 {
            return skip::lacks("a second CPU");
        }
        let text =
            sandbox.ok(&format!("waitbench map --cpus {} --time 3s -o run.jsonl", cpus.join(",")));
        assert_says(&text, "It measured 1 of 1 pair.");
        let report = sandbox.json("report run.jsonl");
        report.assert_within("exchange=spinning", "voluntary_switches_per_op", 0.0..=0.01);
        assert_eq!(report.medians("exchange=sleeping", "slept_fraction").len(), 1);
        sandbox.ok(&format!("waitbench map --cpus {} --time 100ms -o map.svg; grep -q floor map.svg; ls results/*.jsonl", cpus.join(",")));
    });
}
