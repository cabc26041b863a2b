//! Linux's log and its taint, as far as this user may read them.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, OpenOptionsExt};

pub struct KernelLog {
    messages: Option<File>,
    taint: Option<File>,
}

impl KernelLog {
    /// It stands at the oldest message.
    pub fn open() -> Self {
        let messages = File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/dev/kmsg");
        Self { messages: messages.ok(), taint: File::open("/proc/sys/kernel/tainted").ok() }
    }

    pub fn skip_to_the_end(&mut self) {
        if let Some(file) = &mut self.messages {
            let _ = file.seek(SeekFrom::End(0));
        }
    }

    /// The messages since the last call.
    pub fn news(&mut self) -> Option<Vec<String>> {
        let file = self.messages.as_mut()?;
        let mut messages = Vec::new();
        // Each read gives one record: some numbers, a semicolon and the message.
        let mut buffer = [0; 8192];
        loop {
            match file.read(&mut buffer) {
                Ok(length @ 1..) => {
                    let record = String::from_utf8_lossy(&buffer[..length]);
                    let first_line = record.lines().next().and_then(|line| line.split_once(';'));
                    messages.extend(first_line.map(|(_, message)| message.to_owned()));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Some(messages),
                // Some were overwritten, and it goes on with the oldest that is left.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
                // A container may have put /dev/null there.
                _ => return None,
            }
        }
    }

    /// One bit for each reason.
    pub fn taint(&self) -> Option<u64> {
        let mut buffer = [0; 32];
        let length = self.taint.as_ref()?.read_at(&mut buffer, 0).ok()?;
        str::from_utf8(&buffer[..length]).ok()?.trim().parse().ok()
    }
}
