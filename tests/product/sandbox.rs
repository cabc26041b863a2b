//! An empty directory to run waitbench in, and what came of a command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use nix::sys::signal::Signal::{SIGHUP, SIGINT};
use serde_json::Value;
use tempfile::TempDir;

pub const WAITBENCH: &str = env!("CARGO_BIN_EXE_waitbench");
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
pub const IS_LINUX: bool = matches!(std::env::consts::OS.as_bytes(), b"linux");
/// Every process that descends from a sandbox has its directory in this variable.
pub const TAG: &str = "WAITBENCH_SANDBOX";

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Under `nohup` or `&`, commands would inherit ignored signals, which tests need to end them.
/// A signal that is caught and dropped is as harmless to us, and `exec` restores its default.
fn stop_passing_on_ignored_signals() {
    for signal in [SIGHUP, SIGINT] {
        if waitbench::process::is_ignored(signal) {
            signal_hook::flag::register(signal as i32, std::sync::Arc::default()).unwrap();
        }
    }
}

impl Sandbox {
    pub fn new() -> Self {
        stop_passing_on_ignored_signals();
        let sandbox = Self(TempDir::new().unwrap());
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    pub fn directory(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// A line for `sh`, with `waitbench` in its path, and `$SOURCE` and `$FIXTURES` set.
    pub fn command(&self, line: &str) -> Command {
        let programs = Path::new(WAITBENCH).parent().unwrap().display();
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.directory())
            .env("PATH", format!("{programs}:{}:/usr/sbin", std::env::var("PATH").unwrap()))
            .env("SOURCE", SOURCE)
            .env("FIXTURES", format!("{SOURCE}/tests/fixtures"))
            .env("TMPDIR", self.path("tmp"))
            .env(TAG, self.directory())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn sh(&self, line: &str) -> Ended {
        self.command(line).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.sh(line).exits(0).stdout
    }

    /// Builds a library from this directory, and gives the words that preload it.
    #[track_caller]
    pub fn preload(&self, source: &str, flags: &str) -> String {
        self.ok(&format!(
            "cc -O2 -shared -fPIC {flags} $SOURCE/tests/product/{source} -o preload.so -ldl"
        ));
        "env LD_PRELOAD=$PWD/preload.so".into()
    }

    /// `arguments` start with `report` or `compare`.
    #[track_caller]
    pub fn json(&self, arguments: &str) -> Json {
        Json(
            serde_json::from_str(&self.ok(&format!("waitbench {arguments} --format json")))
                .unwrap(),
        )
    }

    /// Runs into `run.jsonl`, and reports it.
    #[track_caller]
    pub fn measure(&self, arguments: &str) -> Json {
        self.measure_under("", arguments)
    }

    #[track_caller]
    pub fn measure_under(&self, prefix: &str, arguments: &str) -> Json {
        self.ok(&format!("rm -f run.jsonl; {prefix} waitbench run {arguments} -o run.jsonl"));
        self.json("report run.jsonl")
    }

    /// The lines of one kind in `run.jsonl`.
    pub fn lines(&self, kind: &str) -> Vec<Value> {
        let of_kind = |line| serde_json::from_str::<Value>(line).ok()?.get(kind).cloned();
        self.read("run.jsonl").lines().filter_map(of_kind).collect()
    }
}

impl From<Output> for Ended {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn complains(self, phrase: &str) -> Self {
        assert_says(&self.stderr, phrase);
        self
    }
}

/// However the text was wrapped.
#[track_caller]
pub fn assert_says(text: &str, phrase: &str) {
    let unwrapped = text.replace("\n!! ", " ");
    let unwrapped = unwrapped.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(unwrapped.contains(phrase), "{phrase:?} is not in:\n{text}");
}

pub struct Json(pub Value);

impl Json {
    /// The rows of a metric, in the cases whose id holds each word of `cases`.
    pub fn rows(&self, cases: &str, metric: &str) -> Vec<&Value> {
        let is_meant = |row: &&Value| {
            let parts: Vec<&str> = row["case"].as_str().unwrap().split('/').collect();
            row["metric"] == metric && cases.split_whitespace().all(|word| parts.contains(&word))
        };
        self.0["rows"].as_array().unwrap().iter().filter(is_meant).collect()
    }

    #[track_caller]
    pub fn medians(&self, cases: &str, metric: &str) -> Vec<f64> {
        let rows = self.rows(cases, metric);
        assert!(!rows.is_empty(), "no {metric} in {cases}: {}", self.caveats());
        rows.iter().map(|row| row["median"].as_f64().unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_within(&self, cases: &str, metric: &str, range: std::ops::RangeInclusive<f64>) {
        let medians = self.medians(cases, metric);
        assert!(
            medians.iter().all(|median| range.contains(median)),
            "{cases} {metric}: {medians:?}"
        );
    }

    /// Other programs may preempt a long op any number of times, but an exchange stays one or two sleeps.
    #[track_caller]
    pub fn assert_switches(&self, cases: &str, fewest_switches: f64, most_sleeps: f64) {
        self.assert_within(cases, "switches_per_op", fewest_switches..=f64::MAX);
        self.assert_within(cases, "voluntary_switches_per_op", fewest_switches / 2.0..=most_sleeps);
    }

    /// The one row of the time of an op.
    #[track_caller]
    pub fn time(&self) -> &Value {
        let rows = self.rows("", "ns_per_op");
        assert_eq!(rows.len(), 1);
        rows[0]
    }

    pub fn caveats(&self) -> String {
        format!("{} {}", self.0["skipped"], self.0["warnings"])
    }
}
