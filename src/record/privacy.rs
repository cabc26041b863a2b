//! Everything that is written to a result file passes through here, since files get posted.

use std::collections::HashMap;

use platform::machine::Machine;

use super::{Header, Line, Omission, Scrubber};
use crate::model::details::{Amounts, IN_KERNEL};
use crate::model::number_repeats;

pub struct Privacy {
    pub scrubber: Scrubber,
    /// Whether the user has asked for the command as it is.
    pub keeps_the_command: bool,
}

/// The name that each variant has in the file.
pub(super) type PublicNames = HashMap<String, String>;

impl Privacy {
    pub(super) fn scrub_header(&self, header: &mut Header) -> PublicNames {
        let scrubber = &self.scrubber;
        if !self.keeps_the_command {
            for word in &mut header.command {
                *word = scrubber.places(word);
            }
        }
        for alert in &mut header.alerts {
            *alert = scrubber.text(alert);
        }
        // A name that the user gave is meant to be seen. One that was made of a knob's value is not.
        let public =
            |name: &String| if name.contains('=') { scrubber.setting(name) } else { name.clone() };
        let public = number_repeats(header.variants.iter().map(|variant| public(&variant.name)));
        let mut names = PublicNames::new();
        for (variant, public) in header.variants.iter_mut().zip(public) {
            names.insert(std::mem::replace(&mut variant.name, public.clone()), public);
            self.scrub_machine(&mut variant.machine);
            let build = &mut variant.build;
            for setting in &mut build.knobs {
                *setting = scrubber.setting(setting);
            }
            build.facts.edit(|fact| {
                if fact.contains('=') { scrubber.setting(fact) } else { scrubber.text(fact) }
            });
        }
        names
    }

    fn scrub_machine(&self, machine: &mut Machine) {
        self.scrubber.machine(machine);
        if let Some(options) = &mut machine.kernel_options {
            *options = options
                .split(' ')
                .map(|option| self.scrubber.setting(option))
                .collect::<Vec<_>>()
                .join(" ");
        }
    }

    pub(super) fn scrub_line(&self, line: &mut Line, names: &PublicNames) {
        let rename = |variant: &mut String| {
            if let Some(public) = names.get(variant) {
                variant.clone_from(public);
            }
        };
        match line {
            Line::Trial(trial) => {
                rename(&mut trial.variant);
                trial.details.stacks = self.stacks(&trial.details.stacks);
                for (name, _) in
                    trial.details.breakdowns.iter_mut().flat_map(|table| &mut table.rows)
                {
                    *name = self.scrubber.text(name);
                }
            }
            Line::Skipped(omission) | Line::Absent(omission) | Line::Spoiled(omission) => {
                let Omission { variant, reason, case: _, metric: _ } = omission;
                rename(variant);
                *reason = self.scrubber.text(reason);
            }
            Line::Failed(line) => {
                rename(&mut line.variant);
                line.fault.reason = self.scrubber.text(&line.fault.reason);
            }
            Line::Note(note) => *note = self.scrubber.text(note),
            Line::Scenario(experiment) => {
                let quoted =
                    experiment.description.quotes.iter_mut().flat_map(|quote| &mut quote.lines);
                for line in quoted.filter(|_| !self.keeps_the_command) {
                    *line = self.scrubber.source_line(line);
                }
            }
            Line::End { .. } => {}
        }
    }

    /// A function's own name is kept. One that is called after its file may name someone.
    fn stacks(&self, stacks: &Amounts) -> Amounts {
        let frame = |frame: &str| {
            if frame.starts_with('[') && !frame.ends_with(IN_KERNEL) {
                self.scrubber.text(frame)
            } else {
                self.scrubber.places(frame)
            }
        };
        let mut public = Amounts::new();
        for (stack, share) in stacks {
            *public
                .entry(stack.split(';').map(frame).collect::<Vec<_>>().join(";"))
                .or_default() += share;
        }
        public
    }
}
