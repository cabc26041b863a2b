//! Result files with seeded, made-up numbers whose truth is known.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Synthetic<'a> {
    pub seed: u64,
    pub cases: u32,
    /// Each has that many cases.
    pub primitives: &'a [&'a str],
    pub rounds: u32,
    /// Further rounds, of trials of 750 ms. There are never more than of the short ones.
    pub long_rounds: u32,
    /// Each with the factor of its times.
    pub variants: &'a [(&'a str, f64)],
    /// How far a time may lie above the truth, as a fraction.
    pub noise: f64,
    pub label: Option<&'a str>,
    pub kernel: &'a str,
    pub boot: u32,
    pub year: u32,
}

impl Synthetic<'_> {
    pub const USUAL: Self = Self {
        seed: 1,
        cases: 1,
        primitives: &["poll"],
        rounds: 30,
        long_rounds: 3,
        variants: &[("old", 1.0), ("new", 1.05)],
        noise: 0.005,
        label: None,
        kernel: "synthetic",
        boot: 1,
        year: 2000,
    };

    pub fn write(&self, path: &Path) {
        self.write_with(path, |_| ());
    }

    /// `change` may do anything to each trial.
    pub fn write_with(&self, path: &Path, mut change: impl FnMut(&mut Value)) {
        let mut file = BufWriter::new(File::create(path).unwrap());
        let mut put = |line: Value| writeln!(file, "{line}").unwrap();
        let machine = json!({"os": "Linux", "kernel": self.kernel, "arch": "x86_64", "allowed_cpus": "0", "boot_id": self.boot});
        let variants: Vec<Value> = self
            .variants
            .iter()
            .map(|(name, _)| json!({"name": name, "build": {}, "machine": machine}))
            .collect();
        put(json!({
            "format": "waitbench", "version": 1, "run": self.seed.to_string(), "started": format!("{}-01-01T00:00:00Z", self.year),
            "command": ["synthetic"], "seed": self.seed, "label": self.label, "interleaved": true,
            "trial_time_ns": 1, "variants": variants,
        }));
        let case = |primitive, pairs| {
            format!(
                "pingpong/{primitive}/workers=threads/placement=same-cpu/channel=pipe/pairs={pairs}"
            )
        };
        let cases: Vec<String> = self
            .primitives
            .iter()
            .flat_map(|primitive| (1..=self.cases).map(move |pairs| case(primitive, pairs)))
            .collect();
        put(
            json!({"scenario": {"name": "pingpong", "op": "a round trip", "headline": "ns_per_op", "cases": cases}}),
        );
        let mut dice = fastrand::Rng::with_seed(self.seed);
        for round in 0..self.rounds + self.long_rounds.min(self.rounds) {
            for (case, (variant, factor)) in cases
                .iter()
                .flat_map(|case| self.variants.iter().map(move |variant| (case, variant)))
            {
                let (time, switches) =
                    (5000.0 * factor * (1.0 + self.noise * dice.f64()), 2.0 + dice.f32() / 1e3);
                let metrics = json!({
                    "ns_per_op": time, "ops_per_s": 1e9 / time.max(1.0), "cpu_ns_per_op": time, "switches_per_op": switches,
                    "voluntary_switches_per_op": 1.1, "involuntary_switches_per_op": 0.9, "slept_fraction": 0.55,
                    "system_switches_per_op": switches,
                });
                let mut trial = json!({
                    "case": case, "variant": variant, "round": round, "counting": false, "cpus": "0", "ops": 3000,
                    "warm_up_ops": 150, "elapsed_ns": 15_000_000, "metrics": metrics,
                    "load": {"span_ns": 18_000_000, "steal_ns": 0, "foreign_ns": 0},
                });
                if round >= self.rounds {
                    trial["long"] = true.into();
                    trial["ops"] = 150_000.into();
                    trial["elapsed_ns"] = 750_000_000.into();
                }
                change(&mut trial);
                put(json!({"trial": trial}));
            }
        }
        put(json!({"end": {"wall_ns": 10_000_000_000_u64}}));
    }
}

/// The trial's ops take this many times as long.
pub fn slow_down(trial: &mut Value, factor: f64) {
    let scale = |value: &mut Value, by: f64| *value = (value.as_f64().unwrap() * by).into();
    scale(&mut trial["metrics"]["ns_per_op"], factor);
    scale(&mut trial["metrics"]["ops_per_s"], 1.0 / factor);
    trial["elapsed_ns"] = ((trial["elapsed_ns"].as_f64().unwrap() * factor) as u64).into();
}

pub fn round_of(trial: &Value) -> u64 {
    trial["round"].as_u64().unwrap()
}
