//! Settings of the machine that have another value during a trial.
//!
//! Each is locked from before its old value is read until that is back. Otherwise a second run
//! could take the first one's test value for the old one, and restore that.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::janitor::{Chore, Janitor};
use super::signals;
use super::tunable::{Place, Saved, present_value};
use crate::model::request::Knob;

const LOCK_POLL: Duration = Duration::from_micros(200);

/// debugfs reads a flag back as a letter.
fn agree(found: &str, wanted: &str) -> bool {
    found.split_whitespace().eq(wanted.split_whitespace())
        || matches!((found, wanted), ("Y", "1" | "y") | ("N", "0" | "n"))
}

fn refusal(knob: &Knob, why: &str) -> String {
    format!(
        "a knob cannot be set to {}: {why}; try: root, and a value that it reads back as written",
        knob.value
    )
}

pub struct Knobs {
    pub knobs: Vec<Knob>,
    /// Those of each knob.
    places: Vec<Vec<Place>>,
    /// In an order that all runs agree on.
    locks: Vec<File>,
    janitor: Janitor,
    changed: Vec<Saved>,
}

impl Knobs {
    pub fn new(knobs: &[Knob]) -> Result<Self, String> {
        let mut places = Vec::new();
        let mut locks = BTreeMap::new();
        for knob in knobs {
            let own = Place::all(&knob.path).map_err(|why| refusal(knob, &why))?;
            platform::limits::need_descriptors(locks.len() + 3 * own.len())
                .map_err(|error| error.to_string())?;
            for place in own.iter().cloned().chain(own.iter().flat_map(Place::partners)) {
                let file = place.lock_file().map_err(|why| refusal(knob, &why))?;
                let found = file.metadata().map_err(|error| refusal(knob, &error.to_string()))?;
                locks.insert((found.dev(), found.ino()), file);
            }
            places.push(own);
        }
        let locks: Vec<File> = locks.into_values().collect();
        let janitor =
            Janitor::start(&locks).map_err(|error| format!("cannot start a helper: {error}"))?;
        Ok(Self { knobs: knobs.into(), places, locks, janitor, changed: Vec::new() })
    }

    /// Gives what each reads back as. Call `restore` afterwards, even if this fails.
    pub fn set(&mut self, patience: Duration) -> Result<Vec<String>, String> {
        self.lock(patience)?;
        let mut found = Vec::new();
        for (knob, places) in self.knobs.clone().iter().zip(self.places.clone()) {
            found.push(self.set_one(&places, &knob.value).map_err(|why| refusal(knob, &why))?);
        }
        Ok(found)
    }

    fn lock(&self, patience: Duration) -> Result<(), String> {
        let deadline = Instant::now() + patience;
        for file in &self.locks {
            while let Err(error) = file.try_lock() {
                if let TryLockError::Error(error) = error {
                    return Err(format!("a knob cannot be locked: {error}"));
                }
                if Instant::now() > deadline || signals::check().is_err() {
                    return Err(
                        "another run is using the knob; try: waiting until it has ended".into()
                    );
                }
                thread::sleep(LOCK_POLL);
            }
        }
        Ok(())
    }

    fn set_one(&mut self, places: &[Place], value: &str) -> Result<String, String> {
        // Several paths may lead to one setting, so all are read before any is written. What is
        // saved last is restored first.
        for place in places.iter().cloned().chain(places.iter().flat_map(Place::partners)) {
            let saved = Saved::of(place, value)?;
            self.janitor
                .assign(&Chore::RestoreKnob(saved.clone()))
                .map_err(|error| error.to_string())?;
            self.changed.push(saved);
        }
        let mut found = String::new();
        for place in places {
            place.write(value)?;
            found = present_value(&place.read()?, value);
            if !agree(&found, value) {
                return Err(format!("it reads back as '{found:.60}'"));
            }
        }
        Ok(found)
    }

    pub fn restore(&mut self) -> Result<(), String> {
        let mut outcome = Ok(());
        while let Some(saved) = self.changed.pop() {
            if let Err(why) = saved.restore() {
                let old = saved.value;
                outcome = Err(format!(
                    "a knob cannot get its old value back: {why}; try: setting it to '{old}' by hand"
                ));
            }
        }
        outcome.and(self.release().map_err(|error| format!("a knob cannot be unlocked: {error}")))
    }

    fn release(&mut self) -> io::Result<()> {
        self.janitor.assign(&Chore::Nothing)?;
        self.locks.iter().try_for_each(File::unlock)
    }
}
