//! Instructions and calls per op by kernel function, as QEMU has counted them.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::causes::Side;
use crate::stats::Sorted;

const RISK: f64 = 0.01;
/// Less than this per op is the share of a timer tick.
const LEAST: f64 = 0.5;
/// If more functions than this run on one side alone, most have only been renamed or inlined.
pub const MOST_NEW_NAMES: usize = 4;

/// Turns the median deviation of normal values into the standard error of their median, times the root of their number.
const ERROR_PER_DEVIATION: f64 = 1.86;

/// The medians over the trials of one side. A mean would follow the few in which, say, two futexes share a bucket.
#[derive(Clone, Copy, Default)]
pub struct Function {
    pub instructions: f64,
    pub calls: f64,
    /// That of the first median.
    variance: f64,
}

pub struct Counted<'a> {
    pub functions: BTreeMap<&'a str, Function>,
    trials: f64,
}

impl<'a> Counted<'a> {
    pub fn of(side: Side<'_, 'a>) -> Option<Self> {
        let all = side.details().flat_map(|details| &details.functions).collect_vec();
        let trials = all.len() as f64;
        let mut functions = BTreeMap::new();
        for name in all.iter().copied().flat_map(BTreeMap::keys).unique() {
            let counts = |which: usize| {
                Sorted::new(
                    all.iter()
                        .map(|trial| trial.get(name).map_or(0.0, |counts| counts[which].into())),
                )
            };
            let each = counts(0)?;
            let instructions = each.median();
            let deviation =
                Sorted::new(each.iter().map(|one| (one - instructions).abs()))?.median();
            let variance = (ERROR_PER_DEVIATION * deviation).powi(2) / trials;
            if instructions > 0.0 {
                functions.insert(
                    name.as_str(),
                    Function { instructions, calls: counts(1)?.median(), variance },
                );
            }
        }
        (trials > 0.0).then_some(Self { functions, trials })
    }

    /// The most instructions first.
    pub fn ranked(&self) -> Vec<(&'a str, Function)> {
        let all = self.functions.iter().map(|(&name, &function)| (name, function));
        all.sorted_by(|a, b| b.1.instructions.total_cmp(&a.1.instructions)).collect()
    }
}

pub struct Row<'a> {
    pub name: &'a str,
    pub base: Function,
    pub new: Function,
    pub is_noise: bool,
    /// It is one of many that only one side has, so its change says nothing by itself.
    pub may_be_renamed: bool,
}

impl Row<'_> {
    pub fn change(&self) -> f64 {
        self.new.instructions - self.base.instructions
    }
}

/// The largest difference first.
pub fn difference<'a>(sides: [Side<'_, 'a>; 2]) -> Option<Vec<Row<'a>>> {
    let both = [Counted::of(sides[0])?, Counted::of(sides[1])?];
    let spread = StudentsT::new(0.0, 1.0, both[0].trials.min(both[1].trials) - 1.0).ok();
    let deviations = spread.map(|spread| spread.inverse_cdf(1.0 - RISK / 2.0));
    let mut rows = Vec::new();
    for name in both.iter().flat_map(|side| side.functions.keys().copied()).collect::<BTreeSet<_>>()
    {
        let [base, new] =
            both.each_ref().map(|side| side.functions.get(name).copied().unwrap_or_default());
        let noise = deviations
            .map(|deviations| LEAST.max(deviations * (base.variance + new.variance).sqrt()));
        rows.push(Row {
            name,
            may_be_renamed: false,
            base,
            new,
            is_noise: noise
                .is_none_or(|noise| (new.instructions - base.instructions).abs() <= noise),
        });
    }
    mark_renames(&mut rows);
    rows.sort_by(|a, b| b.change().abs().total_cmp(&a.change().abs()));
    Some(rows)
}

fn mark_renames(rows: &mut [Row<'_>]) {
    let mut gone = Vec::new();
    let mut added = Vec::new();
    for row in rows {
        if row.new.instructions == 0.0 && row.base.instructions >= LEAST {
            gone.push(row);
        } else if row.base.instructions == 0.0 && row.new.instructions >= LEAST {
            added.push(row);
        }
    }
    for lone in [gone, added] {
        if lone.len() > MOST_NEW_NAMES {
            for row in lone {
                row.may_be_renamed = true;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_names_on_one_side_are_taken_for_renames_and_a_few_are_not() {
        let row = |base, new| Row {
            name: "f",
            base: Function { instructions: base, ..Function::default() },
            new: Function { instructions: new, ..Function::default() },
            is_noise: false,
            may_be_renamed: false,
        };
        let mut rows = vec![row(50.0, 60.0), row(0.1, 0.0)];
        rows.extend((0..4).map(|_| row(0.0, 90.0)));
        rows.extend((0..5).map(|_| row(90.0, 0.0)));
        mark_renames(&mut rows);
        let marked = rows.iter().positions(|row| row.may_be_renamed).collect_vec();
        assert_eq!(marked, [6, 7, 8, 9, 10]);
    }
}
