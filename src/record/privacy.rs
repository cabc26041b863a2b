//! Everything that is written to a result file passes through here, since files get posted. The
//! command, the variants' names and the case ids were made fit for that where they were typed.

use itertools::Itertools;
use platform::machine::{Fingerprint, Machine};
use platform::settings::Setting;

use super::{Header, Line, Scrubber};
use crate::model::details::{Amounts, IN_KERNEL};

impl Scrubber {
    /// A kernel that someone has built may carry their name.
    pub fn machine(&self, machine: &mut Machine) {
        for text in [&mut machine.kernel].into_iter().chain(&mut machine.kernel_build) {
            *text = self.names(text);
        }
        let preloaded = machine.settings.get(Setting::Preload).map(|files| self.names(files));
        machine.settings.set(Setting::Preload, preloaded);
        if let Some(host) = &mut machine.host {
            self.machine(host);
        }
    }

    fn machine_and_options(&self, machine: &mut Machine) {
        self.machine(machine);
        if let Some(options) = &mut machine.kernel_options {
            *options = options.split(' ').map(|option| self.setting(option)).join(" ");
        }
    }

    pub(super) fn header(&self, header: &mut Header) {
        for alert in &mut header.alerts {
            *alert = self.message(alert);
        }
        for variant in &mut header.variants {
            self.machine_and_options(&mut variant.machine);
            let whole = variant.build.clone();
            for setting in &mut variant.build.knobs {
                *setting = self.setting(setting);
            }
            variant.build.facts.edit(|key, fact| {
                if key.ends_with("_settings") { self.setting(fact) } else { self.message(fact) }
            });
            if variant.build != whole {
                let text = serde_json::to_string(&whole).expect("it is plain data");
                variant.build.hidden = Some(Fingerprint::of(text).short());
            }
        }
    }

    pub(super) fn line(&self, line: &mut Line) {
        match line {
            Line::Trial(trial) => {
                if let Some(machine) = &mut trial.machine {
                    self.machine_and_options(machine);
                }
                trial.details.stacks = self.stacks(&trial.details.stacks);
                for (name, _) in
                    trial.details.breakdowns.iter_mut().flat_map(|table| &mut table.rows)
                {
                    *name = self.message(name);
                }
            }
            Line::Skipped(omission) | Line::Absent(omission) | Line::Spoiled(omission) => {
                omission.reason = self.message(&omission.reason);
            }
            Line::Failed(line) => line.fault.reason = self.message(&line.fault.reason),
            Line::Note(note) => *note = self.message(note),
            Line::Scenario(experiment) => {
                experiment
                    .description
                    .quotes
                    .retain(|quote| quote.is_built_in || self.hides_nothing());
            }
            Line::End { .. } => {}
        }
    }

    /// A function's own name is kept. One that is called after its file may name someone.
    fn stacks(&self, stacks: &Amounts) -> Amounts {
        let frame = |frame: &str| {
            if frame.starts_with('[') && !frame.ends_with(IN_KERNEL) {
                self.message(frame)
            } else {
                self.paths(frame)
            }
        };
        let mut public = Amounts::new();
        for (stack, share) in stacks {
            *public.entry(stack.split(';').map(frame).join(";")).or_default() += share;
        }
        public
    }
}
