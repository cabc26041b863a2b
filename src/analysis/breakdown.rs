//! The small tables that trials bring, as means over the trials of each side.

use indexmap::IndexMap;

use super::causes::Side;
use crate::model::metric::Unit;

pub struct Means<'a> {
    pub title: &'a str,
    pub unit: Unit,
    /// Each with a value for each side that has the table.
    pub rows: IndexMap<&'a str, Vec<Option<f64>>>,
}

pub fn of<'a>(sides: &[Side<'_, 'a>]) -> Vec<Means<'a>> {
    // For each title, the number of trials and the sums of the rows, by side.
    let mut sums = IndexMap::<(&str, Unit), (Vec<f64>, IndexMap<&str, Vec<f64>>)>::new();
    let zeros = || vec![0.0; sides.len()];
    for (index, side) in sides.iter().enumerate() {
        for table in side.details().flat_map(|details| &details.breakdowns) {
            let (trials, rows) = sums
                .entry((&table.title, table.unit))
                .or_insert_with(|| (zeros(), IndexMap::new()));
            trials[index] += 1.0;
            for (name, amount) in &table.rows {
                rows.entry(name).or_insert_with(zeros)[index] += f64::from(*amount);
            }
        }
    }
    let mut all = Vec::new();
    for ((title, unit), (trials, rows)) in sums {
        let means = |sums: Vec<f64>| {
            sums.iter()
                .zip(&trials)
                .map(|(sum, &count)| (count > 0.0).then(|| sum / count))
                .collect()
        };
        all.push(Means {
            title,
            unit,
            rows: rows.into_iter().map(|(name, sums)| (name, means(sums))).collect(),
        });
    }
    all
}
