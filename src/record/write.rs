//! Appends to a result file, which is valid after every line.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;

use super::Scrubber;
use super::lines::{Header, Line};
use super::run::Run;

const REMEDY: &str = "try: -o with a path in a writable directory";

pub struct Writer {
    file: File,
    length: u64,
    /// For a name that ends in `.gz`. It is flushed after each line.
    packer: Option<GzEncoder<Vec<u8>>>,
    scrubber: Scrubber,
    pub path: PathBuf,
    /// What the file holds.
    pub run: Run,
}

fn encode(line: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string(line).expect("a line is plain data") + "\n").into()
}

fn pack(packer: &mut Option<GzEncoder<Vec<u8>>>, line: &[u8]) -> io::Result<Vec<u8>> {
    let Some(packer) = packer else { return Ok(line.into()) };
    packer.write_all(line).and_then(|()| packer.flush())?;
    Ok(std::mem::take(packer.get_mut()))
}

fn begin(path: &Path, start: &[u8]) -> io::Result<File> {
    if path != Path::new("-") {
        return platform::file::create_whole(path, start);
    }
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(start)?;
    Ok(output)
}

impl Writer {
    /// `-` is standard output. Without a path, it makes a new name under `results/`.
    pub fn create(path: Option<&Path>, mut header: Header, scrubber: Scrubber) -> Result<Self> {
        let Some(path) = path.map(Path::to_owned) else {
            return Self::create_in("results".as_ref(), header, scrubber);
        };
        scrubber.header(&mut header);
        let is_gzip =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        let mut packer = is_gzip.then(|| GzEncoder::new(Vec::new(), Compression::default()));
        let start = pack(&mut packer, &encode(&header))?;
        let name = path.display();
        let file = begin(&path, &start).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => {
                anyhow!("{name} exists, and a result is never overwritten\n  try: another -o")
            }
            _ => anyhow!("cannot write {name}: {error}\n  {REMEDY}"),
        })?;
        Ok(Self {
            file,
            length: start.len() as u64,
            packer,
            scrubber,
            run: Run::new(header).map_err(anyhow::Error::msg)?,
            path,
        })
    }

    pub fn create_in(directory: &Path, header: Header, scrubber: Scrubber) -> Result<Self> {
        fs::create_dir_all(directory).map_err(|error| {
            anyhow!("cannot create {}: {error}\n  {REMEDY}", directory.display())
        })?;
        let name = format!("{}-{:.6}.jsonl", header.started.replace(':', ""), header.run);
        Self::create(Some(&directory.join(name)), header, scrubber)
    }

    /// Goes on with a plain file that holds one run.
    pub fn reopen(path: &Path, scrubber: Scrubber) -> Result<Self> {
        let run = super::load(path)?.runs.swap_remove(0);
        let file = File::options().read(true).append(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            length: file.metadata()?.len(),
            file,
            packer: None,
            scrubber,
            path: path.to_owned(),
            run,
        })
    }

    pub fn has_the_variants_of(&self, header: &Header) -> bool {
        let mut header = header.clone();
        self.scrubber.header(&mut header);
        header.variants == self.run.header.variants
    }

    pub fn is_standard_output(&self) -> bool {
        self.path == Path::new("-")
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

    pub fn append(&mut self, mut line: Line) -> Result<()> {
        self.scrubber.line(&mut line);
        let text = encode(&line);
        let bytes = pack(&mut self.packer, &text)?;
        self.write(&bytes)?;
        // By way of the bytes, so that a report made now is the one that the file will give.
        self.run.add(serde_json::from_slice(&text)?).map_err(anyhow::Error::msg)?;
        self.check_not_deleted()
    }

    /// Ends a gzip stream. Readers take one that lacks this as cut off.
    pub fn finish(&mut self) -> Result<()> {
        self.packer.take().map_or(Ok(()), |packer| self.write(&packer.finish()?))
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if let Err(error) = self.file.write_all(bytes) {
            // If this fails too, readers still take a cut-off last line.
            if !self.is_standard_output() {
                let _ = self.file.set_len(self.length);
            }
            self.packer = None;
            bail!(
                "cannot write {}: {error}; the {} finished trials are kept\n  try: freeing space, or -o on another disk",
                self.path.display(),
                self.run.trial_count()
            );
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn check_not_deleted(&mut self) -> Result<()> {
        if self.is_standard_output() || self.file.metadata()?.nlink() > 0 {
            return Ok(());
        }
        let name = self.path.display().to_string();
        // Its directory may have gone too, or another file may have its name by now.
        let mut places =
            [self.path.clone(), format!("rescued-{:.6}.jsonl", self.run.header.run).into()]
                .into_iter();
        let Some((mut copy, path)) =
            places.find_map(|path| Some((File::create_new(&path).ok()?, path)))
        else {
            bail!("{name} was deleted during the run, and cannot be made again\n  {REMEDY}");
        };
        self.file.rewind().and_then(|()| io::copy(&mut self.file, &mut copy))?;
        self.file = copy;
        self.path = path;
        bail!(
            "{name} was deleted during the run, which ends here\n  try: running again, and leaving the file alone"
        )
    }
}
