//! Settings of the machine that have another value during a trial.

use itertools::Itertools;

use super::janitor::{Chore, Janitor};
use super::tunable::{Place, Saved, present_value};
use crate::model::request::Knob;

/// debugfs reads a flag back as a letter.
fn agree(found: &str, wanted: &str) -> bool {
    found.split_whitespace().eq(wanted.split_whitespace())
        || matches!((found, wanted), ("Y", "1" | "y") | ("N", "0" | "n"))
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
