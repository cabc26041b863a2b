//! Our end of `waitbench bench`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio, exit};

pub struct Driver {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Driver {
    pub fn start(bench: &str, selection: &[&str]) -> Self {
        // `cargo test --benches` tries each case once, which is no result.
        let is_measuring = std::env::args().any(|word| word == "--bench")
            && std::env::args().all(|word| word != "--test");
        let mut child = Command::new(env!("CARGO_BIN_EXE_waitbench"))
            .args([
                "bench",
                "--name",
                bench,
                "--caller",
                &std::os::unix::process::parent_id().to_string(),
            ])
            .args(["--baton", concat!(env!("CARGO_TARGET_TMPDIR"), "/baton.json")])
            .args([
                "--directory",
                if is_measuring { "results" } else { env!("CARGO_TARGET_TMPDIR") },
            ])
            .args(selection)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cargo has built waitbench");
        let answers = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        Self { child, answers }
    }

    /// Without an answer it has failed and said why, and we end as it did.
    fn answer(&mut self) -> String {
        self.answers.next().and_then(Result::ok).unwrap_or_else(|| exit(self.exit_code().max(1)))
    }

    fn exit_code(&mut self) -> i32 {
        self.child.wait().ok().and_then(|status| status.code()).unwrap_or(3)
    }

    pub fn cases(&mut self) -> Vec<String> {
        std::iter::repeat_with(|| self.answer()).take_while(|line| !line.is_empty()).collect()
    }

    pub fn trial(&mut self, case: &str, metric: &str) -> f64 {
        let _ = self
            .child
            .stdin
            .as_mut()
            .expect("it is piped")
            .write_all(format!("{case}\n").as_bytes());
        let metrics: HashMap<String, f64> =
            serde_json::from_str(&self.answer()).expect("an answer is JSON");
        // criterion would drop the bench for a zero, and still succeed.
        metrics.get(metric).copied().filter(|&value| value > 0.0).unwrap_or_else(|| {
            eprintln!("error: {case} gave no {metric}\n  try: `waitbench run`, which says why");
            exit(3)
        })
    }

    pub fn finish(mut self) {
        self.child.stdin = None;
        self.answers.by_ref().map_while(Result::ok).for_each(|line| println!("{line}"));
        exit(self.exit_code())
    }
}
