//! Finds the runs in what the user has named: files, directories or standard input.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::Header;
use super::input::Lines;
use super::limits::{MAX_BYTES, Tally, too_large};
use super::read::{begins_a_run, read_within};
use super::run::Run;

/// What one argument held.
pub struct Loaded {
    pub runs: Vec<Run>,
    pub is_directory: bool,
    /// The entries of a directory that are not named like result files.
    pub passed_over: Vec<String>,
}

pub fn load(path: &Path) -> Result<Loaded> {
    load_one(path, &mut Tally::default())
}

/// `-` is standard input. A directory stands for its result files.
pub fn load_all(paths: &[PathBuf]) -> Result<Vec<Loaded>> {
    let mut tally = Tally::default();
    paths.iter().map(|path| load_one(path, &mut tally)).collect()
}

fn load_one(path: &Path, tally: &mut Tally) -> Result<Loaded> {
    let mut loaded = Loaded { runs: Vec::new(), is_directory: false, passed_over: Vec::new() };
    if path == Path::new("-") {
        loaded.runs = read_within("stdin", io::stdin().lock(), tally)?;
    } else if path.is_dir() {
        let (results, passed_over) = entries(path)?;
        for name in results {
            loaded.runs.extend(read_file(&path.join(name), tally)?);
        }
        loaded.is_directory = true;
        loaded.passed_over = passed_over;
    } else {
        loaded.runs = read_file(path, tally)?;
    }
    Ok(loaded)
}

fn read_file(path: &Path, tally: &mut Tally) -> Result<Vec<Run>> {
    let name = path.display().to_string();
    let mut file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    let metadata = file.metadata()?;
    ensure!(metadata.len() <= MAX_BYTES, "{name}: {}", too_large());
    // Counting its lines is many times quicker than keeping them.
    if metadata.is_file() {
        let mut lines = Lines::new(&file).with_context(|| format!("cannot read {name}"))?;
        while lines
            .next()
            .map(|line| line.is_some())
            .map_err(|reason| anyhow!("{name}:{}: {reason}", lines.number))?
        {}
        (&file).rewind()?;
    }
    read_within(&name, &mut file, tally)
}

/// The result files, and the others. Hidden files, such as macOS's `._*`, are neither.
fn entries(directory: &Path) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let name = directory.display();
    let listed = fs::read_dir(directory).with_context(|| format!("cannot list {name}"))?;
    let mut names =
        listed.map(|entry| Ok(PathBuf::from(entry?.file_name()))).collect::<Result<Vec<_>>>()?;
    names.retain(|name| !name.to_string_lossy().starts_with('.'));
    names.sort();
    let is_result = |name: &PathBuf| {
        [".jsonl", ".jsonl.gz"]
            .iter()
            .any(|end| name.to_string_lossy().to_lowercase().ends_with(end))
    };
    let (results, others): (Vec<_>, Vec<_>) = names.into_iter().partition(is_result);
    let others: Vec<String> = others.iter().map(|name| name.display().to_string()).collect();
    ensure!(
        !results.is_empty(),
        "{name} holds no *.jsonl or *.jsonl.gz file{}\n  try: naming the files",
        others.first().map(|first| format!(", only others such as {first}")).unwrap_or_default()
    );
    Ok((results, others))
}

/// The header that a file begins with, if it is as it was written.
pub fn peek(path: &Path) -> Option<Header> {
    let mut lines = File::open(path).and_then(Lines::new).ok()?;
    serde_json::from_slice(lines.next().ok()??).ok()
}

/// Goes by the first lines, so that a damaged file or a mail is protected too.
pub fn looks_like_a_result(path: &Path) -> bool {
    let Ok(mut lines) = File::open(path).and_then(Lines::new) else { return false };
    (0..1000).map_while(|_| lines.next().ok().flatten().map(begins_a_run)).any(|begins| begins)
}
