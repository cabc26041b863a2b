//! Appends to a result file, which is valid after every line.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;

use super::{Header, Line, Run};

const REMEDY: &str = "try: -o with a path in a writable directory";

pub struct Writer {
    file: File,
    length: u64,
    pub path: PathBuf,
    /// What the file holds.
    pub run: Run,
}

fn encode(line: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string(line).expect("a line is plain data") + "\n").into()
}

impl Writer {
    /// Without a path, it makes a new name under `results/`.
    pub fn create(path: Option<&Path>, header: Header) -> Result<Self> {
        let Some(path) = path.map(Path::to_owned) else {
            return Self::create_in("results".as_ref(), header);
        };
        let (line, name) = (encode(&header), path.display());
        let file =
            platform::file::create_whole(&path, &line).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => {
                    anyhow!("{name} exists, and a result is never overwritten\n  try: another -o")
                }
                _ => anyhow!("cannot write {name}: {error}\n  {REMEDY}"),
            })?;
        Ok(Self {
            file,
            length: line.len() as u64,
            run: Run::new(header).map_err(anyhow::Error::msg)?,
            path,
        })
    }

    pub fn create_in(directory: &Path, header: Header) -> Result<Self> {
        fs::create_dir_all(directory).map_err(|error| {
            anyhow!("cannot create {}: {error}\n  {REMEDY}", directory.display())
        })?;
        let name = format!("{}-{:.6}.jsonl", header.started.replace(':', ""), header.run);
        Self::create(Some(&directory.join(name)), header)
    }

    /// Goes on with a file that holds one run.
    pub fn reopen(path: &Path) -> Result<Self> {
        let run = super::load(path)?.runs.swap_remove(0);
        let file = File::options().append(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { length: file.metadata()?.len(), file, path: path.to_owned(), run })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// A file of the lines that came since the file had this length.
    pub fn excerpt(&self, start: u64) -> Result<Vec<u8>> {
        let all =
            fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok([&encode(&self.run.header), all.get(start as usize..).unwrap_or_default()].concat())
    }

    pub fn append(&mut self, line: &Line) -> Result<()> {
        let bytes = encode(line);
        if let Err(error) = self.file.write_all(&bytes) {
            // If this fails too, readers still take a cut-off last line.
            let _ = self.file.set_len(self.length);
            return Err(anyhow!(
                "cannot write {}: {error}; the {} finished trials are kept\n  try: freeing space, or -o on another disk",
                self.path.display(),
                self.run.trial_count(),
            ));
        }
        self.length += bytes.len() as u64;
        // By way of the bytes, so that a report made now is the one that the file will give.
        self.run.add(serde_json::from_slice(&bytes)?).map_err(anyhow::Error::msg)
    }
}
