//! Reads, writes and restores a file of the kernel or a sysctl.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Place {
    File(PathBuf),
    /// Where they are not files, as on FreeBSD.
    Sysctl(String),
}

/// Linux has limits that can be given in either way, such as `vm.dirty_bytes` and `vm.dirty_ratio`.
/// Writing one sets the other to zero, and a zero may not be written.
const COUPLED_ENDINGS: [&str; 3] = ["_bytes", "_kbytes", "_ratio"];

fn sysctl_program() -> &'static str {
    if Path::new("/sbin/sysctl").exists() { "/sbin/sysctl" } else { "/usr/sbin/sysctl" }
}

fn sysctl(arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(sysctl_program())
        .args(arguments)
        .output()
        .map_err(|error| error.to_string())?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr).lines().join("; "))
    }
}

impl Place {
    pub fn all(path: &str) -> Result<Vec<Self>, String> {
        let sysctls = Path::new("/proc/sys");
        let pattern = match std::path::absolute(path) {
            Ok(file) if file.exists() => return Ok(vec![Self::File(file)]),
            _ if path.contains('/') => {
                std::path::absolute(path).map_err(|error| error.to_string())?
            }
            _ if sysctls.exists() => sysctls.join(path.replace('.', "/")),
            _ => return Ok(vec![Self::Sysctl(path.into())]),
        };
        let files = glob::glob(&pattern.to_string_lossy()).map_err(|error| error.to_string())?;
        let places = files.flatten().map(Self::File).collect_vec();
        if places.is_empty() { Err("there is no such file or sysctl".into()) } else { Ok(places) }
    }

    /// Those that a write to this one changes too.
    pub fn partners(&self) -> Vec<Self> {
        let Self::File(file) = self else { return Vec::new() };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = COUPLED_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)) else {
            return Vec::new();
        };
        let others = COUPLED_ENDINGS.map(|ending| file.with_file_name(format!("{stem}{ending}")));
        others
            .into_iter()
            .filter(|other| other != file && other.is_file())
            .map(Self::File)
            .collect()
    }

    /// What every run locks before it changes this. A sysctl is no file, so its program stands in.
    pub fn lock_file(&self) -> Result<File, String> {
        self.read()?;
        let path = match self {
            Self::File(file) => file,
            Self::Sysctl(_) => Path::new(sysctl_program()),
        };
        File::open(path).map_err(|error| error.to_string())
    }

    pub fn read(&self) -> Result<String, String> {
        match self {
            Self::File(file) if !file.is_file() => Err("it is not a plain file".into()),
            Self::File(file) => fs::read_to_string(file).map_err(|error| error.to_string()),
            Self::Sysctl(name) => sysctl(&["-n", "--", name]),
        }
    }

    pub fn is_linux_sysctl(&self) -> bool {
        matches!(self, Self::File(file) if file.starts_with("/proc/sys"))
    }

    /// Gives the value as it reads back, if it is the one that is wanted. debugfs reads a flag back as a letter.
    pub fn confirm(&self, wanted: &str) -> Result<String, String> {
        let found = present_value(&self.read()?, wanted);
        if found.split_whitespace().eq(wanted.split_whitespace())
            || matches!((&*found, wanted), ("Y", "1" | "y") | ("N", "0" | "n"))
        {
            return Ok(found);
        }
        Err(format!("{wanted} was written, and it reads back as '{found:.60}'"))
    }

    pub fn write(&self, value: &str) -> Result<(), String> {
        match self {
            Self::File(file) => fs::write(file, value).map_err(|error| error.to_string()),
            Self::Sysctl(name) => sysctl(&["--", &format!("{name}={value}")]).map(drop),
        }
    }
}

