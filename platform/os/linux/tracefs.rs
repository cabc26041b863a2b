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
            *offset = offset_of(&format, field)?;
        }
        Some(Self { id: super::text::field(&format, "ID")?.parse().ok()?, offsets })
    }
}

/// The length of an array is spelt as a number in some kernels, and as a name in others.
fn offset_of(format: &str, field: &str) -> Option<usize> {
    for (declaration, rest) in format.lines().filter_map(|line| line.split_once(";\toffset:")) {
        if declaration.rsplit(' ').next()?.split('[').next() == Some(field) {
            return rest.split(';').next()?.parse().ok();
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_however_its_length_is_spelt() {
        for length in ["16", "TASK_COMM_LEN"] {
            let format = format!(
                "\tfield:char prev_comm[{length}];\toffset:8;\tsize:16;\n\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\n"
            );
            let offsets = ["prev_comm", "prev_pid", "pid"].map(|field| offset_of(&format, field));
            assert_eq!(offsets, [Some(8), Some(24), None]);
        }
    }
}
