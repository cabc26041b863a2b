//! Our end of `waitbench bench`.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio, exit};

use serde::Deserialize;

/// The trials of one case.
#[derive(Deserialize)]
pub struct Answer {
    case: String,
    pub samples: Vec<f64>,
    /// Our verdict against the baseline.
    pub has_changed: bool,
}

pub struct Driver {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Driver {
    pub fn start(bench: &str, selection: &[&str], metric: &str) -> Self {
        let caller = std::os::unix::process::parent_id().to_string();
        let mut child = Command::new(env!("CARGO_BIN_EXE_waitbench"))
            .args(["bench", "--name", bench, "--metric", metric, "--caller", &caller])
            .args(super::options::for_the_trials(bench))
            .args(selection)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("cargo has built waitbench");
        let answers = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        Self { child, answers }
    }

    /// Without an answer it has failed and said why, and we end as it did.
    pub fn answer(&mut self) -> String {
        self.answers.next().and_then(Result::ok).unwrap_or_else(|| exit(self.exit_code().max(1)))
    }

    fn exit_code(&mut self) -> i32 {
        self.child.wait().ok().and_then(|status| status.code()).unwrap_or(3)
    }

    /// The lines up to an empty one. The first are the cases that can run.
    pub fn paragraph(&mut self) -> Vec<String> {
        std::iter::repeat_with(|| self.answer()).take_while(|line| !line.is_empty()).collect()
    }

    pub fn measure<'a>(
        &mut self,
        cases: impl Iterator<Item = &'a String>,
    ) -> HashMap<String, Answer> {
        let wanted: String = cases.map(|case| format!("{case}\n")).collect();
        let _ = self.child.stdin.take().expect("it is piped").write_all(wanted.as_bytes());
        let answers = self
            .paragraph()
            .into_iter()
            .map(|line| serde_json::from_str(&line).expect("an answer is JSON"));
        answers.map(|answer: Answer| (answer.case.clone(), answer)).collect()
    }

    pub fn finish(mut self) {
        for line in self.answers.by_ref().map_while(Result::ok) {
            println!("{line}");
        }
        exit(self.exit_code())
    }
}
