//! Where and in what format a report goes.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::record;
use crate::report::{Extent, Format, Report, printable};

#[derive(clap::Args)]
pub struct Destination {
    /// The format [default: by the extension of -o, or text]
    #[arg(long, value_name = "F")]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    extent: Extent,
}

impl Destination {
    /// Refuses a name that gives no format, before anything is measured.
    pub fn new(format: Option<Format>, output: Option<PathBuf>) -> Result<Self> {
        let destination = Self { format, output, extent: Extent::default() };
        destination.format()?;
        Ok(destination)
    }
    fn file(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|path| path.as_os_str() != "-")
    }

    pub fn format(&self) -> Result<Format> {
        let Some(path) = self.file().filter(|_| self.format.is_none()) else {
            return Ok(self.format.unwrap_or(Format::Text));
        };
        Format::of(path).with_context(|| {
            let known = Format::EXTENSIONS.map(|(extension, _)| extension).join(", ");
            format!(
                "the extension of {} names no format\n  try: --format, or one of {known}",
                path.display()
            )
        })
    }

    pub fn deliver(&self, report: Report<'_, '_>) -> Result<()> {
        let format = self.format()?;
        let bytes = report.render(format, &self.extent)?;
        if !format.has_room_for_warnings() {
            let caveats = report.caveats();
            for warning in caveats.distinct_warnings().iter() {
                tell(&format!("warning: {}", printable(&warning.text())));
            }
            if !caveats.skipped.is_empty() {
                tell("warning: Some cases were skipped. The text format says which, and why.");
            }
        }
        let Some(path) = self.file() else {
            ensure!(
                format != Format::Png || !io::stdout().is_terminal(),
                "a terminal cannot show a PNG\n  try: -o plot.png"
            );
            return print(&bytes);
        };
        let is_result = path.is_file() && record::looks_like_a_result(path);
        ensure!(
            !is_result,
            "{} holds results, which are never overwritten\n  try: another -o",
            path.display()
        );
        replace(path, &bytes).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A write that fails leaves what was there.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    let old = fs::metadata(&path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let permissions = old.map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
    let directory = Path::new(".").join(path.parent().unwrap_or(&path));
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(directory)?;
    draft.as_file_mut().write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Reads the user's files, and says what their directories hold besides.
pub fn load(paths: &[PathBuf]) -> Result<Vec<record::Loaded>> {
    let all = record::load_all(paths)?;
    for (path, others) in
        paths.iter().zip(&all).map(|(path, loaded)| (path.display(), &loaded.passed_over))
    {
        let (named, more) = others.split_at(others.len().min(5));
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        if !named.is_empty() {
            tell(&format!(
                "warning: passed over in {path}, as not *.jsonl or *.jsonl.gz: {}{more}",
                named.join(", ")
            ));
        }
    }
    Ok(all)
}

/// A reader that has had enough is no error.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to standard output")
        }
        _ => Ok(()),
    }
}

/// Writes to standard error, which a hangup may have taken away.
pub fn tell(message: &str) {
    let text: String = message.lines().map(|line| printable(line) + "\n").collect();
    let _ = io::stderr().write_all(text.as_bytes());
}
