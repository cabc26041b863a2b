//! The directory in which a run keeps the files of its workloads, the old values of its knobs, or
//! the QEMU plugin while that is compiled.
//!
//! Its maker holds a lock in it, so that one without a living owner can be told and removed.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::unistd::geteuid;

use super::janitor::{self, Janitor, PREFIX, has_our_name};
use super::tunable::Journal;

const LOCK: &str = "lock";
/// The path of a Unix socket within it must fit in 104 bytes.
const LONGEST_PARENT: usize = 55;

pub struct Scratch {
    pub path: PathBuf,
    /// Before the lock, so that the directory stays locked until it has been removed.
    _janitor: Janitor,
    _lock: File,
}

/// TMPDIR, unless a server could not have its socket there.
fn parent() -> PathBuf {
    let usual = fs::canonicalize(env::temp_dir()).unwrap_or_else(|_| env::temp_dir());
    let is_open = |path: &Path| path.metadata().is_ok_and(|found| found.mode() & 0o001 != 0);
    // These would need quoting in a list of sockets, or in a connection string.
    let is_plain = !usual.to_string_lossy().contains([',', '"', '\'', '\\']);
    let suits = is_plain
        && usual.as_os_str().len() <= LONGEST_PARENT
        && (!geteuid().is_root() || usual.ancestors().all(is_open));
    if suits { usual } else { "/tmp".into() }
}

impl Scratch {
    /// Its janitor keeps the `locks` until it has cleared up.
    pub fn create(locks: &[File]) -> io::Result<Self> {
        let path = parent().join(format!("{PREFIX}wl.{:012x}", fastrand::u64(..1 << 48)));
        let janitor = Janitor::start(&path, locks)?;
        fs::create_dir(&path)?;
        // Root's servers run as another user, who must be able to pass through.
        fs::set_permissions(
            &path,
            Permissions::from_mode(if geteuid().is_root() { 0o711 } else { 0o700 }),
        )?;
        // It gets its name only when it is held.
        let lock = tempfile::NamedTempFile::new_in(&path)?;
        lock.as_file().lock()?;
        Ok(Self { _janitor: janitor, _lock: lock.persist(path.join(LOCK))?, path })
    }
}

/// Removes those of this user whose run and janitor were both killed.
pub fn remove_abandoned() {
    for entry in fs::read_dir(parent()).into_iter().flatten().flatten() {
        let is_ours = has_our_name(&entry.path())
            && entry
                .metadata()
                .is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw());
        if is_ours && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let mut journal = Journal::read(&entry.path());
            if journal.is_in_force() {
                eprintln!(
                    "warning: a run that was killed has left a knob set, which now gets its old value back"
                );
                for problem in journal.restore() {
                    eprintln!("warning: {problem}");
                }
            }
            janitor::remove_scratch(&entry.path());
        }
    }
}
