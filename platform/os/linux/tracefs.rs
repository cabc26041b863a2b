//! How the kernel describes its tracepoints.

use std::fs;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

pub const PERF_TYPE_TRACEPOINT: u32 = 2;
pub const PERF_SAMPLE_RAW: u64 = 1 << 10;
const TRACEFS: &str = "/sys/kernel/tracing";

pub struct Tracepoint<const FIELDS: usize> {
    pub id: u64,
    /// Where its data has each field.
    pub offsets: [usize; FIELDS],
}

/// Mounts tracefs where only this process sees it.
fn mount_privately() -> nix::Result<()> {
    const NONE: Option<&str> = None;
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    mount(Some("tracefs"), TRACEFS, Some("tracefs"), MsFlags::empty(), NONE)
}

impl<const FIELDS: usize> Tracepoint<FIELDS> {
    /// Call it while the process has one thread.
    pub fn find(name: &str, fields: [&str; FIELDS]) -> Option<Self> {
        let read =
            |tracefs: &str| fs::read_to_string(format!("{tracefs}/events/{name}/format")).ok();
        let format = read(TRACEFS)
            .or_else(|| read("/sys/kernel/debug/tracing"))
            .or_else(|| mount_privately().ok().and_then(|()| read(TRACEFS)))?;
        let mut offsets = [0; FIELDS];
        for (offset, field) in offsets.iter_mut().zip(fields) {
            *offset = format
                .split_once(&format!(" {field};\toffset:"))?
                .1
                .split(';')
                .next()?
                .parse()
                .ok()?;
        }
        Some(Self { id: super::text::field(&format, "ID")?.parse().ok()?, offsets })
    }
}
