//! Tells the program which compiler and commit it came from.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn commit() -> Option<String> {
    // An unpacked archive may lie inside somebody else's repository.
    if !Path::new(".git").exists() {
        let packaged = fs::read_to_string(".cargo_vcs_info.json").ok()?;
        let hash = packaged.split('"').skip_while(|word| *word != "sha1").nth(2)?.get(..12)?;
        return Some(format!("{hash}{}", if packaged.contains("dirty") { "-dirty" } else { "" }));
    }
    let log = output("git", &["rev-parse", "--git-path", "logs/HEAD"])?;
    if Path::new(&log).exists() {
        println!("cargo::rerun-if-changed={log}");
    }
    let hash = output("git", &["rev-parse", "--short=12", "HEAD"])?;
    let changes = output("git", &[&["status", "--porcelain", "--"], &SOURCES[..]].concat())?;
    Some(format!("{hash}{}", if changes.is_empty() { "" } else { "-dirty" }))
}

const SOURCES: [&str; 4] = ["src", "platform", "Cargo.toml", "Cargo.lock"];

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let compiler = env::var("RUSTC").ok().and_then(|rustc| output(&rustc, &["--version"]));
    for (name, value) in [("COMMIT", commit()), ("COMPILER", compiler)] {
        if let Some(value) = value {
            println!("cargo::rustc-env=WAITBENCH_{name}={value}");
        }
    }
}
