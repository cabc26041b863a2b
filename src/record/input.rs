//! Undoes what mail and archives do to a file, and gives its lines.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

/// A header has a few dozen bytes for each CPU of each variant.
const LONGEST_LINE: u64 = 4 << 20;
/// For one input, after decompression.
pub const MOST_BYTES: u64 = 1 << 30;
const MOST_LINES: usize = 5_000_000;

const GZIP: &[u8] = &[0x1f, 0x8b];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn too_large() -> String {
    format!(
        "more than {} MiB or {MOST_LINES} lines is not read; try: fewer runs in one file",
        MOST_BYTES >> 20
    )
}

pub struct Lines<'a> {
    source: Box<dyn BufRead + 'a>,
    line: Vec<u8>,
    bytes: u64,
    pub number: usize,
    /// The compressed stream ended early.
    pub cut_off: bool,
}

impl<'a> Lines<'a> {
    pub fn new(mut source: impl Read + 'a) -> io::Result<Self> {
        let mut start = Vec::new();
        source.by_ref().take(2).read_to_end(&mut start)?;
        let (gzipped, whole) = (start == GZIP, Cursor::new(start).chain(source));
        let plain: Box<dyn Read> =
            if gzipped { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) };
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
                Ok(length) if length as u64 > LONGEST_LINE => {
                    return Err(format!(
                        "the line is longer than the limit of {} MiB",
                        LONGEST_LINE >> 20
                    ));
                }
                Ok(length) => self.bytes += length as u64,
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.cut_off = true,
                Err(error) => return Err(error.to_string()),
            }
            if self.bytes > MOST_BYTES || self.number > MOST_LINES {
                return Err(too_large());
            }
            if !bare(&self.line).is_empty() {
                return Ok(Some(bare(&self.line)));
            }
        }
        Ok(None)
    }
}

/// Concatenated files bring byte-order marks to any line.
fn bare(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii()
}
