//! The values of one parameter, as `--set` takes them: `1,2,4`, `1-8`,
//! `0-1000:250` or `1-64:x2`. A time may have a unit: `500ns,1us-8us:x2`.

use std::time::Duration;

use crate::model::case::is_word;
use crate::model::param::{FILE_PREFIX, ParamUnit, Spec, ValueSet};

const LONGEST_SWEEP: usize = 1000;
const LONGEST_WORD: usize = 40;

/// Gives each value once, in its one spelling, in the order written.
pub fn parse(spec: &Spec, list: &str) -> Result<Vec<String>, String> {
    let key = spec.key;
    let mut values: Vec<String> = Vec::new();
    for (position, item) in list.split(',').map(str::trim).enumerate() {
        let digits = item.bytes().take_while(u8::is_ascii_digit).count();
        if position > 0 && digits == 3 && item.starts_with('0') {
            return Err(format!(
                "{key}={list} is a list, in which a comma separates values; write thousands without one, as in 10000"
            ));
        }
        let expanded = match spec.values {
            ValueSet::Words(words) | ValueSet::WordsOrFile(words) if words.contains(&item) => {
                vec![item.to_owned()]
            }
            ValueSet::WordsOrFile(_) if item.starts_with(FILE_PREFIX) => vec![item.to_owned()],
            ValueSet::Words(words) | ValueSet::WordsOrFile(words) => {
                return Err(format!("{key} cannot be '{item}'; choose from {}", words.join(", ")));
            }
            ValueSet::Any => match Range::parse(item, None) {
                Some(range) if item.contains(['-', ':', '.']) => {
                    range.iter().take(LONGEST_SWEEP + 1).map(|number| number.to_string()).collect()
                }
                _ if is_word(item) && item.len() <= LONGEST_WORD => vec![item.to_owned()],
                _ => {
                    return Err(format!(
                        "{key} cannot be '{item:.60}'; write numbers like 1,2,4 or 1-64:x2, or short words of letters, digits and -_."
                    ));
                }
            },
            ValueSet::Numbers { word: Some(word), .. } if item == word => vec![item.to_owned()],
            ValueSet::Numbers { least, most, word } => {
                let or_word = word.map(|word| format!(", or {word}")).unwrap_or_default();
                let unit = spec.unit.and_then(ParamUnit::as_time);
                let range = Range::parse(item, unit).ok_or_else(|| {
                    let times = unit.map(|unit| format!(", or times like 20us in whole steps of {}", humantime::format_duration(unit)));
                    format!("{key} cannot be '{item}'; write numbers like 1,2,4 or 1-8 or 0-1000:250 or 1-64:x2{}{or_word}", times.unwrap_or_default())
                })?;
                if range.first < least || range.last > most {
                    return Err(format!(
                        "{key} cannot be {item}; choose from {least} to {most}{or_word}"
                    ));
                }
                range.iter().take(LONGEST_SWEEP + 1).map(|number| number.to_string()).collect()
            }
        };
        for value in expanded {
            if !values.contains(&value) {
                values.push(value);
            }
        }
        if values.len() > LONGEST_SWEEP {
            return Err(format!(
                "{key} has more than {LONGEST_SWEEP} values; try: a step, as in 1-4096:x2"
            ));
        }
    }
    Ok(values)
}

#[derive(Clone, Copy)]
enum Increment {
    Plus(usize),
    Times(usize),
}

struct Range {
    first: usize,
    last: usize,
    step: Increment,
}

impl Range {
    fn parse(item: &str, unit: Option<Duration>) -> Option<Self> {
        let number = |text: &str| {
            text.parse().ok().or_else(|| {
                let time = humantime::parse_duration(text).ok()?.as_nanos();
                let unit = unit?.as_nanos();
                usize::try_from(time / unit).ok().filter(|_| time % unit == 0)
            })
        };
        let (bounds, step) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) =
            bounds.split_once("..").or(bounds.split_once('-')).unwrap_or((bounds, bounds));
        let step = match step.strip_prefix('x') {
            Some(factor) => Increment::Times(factor.parse().ok().filter(|&factor| factor > 1)?),
            None => Increment::Plus(number(step).filter(|&step| step > 0)?),
        };
        Some(Self { first: number(first)?, last: number(last)?, step })
            .filter(|range| range.first <= range.last)
    }

    fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        let next = |&number: &usize| match self.step {
            Increment::Plus(step) => number.checked_add(step),
            Increment::Times(factor) => number.checked_mul(factor).map(|product| product.max(1)),
        };
        std::iter::successors(Some(self.first), next).take_while(|&number| number <= self.last)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::param::{CLIENTS, IDLE, WORKERS};

    #[test]
    fn lists_and_ranges_expand() {
        let expand = |list| parse(&IDLE.spec, list).unwrap().join(" ");
        assert_eq!(expand("8, 01-3,2"), "8 1 2 3");
        assert_eq!(expand("0-1000:400"), "0 400 800");
        assert_eq!(expand("0..10000:x10"), "0 1 10 100 1000 10000");
    }

    #[test]
    fn a_time_takes_a_unit_and_keeps_its_id() {
        let in_unit = |unit| IDLE.in_unit(unit).spec;
        assert_eq!(
            parse(&in_unit(ParamUnit::Nanoseconds), "3us,3000,1.5us,1us-2us:500ns").unwrap(),
            ["3000", "1500", "1000", "2000"]
        );
        assert_eq!(parse(&in_unit(ParamUnit::Microseconds), "2ms").unwrap(), ["2000"]);
        assert!(
            parse(&in_unit(ParamUnit::Microseconds), "500ns").unwrap_err().contains("steps of 1us")
        );
        assert!(
            parse(&IDLE.spec, "3us").is_err()
                && parse(&IDLE.spec, "10,000").unwrap_err().contains("thousands")
        );
    }

    #[test]
    fn a_refusal_names_the_choices() {
        assert!(parse(&CLIENTS.spec, "0").unwrap_err().contains("1 to 4096"));
        assert!(parse(&CLIENTS.spec, "8-1").unwrap_err().contains("1-64:x2"));
        assert!(parse(&IDLE.spec, "0-100000").unwrap_err().contains("more than 1000"));
        assert!(parse(&WORKERS.spec, "").unwrap_err().contains("threads, processes"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_accepted_sweep_is_in_range_and_reads_back(
            list in "([0-9]{0,3}(-[0-9]{1,4})?(:x?[0-9]{1,20})?,?){1,2}",
        ) {
            if let Ok(values) = parse(&CLIENTS.spec, &list) {
                prop_assert!(values.iter().all(|value| (1..=4096).contains(&value.parse::<u32>().unwrap())));
                prop_assert_eq!(parse(&CLIENTS.spec, &values.join(",")), Ok(values));
            }
        }
    }
}
