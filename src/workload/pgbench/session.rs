//! A connection to a server, in as much of its protocol as simple queries need.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use platform::{Error, Result};

use super::cluster::ROLE;

const PROTOCOL_3: [u8; 4] = [0, 3, 0, 0];

pub struct Session(BufReader<UnixStream>);

/// A null is an empty text.
pub type Row = Vec<String>;

fn broken(error: io::Error) -> Error {
    Error::Failed(format!("the connection to the server failed: {error}"))
}

impl Session {
    /// The server must trust the socket.
    pub fn open(socket: &Path, application: &str) -> Result<Self> {
        let mut session = Self(BufReader::new(UnixStream::connect(socket).map_err(broken)?));
        let options =
            format!("user\0{ROLE}\0database\0postgres\0application_name\0{application}\0\0");
        session.ask(b"", &[&PROTOCOL_3, options.as_bytes()].concat())?;
        Ok(session)
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.ask(b"Q", &[sql.as_bytes(), b"\0"].concat())
    }

    /// The first column of the first row.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        Ok(self.query(sql)?.into_iter().flatten().next().unwrap_or_default())
    }

    /// A message is a letter, its length, and its body. The server's last says that it is ready.
    fn ask(&mut self, letter: &[u8], body: &[u8]) -> Result<Vec<Row>> {
        let length = (body.len() as u32 + 4).to_be_bytes();
        self.0.get_mut().write_all(&[letter, &length, body].concat()).map_err(broken)?;
        let mut rows = Vec::new();
        loop {
            let mut head = [0; 5];
            self.0.read_exact(&mut head).map_err(broken)?;
            let [letter, length @ ..] = head;
            let mut body = vec![0; u32::from_be_bytes(length).saturating_sub(4) as usize];
            self.0.read_exact(&mut body).map_err(broken)?;
            match letter {
                b'D' => rows.push(columns(body.get(2..).unwrap_or_default())),
                b'Z' => return Ok(rows),
                b'E' => {
                    let message =
                        body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(b"M"));
                    let message = String::from_utf8_lossy(message.unwrap_or_default());
                    return Err(Error::Failed(format!("the server said: {message}")));
                }
                _ => {}
            }
        }
    }
}

/// Each is its length, which is negative for a null, and its bytes.
fn columns(mut body: &[u8]) -> Row {
    let mut row = Row::new();
    while let Some((length, rest)) = body.split_first_chunk() {
        let (text, rest) =
            rest.split_at(rest.len().min(i32::from_be_bytes(*length).max(0) as usize));
        row.push(String::from_utf8_lossy(text).into());
        body = rest;
    }
    row
}
