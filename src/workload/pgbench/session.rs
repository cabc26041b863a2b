//! A connection to a server, in as much of its protocol as simple queries need.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use platform::{Error, Result};

use super::cluster::ROLE;

const PROTOCOL_3: [u8; 4] = [0, 3, 0, 0];

pub struct Session(BufReader<UnixStream>);

/// A null is an empty text.
pub type Row = Vec<String>;

/// An error that the server has sent.
pub struct Refusal {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub statements_done: usize,
}

/// The rows of each statement.
pub type Answer = Result<Vec<Vec<Row>>, Refusal>;

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        // The message may quote the user's SQL, so it is shown and not stored.
        eprintln!("{}", refusal.message);
        Self::Failed(format!("the server refused a query with SQLSTATE {}", refusal.code))
    }
}

fn broken(error: io::Error) -> Error {
    Error::Failed(format!("the connection to the server failed: {error}"))
}

impl Session {
    /// The server must trust the socket.
    pub fn open(socket: &Path, application: &str) -> Result<Self> {
        let mut session = Self(BufReader::new(UnixStream::connect(socket).map_err(broken)?));
        let options =
            format!("user\0{ROLE}\0database\0postgres\0application_name\0{application}\0\0");
        session.ask(b"", &[&PROTOCOL_3, options.as_bytes()].concat())??;
        Ok(session)
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        Ok(self.try_query(sql)??.concat())
    }

    pub fn try_query(&mut self, sql: &str) -> Result<Answer> {
        self.ask(b"Q", &[sql.as_bytes(), b"\0"].concat())
    }

    /// It may take long: a user's limit is meant for the transactions that are measured.
    pub fn try_and_roll_back(&mut self, sql: &str) -> Result<Answer> {
        self.query("BEGIN; SET LOCAL statement_timeout = 0")?;
        let answer = self.try_query(sql)?;
        self.query("ROLLBACK").map(|_| answer)
    }

    /// The session is of no more use if the time runs out.
    pub fn answers_within(&mut self, sql: &str, time: Duration) -> Result<bool> {
        let began = std::time::Instant::now();
        self.0.get_ref().set_read_timeout(Some(time)).map_err(broken)?;
        match self.query(sql) {
            Err(_) if began.elapsed() >= time => Ok(false),
            answer => answer.map(|_| true),
        }
    }

    /// It sends nothing, so the server must wake this session's backend by itself.
    pub fn is_notified_within(&mut self, time: Duration) -> Result<bool> {
        self.0.get_ref().set_read_timeout(Some(time)).map_err(broken)?;
        loop {
            match self.receive() {
                Ok((b'A', _)) => return Ok(true),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(broken(error)),
            }
        }
    }

    /// The first column of the first row.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        Ok(self.query(sql)?.into_iter().flatten().next().unwrap_or_default())
    }

    /// The server's last message says that it is ready, unless it hangs up after an error.
    fn ask(&mut self, letter: &[u8], body: &[u8]) -> Result<Answer> {
        let length = (body.len() as u32 + 4).to_be_bytes();
        self.0.get_mut().write_all(&[letter, &length, body].concat()).map_err(broken)?;
        let mut statements = Vec::new();
        let mut rows = Vec::new();
        let mut refusal = None;
        loop {
            match self.receive() {
                Ok((b'D', body)) => rows.push(columns(body.get(2..).unwrap_or_default())),
                Ok((b'C', _)) => statements.push(std::mem::take(&mut rows)),
                Ok((b'E', body)) => {
                    let [code, message] = [b"C", b"M"].map(|tag| field(&body, tag));
                    refusal = Some(Refusal { code, message, statements_done: statements.len() });
                }
                Ok((b'Z', _)) => return Ok(refusal.map_or(Ok(statements), Err)),
                Ok(_) => {}
                Err(error) => return Err(refusal.map_or(broken(error), Error::from)),
            }
        }
    }

    /// A message is a letter, its length, and its body.
    fn receive(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let mut head = [0; 5];
        self.0.read_exact(&mut head)?;
        let [letter, length @ ..] = head;
        let mut body = vec![0; u32::from_be_bytes(length).saturating_sub(4) as usize];
        self.0.read_exact(&mut body).map(|()| (letter, body))
    }
}

fn field(error: &[u8], tag: &[u8]) -> String {
    let text = error.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(tag));
    String::from_utf8_lossy(text.unwrap_or_default()).into()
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
