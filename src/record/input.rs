//! Undoes what mail and archives do to a file, and gives its lines.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::gzip::Members;
use super::limits::{LONGEST_LINE, MAX_BYTES, MAX_LINES, too_large};

/// What is not read, by its usual extension, with the command that makes it readable.
pub const UNPACKERS: [(&str, &str); 7] = [
    ("xz", "xz -dc FILE | waitbench report -"),
    ("zst", "zstd -dc FILE | waitbench report -"),
    ("bz2", "bzip2 -dc FILE | waitbench report -"),
    ("lz4", "lz4 -dc FILE | waitbench report -"),
    ("tar", "tar -xf FILE, and then naming what it held"),
    ("zip", "unzip FILE, and then naming what it held"),
    ("7z", "7z x FILE, and then naming what it held"),
];

pub struct Lines<'a> {
    source: Box<dyn BufRead + 'a>,
    line: Vec<u8>,
    bytes: u64,
    pub number: usize,
    /// The compressed stream ended early.
    pub cut_off: bool,
}

/// Gives the extension that its contents suggest, and all of it again.
fn identify<'a>(mut source: impl Read + 'a) -> io::Result<(&'static str, Box<dyn Read + 'a>)> {
    let mut start = Vec::new();
    match source.by_ref().take(512).read_to_end(&mut start) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok((
            infer::get(&start).map_or("", |kind| kind.extension()),
            Box::new(Cursor::new(start).chain(source)),
        )),
    }
}

impl<'a> Lines<'a> {
    pub fn new(source: impl Read + 'a) -> io::Result<Self> {
        let (kind, plain) = match identify(source)? {
            ("gz", packed) => identify(Members::new(BufReader::new(packed)))?,
            other => other,
        };
        if let Some((_, command)) = UNPACKERS.iter().find(|(extension, _)| *extension == kind) {
            return Err(io::Error::other(format!(
                "it is packed as {kind}, and only gzip is read\n  try: {command}"
            )));
        }
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
        let source = Box::new(BufReader::with_capacity(1 << 16, decoded));
        Ok(Self { source, line: Vec::new(), bytes: 0, number: 0, cut_off: false })
    }

    /// The next line that is not blank.
    pub fn next(&mut self) -> Result<Option<&[u8]>, String> {
        while !self.cut_off {
            self.line.clear();
            self.number += 1;
            match self.source.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut self.line) {
                Ok(0) => break,
                Ok(length) if length as u64 > LONGEST_LINE && !self.line.ends_with(&[0; 512]) => {
                    return Err(format!(
                        "the line is longer than the limit of {} MiB",
                        LONGEST_LINE >> 20
                    ));
                }
                Ok(length) => self.bytes += length as u64,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.cut_off = true,
                Err(error) => return Err(error.to_string()),
            }
            if self.bytes > MAX_BYTES || self.number > MAX_LINES {
                return Err(too_large());
            }
            if !bare(&self.line).is_empty() {
                return Ok(Some(bare(&self.line)));
            }
        }
        Ok(None)
    }
}

/// A crash leaves zeros at the end of a file. Concatenation brings those, and byte-order marks, to any line.
pub fn bare(line: &[u8]) -> &[u8] {
    const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
    let line = line.strip_suffix(BYTE_ORDER_MARK).unwrap_or(line);
    let is_content = |byte: &u8| *byte > b' ';
    let end = line.iter().rposition(is_content).map_or(0, |last| last + 1);
    let line = &line[line[..end].iter().position(is_content).unwrap_or(0)..end];
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}
