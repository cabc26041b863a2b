//! Reads gzip as `zcat` does: member after member, and past the padding that tapes and mail add.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

pub struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Members<R> {
    pub fn new(source: R) -> Self {
        Self(Some(GzDecoder::new(source)))
    }
}

/// Tells whether anything follows it.
fn skip_padding(source: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffer = source.fill_buf()?;
        match buffer.iter().take_while(|byte| b"\0\r\n ".contains(byte)).count() {
            0 => return Ok(!buffer.is_empty()),
            padding => source.consume(padding),
        }
    }
}

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            match member.read(buffer) {
                Ok(0) if !buffer.is_empty() => {
                    let has_more = skip_padding(member.get_mut())?;
                    self.0 = self
                        .0
                        .take()
                        .filter(|_| has_more)
                        .map(|ended| GzDecoder::new(ended.into_inner()));
                }
                // A crash leaves zeros in place of what was still to be written.
                Err(_)
                    if member.get_mut().fill_buf()?.starts_with(&[0])
                        && !skip_padding(member.get_mut())? =>
                {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                outcome => return outcome,
            }
        }
        Ok(0)
    }
}
