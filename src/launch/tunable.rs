//! Reads, writes and restores a file of the kernel or a sysctl.

use std::fs;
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

fn sysctl(arguments: &[&str]) -> Result<String, String> {
    let output = Command::new("sysctl")
        .env("PATH", "/sbin:/usr/sbin")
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

    pub fn read(&self) -> Result<String, String> {
        match self {
            Self::File(file) if !file.is_file() => Err("it is not a plain file".into()),
            Self::File(file) => fs::read_to_string(file).map_err(|error| error.to_string()),
            Self::Sysctl(name) => sysctl(&["-n", "--", name]),
        }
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
pub fn present_value(contents: &str, wanted: &str) -> String {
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
    pub contents: String,
    pub value: String,
}

impl Saved {
    pub fn restore(&self) -> Result<(), String> {
        if self.place.read()? != self.contents {
            self.place.write(&self.value)?;
            // An ordinary file keeps just what it is given.
            if self.place.read()? == self.value && self.value != self.contents {
                self.place.write(&self.contents)?;
            }
        }
        Ok(())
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
