//! The values of one parameter, as `--set` takes them: `1,2,4`, `1-8`,
//! `0-1000:250` or `1-64:x2`.

use crate::model::param::{Spec, ValueSet};

const LONGEST_SWEEP: usize = 1000;

/// Gives each value once, in its one spelling, in the order written.
pub fn parse(spec: &Spec, list: &str) -> Result<Vec<String>, String> {
    let key = spec.key;
    let mut values: Vec<String> = Vec::new();
    for item in list.split(',').map(str::trim) {
        let expanded = match spec.values {
            ValueSet::Words(words) if words.contains(&item) => vec![item.to_owned()],
            ValueSet::Words(words) => {
                return Err(format!("{key} cannot be '{item}'; choose from {}", words.join(", ")));
            }
            ValueSet::Numbers { least, most } => {
                let range = Range::parse(item).ok_or_else(|| {
                    format!("{key} cannot be '{item}'; write numbers like 1,2,4 or 1-8 or 0-1000:250 or 1-64:x2")
                })?;
                if range.first < least || range.last > most {
                    return Err(format!("{key} cannot be {item}; choose from {least} to {most}"));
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
    fn parse(item: &str) -> Option<Self> {
        let (bounds, step) = item.split_once(':').unwrap_or((item, "1"));
        let (first, last) =
            bounds.split_once("..").or(bounds.split_once('-')).unwrap_or((bounds, bounds));
        let step = match step.strip_prefix('x') {
            Some(factor) => Increment::Times(factor.parse().ok().filter(|&factor| factor > 1)?),
            None => Increment::Plus(step.parse().ok().filter(|&step| step > 0)?),
        };
        Some(Self { first: first.parse().ok()?, last: last.parse().ok()?, step })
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
