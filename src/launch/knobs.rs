//! Settings of the machine that have another value during a trial.
//!
//! Each is locked from before its old value is read until that is back. Otherwise a second run
//! could take the first one's test value for the old one, and restore that.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::scratch::Scratch;
use super::sysctls::Sysctls;
use super::tunable::{Journal, Place, Saved};
use super::{SetupError, signals};
use crate::model::request::Knob;

const LOCK_POLL: Duration = Duration::from_micros(200);

/// Values may be private, so they go into the part that is shown and not stored.
fn trouble(reason: &str, output: impl ToString) -> SetupError {
    SetupError { reason: reason.into(), output: output.to_string() }
}

fn unset(why: impl ToString) -> SetupError {
    trouble("a knob cannot be set; try: root, and a value that it reads back as written", why)
}

pub struct Knobs {
    pub knobs: Vec<Knob>,
    /// Those of each knob.
    places: Vec<Vec<Place>>,
    /// The sysctls that change along with those, once the first trial has shown which they are.
    bystanders: Option<Vec<Place>>,
    before_the_first: Option<Sysctls>,
    journal: Journal,
    scratch: Scratch,
    /// In an order that all runs agree on.
    locks: Vec<File>,
}

impl Knobs {
    /// A guest is thrown away, with whatever else has changed in it.
    pub fn new(knobs: &[Knob], is_guest: bool) -> Result<Self, SetupError> {
        let mut places = Vec::new();
        let mut locks = BTreeMap::new();
        for knob in knobs {
            let own = Place::all(&knob.path).map_err(unset)?;
            platform::limits::need_descriptors(locks.len() + 3 * own.len()).map_err(unset)?;
            for place in own.iter().cloned().chain(own.iter().flat_map(Place::partners)) {
                let file = place.lock_file().map_err(unset)?;
                let found = file.metadata().map_err(unset)?;
                locks.insert((found.dev(), found.ino()), file);
            }
            places.push(own);
        }
        let locks: Vec<File> = locks.into_values().collect();
        let scratch = Scratch::create(&locks).map_err(|error| {
            trouble("a knob needs a temporary directory; try: another TMPDIR", error)
        })?;
        let has_bystanders = !is_guest && places.iter().flatten().any(Place::is_linux_sysctl);
        Ok(Self {
            knobs: knobs.into(),
            places,
            bystanders: (!has_bystanders).then(Vec::new),
            before_the_first: None,
            journal: Journal::default(),
            scratch,
            locks,
        })
    }

    /// Gives what each reads back as. Call `restore` afterwards, even if this fails.
    pub fn set(&mut self, patience: Duration) -> Result<Vec<String>, SetupError> {
        self.lock(patience)?;
        // What is saved last is restored first, and restoring a knob may upset the bystanders again.
        match &self.bystanders {
            Some(places) => {
                for place in places.iter().rev() {
                    self.journal.0.push(Saved::of(place.clone(), "").map_err(unset)?);
                }
            }
            None => self.before_the_first = Some(Sysctls::read()),
        }
        // Several paths may lead to one setting, so all are read before any is written.
        for (knob, places) in self.knobs.iter().zip(&self.places) {
            for place in places.iter().cloned().chain(places.iter().flat_map(Place::partners)) {
                self.journal.0.push(Saved::of(place, &knob.value).map_err(unset)?);
            }
        }
        self.journal.write(&self.scratch.path).map_err(unset)?;
        for (knob, places) in self.knobs.iter().zip(&self.places) {
            for place in places {
                place.write(&knob.value).map_err(|why| unset(format!("{}: {why}", knob.value)))?;
            }
        }
        self.read_back().map_err(unset)
    }

    fn read_back(&self) -> Result<Vec<String>, String> {
        let mut values = Vec::new();
        for (knob, places) in self.knobs.iter().zip(&self.places) {
            let mut found = String::new();
            for place in places {
                found = place.confirm(&knob.value)?;
            }
            values.push(found);
        }
        Ok(values)
    }

    /// Call it after the trial.
    pub fn verify(&self) -> Result<(), SetupError> {
        let reason =
            "a knob was overwritten during the trial; try: a workload that leaves it alone";
        self.read_back().map(drop).map_err(|why| trouble(reason, why))
    }

    fn lock(&self, patience: Duration) -> Result<(), SetupError> {
        let deadline = Instant::now() + patience;
        for file in &self.locks {
            while let Err(error) = file.try_lock() {
                if let TryLockError::Error(error) = error {
                    return Err(trouble("a knob cannot be locked", error));
                }
                if Instant::now() > deadline || signals::check().is_err() {
                    return Err(trouble(
                        "another run is using the knob; try: waiting until it has ended",
                        "",
                    ));
                }
                thread::sleep(LOCK_POLL);
            }
        }
        Ok(())
    }

    pub fn restore(&mut self) -> Result<(), SetupError> {
        let mut left = self.journal.restore();
        if let Some(before) = self.before_the_first.take() {
            let changed = before
                .changed()
                .into_iter()
                .map(|(path, old)| Saved::new(Place::File(path.clone()), old.clone(), ""));
            let mut journal = Journal(changed.rev().collect());
            self.bystanders =
                Some(journal.0.iter().rev().map(|saved| saved.place.clone()).collect());
            left.extend(journal.restore());
        }
        let released = self
            .journal
            .write(&self.scratch.path)
            .and(self.locks.iter().try_for_each(File::unlock));
        if !left.is_empty() {
            return Err(trouble(
                "a setting cannot get its old value back; try: setting it by hand",
                left.iter().join("\n"),
            ));
        }
        released.map_err(|error| trouble("a knob cannot be unlocked", error))
    }
}
