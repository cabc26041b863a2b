//! Ends the servers of a trial that could not, and removes what a killed server leaves.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use platform::ipc::{self, Key, Segment};

use super::cluster::HOME;

/// A server gives its backends five seconds to quit.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(10);
/// Its SysV keys count up from the inode of its data directory.
const MAX_KEYS: Key = 1024;

pub fn end_servers(scratch: &Path) {
    for data in fs::read_dir(scratch.join(HOME)).into_iter().flatten().flatten() {
        end_server(&data.path());
    }
}

/// The file of a server has its process id first, negative without a postmaster, and on the
/// seventh line the key and the id of its segment.
fn end_server(data: &Path) -> Option<()> {
    let file = fs::read_to_string(data.join("postmaster.pid")).ok()?;
    let server = Pid::from_raw(file.lines().next()?.trim_start_matches('-').parse().ok()?);
    let id = file.lines().nth(6)?.split_whitespace().nth(1)?.parse().ok()?;
    // Only that segment shows that the process id is still the server's.
    let is_running = || Segment::find(id, server).is_some_and(|segment| segment.is_in_use);
    if is_running() {
        let _ = kill(server, Signal::SIGQUIT);
        // It may have been stopped between two turns.
        for process in platform::process::children_of(server).into_iter().chain([server]) {
            let _ = kill(process, Signal::SIGCONT);
        }
    }
    for _ in (0..PATIENCE.div_duration_f64(PAUSE) as u32).take_while(|_| is_running()) {
        thread::sleep(PAUSE);
    }
    let first = data.metadata().ok()?.ino() as Key;
    ipc::remove_marked_sets((0..MAX_KEYS).map(|offset| first.wrapping_add(offset)), server);
    Segment::find(id, server).map(Segment::remove)
}
