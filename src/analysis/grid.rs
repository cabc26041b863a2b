//! How the cases of one scenario differ from each other.

use itertools::Itertools;

use crate::model::case::CaseId;
use crate::record::Experiment;

pub struct Grid<'a> {
    pub experiment: &'a Experiment,
    /// Axes with one value among the cases that have them.
    pub shared: Vec<(&'a str, &'a str)>,
    pub varying: Vec<&'a str>,
    /// The numeric axis with the most values.
    pub sweep: Option<&'a str>,
    /// An axis that varies only because it is clamped to another, with its limit.
    pub clamped: Option<(&'a str, u32)>,
}

impl<'a> Grid<'a> {
    pub fn of(experiment: &'a Experiment, cases: &[&'a CaseId]) -> Self {
        let values = |axis: &str| {
            cases.iter().filter_map(|case| experiment.value(case, axis)).unique().collect_vec()
        };
        let clamp = |axis: &str| {
            let ceiling = experiment.ceiling(axis)?;
            let limit = cases.iter().filter_map(|case| case.number(axis)).max()?;
            let obeys = |case: &&CaseId| {
                case.number(axis) == case.number(ceiling).map(|most| most.min(limit))
            };
            cases.iter().all(obeys).then_some(limit)
        };
        let mut grid = Self {
            experiment,
            shared: Vec::new(),
            varying: Vec::new(),
            sweep: None,
            clamped: None,
        };
        for axis in cases.iter().flat_map(|case| case.axes().map(|(axis, _)| axis)).unique() {
            match (&values(axis)[..], clamp(axis)) {
                (&[value], _) => grid.shared.push((axis, value)),
                (_, Some(limit)) => grid.clamped = Some((axis, limit)),
                _ => grid.varying.push(axis),
            }
        }
        let is_numeric = |axis: &&str| {
            values(axis).iter().filter(|value| value.parse::<u32>().is_ok()).count() > 1
        };
        grid.sweep =
            grid.varying.iter().copied().filter(is_numeric).max_by_key(|axis| values(axis).len());
        grid
    }

    /// The case's values on the axes that vary.
    pub fn position(&self, case: &'a CaseId) -> Vec<(&'a str, &'a str)> {
        let spelt = case.axes().map(|(axis, _)| axis).filter(|axis| self.varying.contains(axis));
        let axes = spelt.chain(self.varying.iter().copied()).unique();
        axes.filter_map(|axis| Some((axis, self.experiment.value(case, axis)?))).collect()
    }

    /// The same without the sweep, and so one line of a plot.
    pub fn line(&self, case: &'a CaseId) -> Vec<(&'a str, &'a str)> {
        self.position(case).into_iter().filter(|&(axis, _)| Some(axis) != self.sweep).collect()
    }
}
