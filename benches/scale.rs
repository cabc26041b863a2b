//! How `report` and `compare` grow with the number of trials, cases and variants, and how soon they refuse too many.

#[expect(dead_code, reason = "the tests use more of it")]
#[path = "../tests/product/synthetic.rs"]
mod synthetic;

use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use synthetic::Synthetic;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((first, command)) if first == "--measure" => measure(command),
        _ if arguments.iter().any(|word| word == "--bench") => {
            [(50, 2, 1000), (50, 2, 10_000), (10_000, 2, 10), (10, 2000, 10), (10_000, 2000, 0)]
                .into_iter()
                .for_each(try_size)
        }
        _ => try_size((4, 2, 10)),
    }
}

fn try_size((cases, variants, rounds): (u32, usize, u32)) {
    println!("{cases} cases, {variants} variants, {rounds} rounds");
    let directory =
        tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a temporary directory");
    let names: Vec<String> = (0..variants).map(|number| format!("v{number}")).collect();
    let variants: Vec<_> = names.iter().map(|name| (name.as_str(), 1.0)).collect();
    let whole = Synthetic {
        cases: cases / 2,
        primitives: &["poll", "epoll"],
        rounds,
        long_rounds: 0,
        variants: &variants,
        ..Synthetic::USUAL
    };
    let half = |seed| Synthetic { seed, variants: &variants[..variants.len() / 2], ..whole };
    for (name, run) in [("both", whole), ("a", half(2)), ("b", half(3))] {
        run.write(&directory.path().join(name));
    }
    for command in
        ["report both", "compare --by variant both", "compare --by primitive both", "compare a b"]
    {
        print!("  {command:28}");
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
    let ending = match status.expect("we can start").code() {
        Some(0) => "",
        Some(2) => "  refused",
        other => panic!("it ended with {other:?}"),
    };
    let unit = if std::env::consts::OS == "macos" { 1.0 } else { 1024.0 };
    let bytes = unit * getrusage(UsageWho::RUSAGE_CHILDREN).expect("getrusage").max_rss() as f64;
    println!("{:6.2} s {:6.0} MB{ending}", began.elapsed().as_secs_f64(), bytes / 1e6);
}
