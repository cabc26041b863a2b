//! Takes a program's own numbers from its output.

use platform::{Error, Result};
use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use crate::model::metric::{Better, Declaration, Unit};
use crate::model::outcome::Measurement;
use crate::workload::program;

/// Patterns see this much of the output's end at the least.
pub const KEPT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pattern {
    /// That of the metric.
    pub name: String,
    pub better: Better,
    /// Its first group is the number.
    pub regex: String,
}

/// A number as it was printed.
#[derive(Debug, PartialEq)]
struct Printed {
    value: f64,
    /// The power of ten of its last digit.
    last_digit: i32,
}

impl Printed {
    fn parse(text: &str) -> Option<Self> {
        let value = text.parse().ok().filter(|value| (0.0..1e18).contains(value))?;
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        Some(Self { value, last_digit: exponent.parse::<i16>().ok()? as i32 - decimals as i32 })
    }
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

fn last_number(regex: &Regex, output: &str) -> Result<Printed, String> {
    let Some(found) = regex.captures_iter(output).last().and_then(|groups| groups.get(1)) else {
        let part = if output.len() < KEPT_BYTES { "" } else { "the last MiB of " };
        return Err(format!("matches nothing in {part}its output"));
    };
    // A sentence may end right after it.
    let text = found.as_str().trim().trim_end_matches('.');
    Printed::parse(text)
        .ok_or_else(|| "takes something that is not a plain number from 0 to 1e18".into())
}

/// The numbers of all the runs of one trial.
pub struct Readings<'a>(Vec<(&'a Pattern, Regex, Vec<Printed>)>);

impl<'a> Readings<'a> {
    pub fn new(patterns: &'a [Pattern]) -> Result<Self> {
        let mut all = Vec::new();
        for pattern in patterns {
            all.push((pattern, pattern.compile().map_err(Error::Failed)?, Vec::new()));
        }
        Ok(Self(all))
    }

    pub fn take(&mut self, command: &str, output: &[u8]) -> Result<()> {
        for (pattern, regex, numbers) in &mut self.0 {
            match last_number(regex, &String::from_utf8_lossy(output)) {
                Ok(number) => numbers.push(number),
                Err(why) => {
                    program::show_end(output);
                    let name = &pattern.name;
                    return Err(Error::Failed(format!(
                        "{command} ran, but the pattern of {name} {why}; try: another pattern"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Sets their means. It gives a warning for each that moves in steps of more than `threshold` percent.
    pub fn add_to(&self, measured: &mut Measurement, threshold: f64) -> Vec<String> {
        let mut warnings = Vec::new();
        for (pattern, _, numbers) in &self.0 {
            let mean =
                numbers.iter().map(|number| number.value).sum::<f64>() / numbers.len() as f64;
            measured.set(pattern.declaration().metric(), mean);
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
    use proptest::prelude::*;

    use super::*;

    fn pattern(regex: &str) -> Pattern {
        Pattern { name: "n".into(), better: Better::Lower, regex: regex.into() }
    }

    #[test]
    fn the_last_match_counts_and_a_caret_is_the_start_of_a_line() {
        let regex = pattern(r"^Wokeup.* in ([\d.]+)").compile().unwrap();
        let output = "Wokeup 2 in 9.0 ms\r\nWokeup 2 in 0.1494.\n[Run 3]: Wokeup 2 in 7 ms\n";
        assert_eq!(last_number(&regex, output), Ok(Printed { value: 0.1494, last_digit: -4 }));
    }

    #[test]
    fn what_is_no_plain_number_is_refused() {
        let regex = pattern(r"is (\S+)").compile().unwrap();
        for text in ["is 1,234", "is -3", "is nan", "is inf", "is 1.2.3", "none"] {
            assert!(last_number(&regex, text).is_err(), "{text}");
        }
        assert!(pattern(r"\d+").compile().is_err());
    }

    #[test]
    fn too_few_digits_are_warned_of() {
        let patterns = [pattern(r"(\S+)")];
        for (text, warnings) in [("0.020", 1), ("0.262", 0), ("54", 1), ("2e3", 1), ("2.000e3", 0)]
        {
            let mut readings = Readings::new(&patterns).unwrap();
            readings.take("c", text.as_bytes()).unwrap();
            assert_eq!(readings.add_to(&mut Measurement::default(), 1.0).len(), warnings, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_number_is_read_to_its_last_digit(value in 0.0..1e9_f64, decimals in 0..7_usize) {
            let read = Printed::parse(&format!("{value:.decimals$}")).unwrap();
            prop_assert_eq!(read.last_digit, -(decimals as i32));
            prop_assert!((read.value - value).abs() <= 10_f64.powi(read.last_digit));
        }
    }
}