/// The part of a file that answers for `wanted`: the feature of that name in a list of them, the
/// choice in brackets, or else all of it.
fn present_value(contents: &str, wanted: &str) -> String {
    let words = contents.split_whitespace().collect_vec();
    let chosen =
        words.iter().find_map(|word| word.strip_prefix(['[', '('])?.strip_suffix([']', ')']));
    let is_list =
        words.iter().all(|word| word.starts_with(|first: char| first.is_ascii_uppercase()));
    let feature = words
        .iter()
        .find(|word| is_list && word.trim_start_matches("NO_") == wanted.trim_start_matches("NO_"));
    chosen.or(feature.copied()).map_or_else(|| words.join(" "), String::from)
}

/// What a place held before we changed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub place: Place,
    contents: String,
    value: String,
    /// What we have written, if anything.
    wanted: String,
}

impl Saved {
    /// `wanted` is what will be written.
    pub fn of(place: Place, wanted: &str) -> Result<Self, String> {
        let contents = place.read()?;
        Ok(Self::new(place, contents, wanted))
    }

    pub fn new(place: Place, contents: String, wanted: &str) -> Self {
        Self { value: present_value(&contents, wanted), contents, place, wanted: wanted.into() }
    }

    fn restore(&self) -> Result<(), String> {
        if self.place.read()? == self.contents {
            return Ok(());
        }
        // A write of nothing would never reach the kernel.
        let is_empty_file = self.value.is_empty() && matches!(self.place, Place::File(_));
        let written = if is_empty_file { "\n" } else { &self.value };
        self.place.write(written)?;
        // An ordinary file keeps just what it is given.
        if self.place.read()? == written && written != self.contents {
            self.place.write(&self.contents)?;
        }
        let found = present_value(&self.place.read()?, &self.value);
        if found == self.value { Ok(()) } else { Err(format!("it reads back as '{found:.60}'")) }
    }
}

/// What has to be restored. A copy lies in a scratch directory, for the janitor or the next run.
#[derive(Default, Serialize, Deserialize)]
pub struct Journal(pub Vec<Saved>);

impl Journal {
    const FILE: &str = "knobs";

    /// One that is cut short was being written, and so nothing had changed yet.
    pub fn read(scratch: &Path) -> Self {
        serde_json::from_slice(&fs::read(scratch.join(Self::FILE)).unwrap_or_default())
            .unwrap_or_default()
    }

    pub fn write(&self, scratch: &Path) -> io::Result<()> {
        let mut options = File::options();
        let mut file = options
            .create(true)
            .write(true)
            .truncate(true)
            .mode(0o600)
            .open(scratch.join(Self::FILE))?;
        file.write_all(&serde_json::to_vec(self)?)
    }

    /// Whether a test value is still there. If not, someone else has seen to it since.
    pub fn is_in_force(&self) -> bool {
        self.0
            .iter()
            .any(|saved| !saved.wanted.is_empty() && saved.place.confirm(&saved.wanted).is_ok())
    }

    /// Goes from the last to the first, and tells what is left.
    pub fn restore(&mut self) -> Vec<String> {
        let mut left = Vec::new();
        while let Some(saved) = self.0.pop() {
            if let Err(why) = saved.restore() {
                left.push(format!("{} was '{}': {why}", saved.place, saved.value));
            }
        }
        left
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => file.display().fmt(out),
            Self::Sysctl(name) => name.fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_sysfs_and_debugfs_are_understood() {
        for (contents, wanted, expected) in [
            ("always [madvise] never\n", "never", "madvise"),
            ("none (voluntary) full \n", "full", "voluntary"),
            ("PLACE_LAG NO_HRTICK TTWU_QUEUE\n", "HRTICK", "NO_HRTICK"),
            ("PLACE_LAG NO_HRTICK TTWU_QUEUE\n", "NO_TTWU_QUEUE", "TTWU_QUEUE"),
            ("32000\t1024\t500\t32000\n", "500", "32000 1024 500 32000"),
        ] {
            assert_eq!(present_value(contents, wanted), expected);
        }
    }
}
