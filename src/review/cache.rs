//! Where trees and their builds are kept between reviews. One review has it at a time.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// Beyond it, what has been unused for longest goes. What the present review needs always stays.
const MAX_BYTES: u64 = 12 << 30;
/// An entry without this file is being made, or its making was interrupted.
const FINISHED: &str = "finished";

pub struct Cache {
    pub path: PathBuf,
    pub lock: File,
    opened: SystemTime,
}

/// A directory of the cache.
pub struct Entry(pub PathBuf);

impl Entry {
    pub fn is_finished(&self) -> bool {
        self.0.join(FINISHED).exists()
    }

    pub fn begin(&self) -> Result<()> {
        Ok(if self.is_finished() { fs::remove_file(self.0.join(FINISHED)) } else { Ok(()) }?)
    }

    pub fn finish(&self) -> Result<()> {
        Ok(fs::write(self.0.join(FINISHED), "")?)
    }
}

fn bytes_in(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    let inside =
        found.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten().flatten();
    512 * found.blocks() + inside.map(|entry| bytes_in(&entry.path())).sum::<u64>()
}

impl Cache {
    pub fn open() -> Result<Self> {
        let named =
            std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let home = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let path = home
            .context("there is no home for a cache\n  try: setting XDG_CACHE_HOME")?
            .join("waitbench");
        let lock = fs::create_dir_all(&path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| {
            format!("cannot write {}\n  try: another XDG_CACHE_HOME", path.display())
        })?;
        if lock.try_lock().is_err() {
            eprintln!("Waiting for another review, which would disturb this one");
            lock.lock()?;
        }
        Ok(Self { path, lock, opened: SystemTime::now() })
    }

    /// One that was not finished is emptied.
    pub fn entry(&self, kind: &str, key: &str) -> Result<Entry> {
        let entry =
            Entry(self.path.join(format!("{kind}-{:.16}", format!("{:x}", Sha256::digest(key)))));
        if !entry.is_finished() && entry.0.exists() {
            fs::remove_dir_all(&entry.0)?;
        }
        fs::create_dir_all(&entry.0)?;
        File::create(entry.0.join("used"))?.set_modified(self.opened)?;
        Ok(entry)
    }

    /// Keeps to the bound, and tells the size.
    pub fn tidy(&self) -> Result<String> {
        let left = evict(&self.path, MAX_BYTES, self.opened)?;
        let gibibytes = |bytes: u64| bytes as f64 / f64::from(1 << 30);
        Ok(format!(
            "{} holds {:.1} GiB of builds, and is kept to {}",
            self.path.display(),
            gibibytes(left),
            gibibytes(MAX_BYTES)
        ))
    }
}

/// Gives the bytes that are left.
fn evict(cache: &Path, max_bytes: u64, in_use_since: SystemTime) -> Result<u64> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(cache)?.flatten() {
        if let Ok(used) = entry.path().join("used").metadata() {
            entries.push((used.modified()?, bytes_in(&entry.path()), Entry(entry.path())));
        }
    }
    entries.sort_by_key(|&(used, ..)| used);
    let mut left = entries.iter().map(|(_, bytes, _)| bytes).sum();
    for (used, bytes, entry) in entries {
        // A file system may round a time down.
        if left > max_bytes && used + std::time::Duration::from_secs(2) < in_use_since {
            entry.begin()?;
            fs::remove_dir_all(entry.0)?;
            left -= bytes;
        }
    }
    Ok(left)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_oldest_entries_go_first_and_those_in_use_stay() {
        let cache = tempfile::tempdir().unwrap();
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        for used in [100, 200, 300] {
            let entry = cache.path().join(used.to_string());
            fs::create_dir(&entry).unwrap();
            fs::write(
                entry.join("object"),
                Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(1 << 20)),
            )
            .unwrap();
            File::create(entry.join("used")).unwrap().set_modified(at(used)).unwrap();
        }
        let left = || ["100", "200", "300"].map(|name| cache.path().join(name).exists());
        evict(cache.path(), bytes_in(cache.path()) * 4 / 5, at(300)).unwrap();
        assert_eq!(left(), [false, true, true]);
        evict(cache.path(), 0, at(300)).unwrap();
        assert_eq!(left(), [false, false, true]);
    }
}
