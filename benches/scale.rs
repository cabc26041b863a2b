//! How `report` and `compare` grow with the number of trials.

#[path = "../tests/product/synthetic.rs"]
mod synthetic;

use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use synthetic::Synthetic;

const CASES: u32 = 50;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((first, command)) if first == "--measure" => measure(command),
        _ if arguments.iter().any(|word| word == "--bench") => {
            [100_000, 1_000_000].into_iter().for_each(try_size)
        }
        _ => try_size(1000),
    }
}

fn try_size(trials: u32) {
    let directory =
        tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a temporary directory");
    let halves = [("a", 1), ("b", 2)].map(|(name, seed)| {
        (name, Synthetic { seed, variants: &[("default", 1.0)], ..Synthetic::default() })
    });
    for (name, run) in halves.into_iter().chain([("both", Synthetic::default())]) {
        Synthetic { cases: CASES, rounds: trials / CASES / 2, ..run }
            .write(&directory.path().join(name));
    }
    for command in ["report both", "compare --by variant both", "compare a b"] {
        print!("{trials:>8} trials  {command:26}");
        // A process of its own for each, because only the greatest child's memory is known.
        let mut meter = Command::new(std::env::current_exe().expect("our own path"));
        let output = meter
            .arg("--measure")
            .args(command.split(' '))
            .current_dir(&directory)
            .output()
            .expect("we can start");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        print!("{}", String::from_utf8_lossy(&output.stdout));
    }
}

fn measure(command: &[String]) {
    let began = Instant::now();
    let status =
        Command::new(env!("CARGO_BIN_EXE_waitbench")).args(command).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()));
    let unit = if std::env::consts::OS == "macos" { 1.0 } else { 1024.0 };
    let bytes = unit * getrusage(UsageWho::RUSAGE_CHILDREN).expect("getrusage").max_rss() as f64;
    println!("{:6.2} s {:6.0} MB", began.elapsed().as_secs_f64(), bytes / 1e6);
}
