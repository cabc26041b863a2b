//! What criterion's own arguments ask of the trials. criterion checks them, but tells nobody.

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

const HANDOVER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/handover.json");
const QUICK_ROUNDS: &str = "2";
/// Set for the copy of a bench that `wanted_ids` starts.
const ANNOUNCE: &str = "WAITBENCH_ANNOUNCE_IDS";

fn words() -> Vec<String> {
    std::env::args().skip(1).collect()
}

pub fn has(flag: &str) -> bool {
    words().iter().any(|word| word == flag)
}

fn value(flags: &[&str]) -> Option<String> {
    let words = words();
    let at = |index: usize, flag: &str| match words[index].strip_prefix(flag)? {
        "" => words.get(index + 1).cloned(),
        rest if flag.len() == 2 => Some(rest.trim_start_matches('=').into()),
        rest => rest.strip_prefix('=').map(String::from),
    };
    (0..words.len()).find_map(|index| flags.iter().find_map(|flag| at(index, flag)))
}

/// `cargo test --benches` tries each case once, which is no result.
pub fn is_measuring() -> bool {
    has("--bench") && !has("--test")
}

/// Whether criterion will want samples.
pub fn needs_trials() -> bool {
    !has("--list") && value(&["--load-baseline"]).is_none()
}

/// criterion's list cuts an id at 100 bytes, so the whole one goes on the line before.
pub fn announce(id: &str) {
    if std::env::var_os(ANNOUNCE).is_some() {
        println!("{id}");
    }
}

/// The ids that pass criterion's filter, as this bench lists them when asked.
pub fn wanted_ids() -> Vec<String> {
    let mut words = words();
    if let Some(at) = words.iter().position(|word| word.starts_with("--profile-time")) {
        words.drain(at..at + 1 + usize::from(words[at] == "--profile-time"));
    }
    words.retain(|word| word != "--test");
    let mut bench = Command::new(std::env::current_exe().expect("our own path"));
    bench.args(words).arg("--list").env(ANNOUNCE, "1");
    String::from_utf8_lossy(&bench.output().expect("we can start").stdout)
        .lines()
        .tuple_windows()
        .filter(|(_, next)| next.ends_with(": benchmark"))
        .map(|(id, _)| id.into())
        .collect()
}

/// Our baselines lie beside criterion's, and have the same names.
fn baseline_file(name: &str, bench: &str) -> String {
    let beside_tmp = || Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("criterion");
    let home = std::env::var_os("CRITERION_HOME").map_or_else(beside_tmp, PathBuf::from);
    format!("{}/waitbench/{name}/{bench}.jsonl", home.display())
}

/// The arguments for `waitbench bench`.
pub fn for_the_trials(bench: &str) -> Vec<String> {
    let compared = value(&["--baseline", "--baseline-lenient", "-b"]);
    let saved = value(&["--save-baseline", "-s"]).unwrap_or("base".into());
    let uses_baselines =
        is_measuring() && !has("--discard-baseline") && value(&["--profile-time"]).is_none();
    let rounds = match () {
        () if !is_measuring() => Some("1".into()),
        () if has("--quick") => Some(QUICK_ROUNDS.into()),
        () => value(&["--sample-size"]),
    };
    let options = [
        (
            "--directory",
            Some(if is_measuring() { "results" } else { env!("CARGO_TARGET_TMPDIR") }.into()),
        ),
        // The copy that `wanted_ids` starts has another parent, and would pass for a new `cargo bench`.
        ("--handover", needs_trials().then(|| HANDOVER.into())),
        ("--seconds-per-case", value(&["--measurement-time", "--profile-time"])),
        ("--rounds", rounds),
        (
            "--baseline",
            uses_baselines.then(|| baseline_file(compared.as_ref().unwrap_or(&saved), bench)),
        ),
        ("--save", (uses_baselines && compared.is_none()).then(|| baseline_file(&saved, bench))),
    ];
    options.into_iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value?))).collect()
}
