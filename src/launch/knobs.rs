//! Settings of the machine that have another value during a trial.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::janitor::{Chore, Janitor};
use crate::model::request::Knob;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Place {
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
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

impl Place {
    fn all(path: &str) -> Result<Vec<Self>, String> {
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

    fn read(&self) -> Result<String, String> {
        match self {
            Self::File(file) if !file.is_file() => Err("it is not a plain file".into()),
            Self::File(file) => fs::read_to_string(file).map_err(|error| error.to_string()),
            Self::Sysctl(name) => sysctl(&["-n", "--", name]),
        }
    }

    fn write(&self, value: &str) -> Result<(), String> {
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

/// debugfs reads a flag back as a letter.
fn agree(found: &str, wanted: &str) -> bool {
    found.split_whitespace().eq(wanted.split_whitespace())
        || matches!((found, wanted), ("Y", "1" | "y") | ("N", "0" | "n"))
}

/// What a place held before we changed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    place: Place,
    contents: String,
    value: String,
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

#[derive(Default)]
pub struct Knobs {
    /// All that the janitor knows of.
    assigned: Vec<Saved>,
    changed: Vec<Saved>,
}

impl Knobs {
    /// Gives what each reads back as. Call `restore` afterwards, even if this fails.
    pub fn set(&mut self, knobs: &[Knob], janitor: &mut Janitor) -> Result<Vec<String>, String> {
        let set = |knob: &Knob| {
            self.set_one(knob, janitor).map_err(|why| {
                format!("a knob cannot be set to {}: {why}; try: root, and a value that it reads back as written", knob.value)
            })
        };
        knobs.iter().map(set).collect()
    }

    fn set_one(
        &mut self,
        Knob { path, value }: &Knob,
        janitor: &mut Janitor,
    ) -> Result<String, String> {
        let mut found = String::new();
        // Several paths may lead to one setting, so all are read before any is written.
        let save = |place: Place| {
            place.read().map(|contents| Saved {
                value: present_value(&contents, value),
                contents,
                place,
            })
        };
        let all: Vec<Saved> = Place::all(path)?.into_iter().map(save).try_collect()?;
        for saved in all {
            if !self.assigned.contains(&saved) {
                janitor
                    .assign(&Chore::RestoreKnob(saved.clone()))
                    .map_err(|error| error.to_string())?;
                self.assigned.push(saved.clone());
            }
            self.changed.push(saved.clone());
            saved.place.write(value)?;
            found = present_value(&saved.place.read()?, value);
            if !agree(&found, value) {
                return Err(format!("it reads back as '{found:.60}'"));
            }
        }
        Ok(found)
    }

    pub fn restore(&mut self) -> Result<(), String> {
        let failures = self
            .changed
            .drain(..)
            .rev()
            .filter_map(|saved| saved.restore().err().map(|why| (saved.value, why)));
        match failures.collect_vec().first() {
            Some((value, why)) => Err(format!(
                "a knob cannot get its old value back: {why}; try: setting it to '{value}' by hand"
            )),
            None => Ok(()),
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
