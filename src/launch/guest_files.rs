//! What a guest is given of the host, so that a workload finds its files under the same paths.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::workload::program;

/// Where the guest has a copy of the host's scratch directory.
pub const SCRATCH: &str = "/scratch";
const SURROUNDINGS: &str = "/surroundings.json";
/// A workload that refuses to run as root runs as this user, who owns the scratch directory.
pub const NOBODY: u32 = 65_534;
/// It all lies in the guest's memory.
const MAX_BYTES: u64 = 1 << 30;
/// The guest has its own.
const MOUNTS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// What decides which file a word of a command names.
#[derive(Default, Serialize, Deserialize)]
pub struct Surroundings {
    pub directory: PathBuf,
    pub variables: BTreeMap<String, String>,
}

impl Surroundings {
    /// For the guest.
    pub fn of_host() -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(SURROUNDINGS)?)?)
    }
}

pub enum Item {
    Directory,
    Copy(PathBuf),
    Bytes(Vec<u8>),
    Link(PathBuf),
}

/// Each directory comes before what it holds.
#[derive(Default)]
pub struct GuestFiles {
    /// With their permissions.
    pub items: BTreeMap<PathBuf, (Item, u32)>,
    pub bytes: u64,
    seen: HashSet<PathBuf>,
}

impl GuestFiles {
    pub fn new() -> io::Result<Self> {
        let variables = ["PATH", "LD_LIBRARY_PATH"]
            .into_iter()
            .filter_map(|name| Some((name.into(), env::var(name).ok()?)));
        let directory =
            env::current_dir().ok().filter(|path| path.to_str().is_some()).unwrap_or("/".into());
        let surroundings = Surroundings { directory, variables: variables.collect() };
        let users = format!("root:x:0:0::/:\nnobody:x:{NOBODY}:{NOBODY}::/:\n");
        let mut files = Self::default();
        files.put(&surroundings.directory, Item::Directory, 0o755);
        files.put(SCRATCH.as_ref(), Item::Directory, 0o711);
        files.put("/etc/passwd".as_ref(), Item::Bytes(users.into()), 0o644);
        files.put(SURROUNDINGS.as_ref(), Item::Bytes(serde_json::to_vec(&surroundings)?), 0o644);
        Ok(files)
    }

    /// Also makes the directories on the way, even those that a `..` leaves again.
    fn put(&mut self, path: &Path, item: Item, permissions: u32) {
        let mut place = PathBuf::new();
        for component in path.components() {
            if place.parent().is_some() {
                self.items.entry(place.clone()).or_insert((Item::Directory, 0o755));
            }
            match component {
                Component::ParentDir => _ = place.pop(),
                name => place.push(name),
            }
        }
        if place.parent().is_some() {
            self.items.insert(place, (item, permissions));
        }
    }

    fn copy(&mut self, source: &Path, place: &Path, permissions: u32) -> io::Result<()> {
        if !self.items.contains_key(place) {
            self.bytes += source.metadata()?.len();
        }
        if self.bytes > MAX_BYTES {
            return Err(io::Error::other(format!(
                "a guest can be given {} MiB at the most",
                MAX_BYTES >> 20
            )));
        }
        self.put(place, Item::Copy(source.into()), permissions);
        Ok(())
    }

    /// A file or a whole directory, with the libraries and the interpreter of each program in it.
    pub fn carry(&mut self, path: &Path) -> io::Result<()> {
        let real = path.canonicalize()?;
        if !self.seen.insert(path.into()) || MOUNTS.iter().any(|mount| real.starts_with(mount)) {
            return Ok(());
        }
        if real.is_dir() {
            self.put(path, Item::Directory, 0o755);
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                // A link to a directory may lead in a circle.
                if entry.file_type()?.is_dir() || entry.path().is_file() {
                    self.carry(&entry.path())?;
                }
            }
            return Ok(());
        }
        self.put(path, Item::Link(real.clone()), 0o777);
        self.copy(&real, &real, 0o755)?;
        for needed in needs_of(&real)? {
            self.carry(&needed)?;
        }
        Ok(())
    }

    /// Makes `place` a copy of a directory, with its permissions.
    pub fn mirror(&mut self, directory: &Path, place: &Path) -> io::Result<()> {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            let found = entry.metadata()?;
            let place = place.join(entry.file_name());
            if found.is_dir() {
                self.put(&place, Item::Directory, found.permissions().mode());
                self.mirror(&entry.path(), &place)?;
            } else if found.is_file() {
                self.copy(&entry.path(), &place, found.permissions().mode())?;
            }
        }
        Ok(())
    }
}

fn needs_of(file: &Path) -> io::Result<Vec<PathBuf>> {
    let mut start = Vec::new();
    BufReader::new(fs::File::open(file)?).take(256).read_until(b'\n', &mut start)?;
    if let Some(line) = start.strip_prefix(b"#!") {
        return Ok(String::from_utf8_lossy(line)
            .split_whitespace()
            .filter_map(program::find)
            .collect());
    }
    let is_program = start.starts_with(b"\x7fELF") && !file.to_string_lossy().contains(".so");
    let mut needs = if is_program { program::libraries(file, &[]) } else { Vec::new() };
    // glibc finds libraries through the first, and loads the second when a thread is cancelled.
    if let Some(libc) = needs.iter().find(|library| library.ends_with("libc.so.6")) {
        let more = ["/etc/ld.so.cache".into(), libc.with_file_name("libgcc_s.so.1")];
        needs.extend(more.into_iter().filter(|file| file.exists()));
    }
    Ok(needs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_brings_its_interpreter_and_a_link_its_file() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path().canonicalize().unwrap();
        fs::create_dir(home.join("bin")).unwrap();
        fs::write(home.join("script"), "#!/bin/sh -e\n").unwrap();
        std::os::unix::fs::symlink("script", home.join("link")).unwrap();
        let mut files = GuestFiles::default();
        files.carry(&home.join("bin/../link")).unwrap();
        assert!(
            matches!(&files.items[&home.join("link")].0, Item::Link(to) if *to == home.join("script"))
        );
        assert!(matches!(files.items[&home.join("bin")].0, Item::Directory));
        assert!(matches!(
            files.items[&Path::new("/bin/sh").canonicalize().unwrap()].0,
            Item::Copy(_)
        ));
    }
}
