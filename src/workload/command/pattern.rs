//! Takes a program's own numbers from its output.

use std::env;

use platform::{Error, Result};
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::printed::{self, Printed};
use crate::model::metric::{Better, Declaration, Unit};
use crate::model::outcome::Measurement;
use crate::workload::program;

/// Patterns see this much of the output's end at the least.
pub const KEPT_BYTES: usize = 1 << 20;

/// The first that is set counts.
const LOCALE_VARIABLES: [&str; 3] = ["LC_ALL", "LC_NUMERIC", "LANG"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pattern {
    /// That of the metric.
    pub name: String,
    pub better: Better,
    /// Its first group is the number.
    pub regex: String,
}

impl Pattern {
    pub fn compile(&self) -> Result<Regex, String> {
        let regex = RegexBuilder::new(&self.regex).multi_line(true).crlf(true).build();
        match regex.map_err(|error| error.to_string())? {
            regex if regex.captures_len() > 1 => Ok(regex),
            _ => Err(r"the number must be in brackets, as in 'Time: ([\d.]+)'".into()),
        }
    }

    pub fn declaration(&self) -> Declaration {
        Declaration { name: self.name.clone(), unit: Unit::Number, better: Some(self.better) }
    }
}

/// Why a run ends if a unit is not always the same.
pub fn changed_unit(metric: &str) -> String {
    format!(
        "the unit or the word beside {metric} has changed; try: an option or a filter that prints it in one unit"
    )
}

/// The numbers of all the runs of one trial.
pub struct Readings<'a> {
    all: Vec<(&'a Pattern, Regex, Vec<Printed>)>,
    decimal_commas: bool,
}

impl<'a> Readings<'a> {
    /// The command's `words` may give it another locale than ours.
    pub fn new(patterns: &'a [Pattern], words: &[String]) -> Result<Self> {
        let mut all = Vec::new();
        for pattern in patterns {
            all.push((pattern, pattern.compile().map_err(Error::Failed)?, Vec::new()));
        }
        let mut locales = Vec::new();
        for word in words.iter().flat_map(|word| word.split_whitespace()) {
            let setting = word.split_once('=').filter(|(name, _)| LOCALE_VARIABLES.contains(name));
            locales.extend(setting.map(|(_, locale)| locale.to_owned()));
        }
        if locales.is_empty() {
            locales.extend(
                LOCALE_VARIABLES.into_iter().flat_map(env::var).find(|locale| !locale.is_empty()),
            );
        }
        Ok(Self {
            all,
            decimal_commas: locales.iter().any(|locale| printed::may_have_decimal_commas(locale)),
        })
    }

    pub fn take(&mut self, command: &str, output: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(output);
        for (pattern, regex, numbers) in &mut self.all {
            let refusal = |why: &str| {
                Error::Misused(format!("{command} ran, but the pattern of {} {why}", pattern.name))
            };
            let Some(found) = regex.captures_iter(&text).last() else {
                program::show_end(output);
                let part = if output.len() < KEPT_BYTES { "" } else { "the last MiB of " };
                return Err(refusal(&format!(
                    "matches nothing in {part}its output; try: another pattern"
                )));
            };
            let show = || {
                let line = text[found.get(0).map_or(0, |whole| whole.end())..].find('\n');
                let end = line
                    .map_or(text.len(), |rest| found.get(0).map_or(0, |whole| whole.end()) + rest);
                program::show_end(text[..end].as_bytes());
            };
            let number = printed::read(regex, &found, &text, self.decimal_commas)
                .map_err(refusal)
                .inspect_err(|_| show())?;
            if numbers.first().is_some_and(|first| first.unit != number.unit) {
                show();
                return Err(Error::Misused(changed_unit(&pattern.name)));
            }
            numbers.push(number);
        }
        Ok(())
    }

    /// Sets their means. It gives a warning for each that moves in steps of more than `threshold` percent.
    pub fn add_to(&self, measured: &mut Measurement, threshold: f64) -> Vec<String> {
        let mut warnings = Vec::new();
        for (pattern, _, numbers) in &self.all {
            let mean =
                numbers.iter().map(|number| number.value).sum::<f64>() / numbers.len() as f64;
            measured.set(pattern.declaration().metric(), mean);
            measured
                .units
                .extend(numbers.first().map(|first| (pattern.name.clone(), first.unit.clone())));
            let finest = numbers.iter().map(|number| number.last_digit).min().unwrap_or_default();
            if threshold > 0.0 && 100.0 * 10_f64.powi(finest) > threshold * mean {
                warnings.push(format!(
                    "{} is printed with too few digits to show a change of {threshold}%, so `same` may be rounding. \
                     Make the command run for longer, or judge ns_per_op",
                    pattern.name
                ));
            }
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(regex: &str) -> Pattern {
        Pattern { name: "n".into(), better: Better::Lower, regex: regex.into() }
    }

    #[test]
    fn the_last_match_counts_and_a_caret_is_the_start_of_a_line() {
        let patterns = [pattern(r"^Wokeup.* in ([\d.]+)")];
        let mut readings = Readings::new(&patterns, &["LC_ALL=C".into()]).unwrap();
        readings
            .take("c", b"Wokeup 2 in 9.0 ms\r\nWokeup 2 in 0.1494.\n[Run 3]: Wokeup 2 in 7 ms\n")
            .unwrap();
        assert_eq!(
            readings.all[0].2,
            [Printed { value: 0.1494, last_digit: -4, unit: String::new() }]
        );
        assert!(pattern(r"\d+").compile().is_err());
    }

    #[test]
    fn too_few_digits_are_warned_of() {
        let patterns = [pattern(r"(\S+)")];
        for (text, warnings) in [("0.020", 1), ("0.262", 0), ("54", 1), ("2e3", 1), ("2.000e3", 0)]
        {
            let mut readings = Readings::new(&patterns, &["LC_ALL=C".into()]).unwrap();
            readings.take("c", text.as_bytes()).unwrap();
            assert_eq!(readings.add_to(&mut Measurement::default(), 1.0).len(), warnings, "{text}");
        }
    }
}
