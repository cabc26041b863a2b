//! Memory in use, from Linux's `/proc`. Elsewhere nothing is known.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;

pub const UNTOLD: &str = "this system does not tell private memory from shared";

/// What a process has to itself, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    pub private: u64,
    /// The peak of all its memory, less what it now shares. So it is right if that has not shrunk.
    pub peak_private: u64,
}

impl Memory {
    /// `process` is an id, or `self`.
    pub fn of(process: impl Display) -> Option<Self> {
        Self::parse(&read(&format!("/proc/{process}/status"))?)
    }

    fn parse(status: &str) -> Option<Self> {
        let private = bytes(status, "RssAnon:")?;
        let shared = bytes(status, "VmRSS:")?.saturating_sub(private);
        Some(Self { private, peak_private: bytes(status, "VmHWM:")?.saturating_sub(shared) })
    }
}

/// That of the machine, which every system tells.
pub fn physical() -> u64 {
    // SAFETY: sysconf only reads.
    let of = |name| unsafe { libc::sysconf(name) }.max(0) as u64;
    of(libc::_SC_PHYS_PAGES) * of(libc::_SC_PAGESIZE)
}

pub fn has_huge_pages(process: impl Display) -> bool {
    let status = read(&format!("/proc/{process}/status")).unwrap_or_default();
    bytes(&status, "HugetlbPages:").is_some_and(|bytes| bytes > 0)
}

/// The kernel's objects, without the caches that it drops when it needs room.
pub fn unreclaimable_slab() -> Option<u64> {
    bytes(&read("/proc/meminfo")?, "SUnreclaim:")
}

/// These files tell no size, and a buffer that has to grow costs each trial many calls.
fn read(path: &str) -> Option<String> {
    let mut text = Vec::with_capacity(4096);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut text).ok()?;
    Some(String::from_utf8_lossy(&text).into())
}

fn bytes(text: &str, name: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(1024 * value.trim().strip_suffix(" kB")?.parse::<u64>().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_buffers_count_neither_as_private_nor_towards_the_peak() {
        let status =
            "VmHWM:\t  9000 kB\nVmRSS:\t  8000 kB\nRssAnon:\t  1000 kB\nRssShmem:\t  7000 kB\n";
        assert_eq!(
            Memory::parse(status),
            Some(Memory { private: 1_024_000, peak_private: 2_048_000 })
        );
        assert_eq!(Memory::parse("State:\tZ (zombie)\n"), None);
    }
}
