//! The versions of the source that a review compares.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

use super::Repository;
use super::git::output;

const MAX_BYTES: u64 = 64 << 20;
/// Each is a build, and a side of every round.
const MAX_SIDES: usize = 32;
const ENDINGS: [&str; 5] = ["patch", "diff", "mbox", "mbx", "eml"];

pub struct Version {
    pub name: String,
    pub tree: String,
    /// That of its patch. The base has none.
    pub subject: Option<String>,
}

/// The base, and then either the whole of `new` or each step of it.
pub fn versions(
    repository: &Repository,
    base: &str,
    new: &str,
    each: bool,
) -> Result<Vec<Version>> {
    let tree = repository.tree_of(base)?;
    let mut steps = if Path::new(new).exists()
        && !(Path::new(new).is_dir() && repository.commit(new).is_some())
    {
        apply(repository, &tree, new.as_ref())?
    } else {
        let commit = repository.commit(new).with_context(|| {
            format!("{new} is neither a file nor a revision\n  try: a revision, a patch, an mbox, or a directory of patches")
        })?;
        commits(repository, base, &commit)?
    };
    if !each {
        let (count, first) = (steps.len(), steps[0].1.clone());
        steps.drain(..count - 1);
        steps[0].1 = if count > 1 { format!("{first}, and {} more", count - 1) } else { first };
    }
    ensure!(
        steps.len() < MAX_SIDES,
        "--each would make {} sides\n  try: a series of fewer than {MAX_SIDES}",
        steps.len()
    );
    ensure!(
        steps.iter().any(|(own, _)| *own != tree),
        "{new} changes nothing in the base\n  try: the revision before it as BASE"
    );
    let mut versions = vec![Version { name: "base".into(), tree, subject: None }];
    for (number, (tree, subject)) in (1..).zip(steps) {
        let name = if each { format!("patch-{number}") } else { "new".into() };
        versions.push(Version { name, tree, subject: Some(subject) });
    }
    Ok(versions)
}

/// Each as its tree and its subject. There is at least one, even if `new` does not descend from `base`.
fn commits(repository: &Repository, base: &str, new: &str) -> Result<Vec<(String, String)>> {
    let log = |range: &[&str]| {
        repository
            .ask(&[&["log", "--no-show-signature", "--format=%T %h %s"], range, &["--"]].concat())
    };
    let mut lines = log(&["--reverse", "--first-parent", &format!("{base}..{new}")])?;
    if lines.is_empty() {
        lines = log(&["-1", new])?;
    }
    Ok(lines
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(tree, subject)| (tree.into(), subject.into()))
        .collect())
}

/// The same for the patches of a file or a directory.
fn apply(repository: &Repository, base: &str, path: &Path) -> Result<Vec<(String, String)>> {
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files = fs::read_dir(path)?.flatten().map(|entry| entry.path()).sorted().collect();
        files.retain(|file| {
            file.extension()
                .is_some_and(|own| ENDINGS.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
        });
    }
    let [message, patch] = ["message", "patch"].map(|name| repository.ours.join(name));
    let mut steps: Vec<(String, String)> = Vec::new();
    for file in files {
        for mail in
            mails(repository, &file).with_context(|| format!("cannot read {}", file.display()))?
        {
            let mut mailinfo = repository.git(["mailinfo", "--quoted-cr=strip"]);
            let head = output(mailinfo.args([&message, &patch]).stdin(File::open(mail)?))?;
            let subject = head.lines().find_map(|line| line.strip_prefix("Subject: "));
            let subject = subject
                .map_or(file.file_name().unwrap_or_default().display().to_string(), String::from);
            // A cover letter has none, and neither has a reply.
            let text = String::from_utf8_lossy(&fs::read(&patch)?).into_owned();
            if !text.lines().any(|line| line.starts_with("@@ ") || line.starts_with("diff ")) {
                continue;
            }
            match repository.apply(steps.last().map_or(base, |(tree, _)| tree), &patch) {
                Ok(tree) => steps.push((tree, subject)),
                Err(error) => bail!(
                    "'{subject}' does not apply\n  | {error}\n  try: the revision that it was made for as BASE, or the raw mail \
                     if a mail program has wrapped its lines or changed its tabs"
                ),
            }
        }
    }
    ensure!(
        !steps.is_empty(),
        "{} holds no patch\n  try: a unified diff or its mail, as plain text and not packed; in a directory, as *.{}",
        path.display(),
        ENDINGS.join(", *.")
    );
    Ok(steps)
}

/// A file that is no mbox counts as one mail.
fn mails(repository: &Repository, file: &Path) -> Result<Vec<PathBuf>> {
    let mut bytes = Vec::new();
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(file)?);
    decoded.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "it is longer than {} MiB\n  try: applying it, and giving the revision",
        MAX_BYTES >> 20
    );
    if bytes.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    // An editor may have dropped the last line's end.
    bytes.extend((!bytes.ends_with(b"\n")).then_some(b'\n'));
    let [mbox, directory] = ["mbox", "mails"].map(|name| repository.ours.join(name));
    fs::write(&mbox, bytes)?;
    let _ = fs::remove_dir_all(&directory);
    fs::create_dir(&directory)?;
    output(
        repository
            .git(["mailsplit", "-b", "-d6", "-omails"])
            .current_dir(&repository.ours)
            .arg(mbox),
    )?;
    Ok(fs::read_dir(directory)?.flatten().map(|entry| entry.path()).sorted().collect())
}
