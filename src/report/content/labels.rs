//! The reader's names for cases, sides and metrics.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::analysis::{Contrast, Grid, name_cases};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::metric::Metric;
use crate::report::Report;

/// These go without saying, unless another value stands beside them.
const ROUTINE: &str = "channel=pipe sets=shared scope=shared idle=0 pairs=1 delay=20 primitive=postgres primitive=program \
                       transport=unix protocol=prepared scale=1 threads=1 placement=unpinned";

/// Such as "epoll threads clients=4". Numbers need their key, and words do not.
pub fn spell<'a>(axes: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let word = |(axis, value): (&str, &str)| {
        let is_telling = value.starts_with(|c: char| c.is_ascii_alphabetic())
            && !["on", "off", "yes", "no", "max", "shared", "private", "default"].contains(&value);
        if is_telling { value.into() } else { format!("{axis}={value}") }
    };
    axes.into_iter().map(word).join(" ")
}

pub fn is_routine(&(axis, value): &(&str, &str)) -> bool {
    ROUTINE.split(' ').any(|pair| pair.split_once('=') == Some((axis, value)))
}

pub fn metric_name(metric: Metric, scenario: &str) -> &'static str {
    if metric == Metric::OpsPerS && scenario == "pgbench" { "tps" } else { metric.short_name() }
}

/// Such as "new against base", and where it was if a report covers several machines.
pub fn title(contrast: &Contrast<'_>) -> String {
    let place =
        contrast.machine.as_ref().map(|machine| format!(" on {machine}")).unwrap_or_default();
    format!("{} against {}{place}", contrast.new.name, contrast.base.name)
}

/// What tells each case of a report from the others.
pub struct Labels<'s> {
    grids: HashMap<&'s str, Grid<'s>>,
    /// Those with a result. Any other goes by its whole id.
    measured: HashSet<&'s CaseId>,
    /// The sides differ in it, so it says nothing of a case.
    axis: Option<&'s str>,
}

impl<'s> Labels<'s> {
    pub fn of(report: Report<'s, 's>) -> Self {
        let mut grids = HashMap::new();
        let mut measured = HashSet::new();
        let sides = report.cases().into_iter().map(|sides| sides.last());
        for alike in group_by(sides, |side| side.case.scenario()) {
            let cases = alike.iter().map(|side| side.case).unique().collect_vec();
            measured.extend(&cases);
            grids
                .insert(cases[0].scenario(), Grid::of(alike[0].group.experiment(cases[0]), &cases));
        }
        let axis = match report {
            Report::Summary(_) => None,
            Report::Comparison(comparison) => comparison.axis.as_deref(),
        };
        Self { grids, measured, axis }
    }

    pub fn has(&self, scenario: &str) -> bool {
        self.grids.contains_key(scenario)
    }

    pub fn grid(&self, scenario: &str) -> &Grid<'s> {
        &self.grids[scenario]
    }

    /// Its values on the axes that vary in its scenario.
    pub fn position(&self, case: &'s CaseId) -> Vec<(&'s str, &'s str)> {
        let mut axes =
            self.grids.get(case.scenario()).map_or(Vec::new(), |grid| grid.position(case));
        axes.retain(|&(axis, _)| Some(axis) != self.axis);
        axes
    }

    /// It is empty for the only case.
    pub fn case(&self, case: &'s CaseId) -> String {
        if !self.measured.contains(case) {
            return case.to_string();
        }
        let grid = self.grid(case.scenario());
        let mut axes = self.position(case);
        if self.grids.len() == 1 {
            return spell(axes);
        }
        let primitive =
            grid.shared.iter().filter(|axis| axis.0 == "primitive" && !is_routine(axis));
        axes.splice(..0, [("", case.scenario())].into_iter().chain(primitive.copied()));
        spell(axes)
    }

    pub fn cases(&self, cases: &[&'s CaseId]) -> String {
        match &cases.iter().map(|case| self.case(case)).unique().collect_vec()[..] {
            [label] => label.clone(),
            [one, other] if one.len() + other.len() < 40 => format!("{one} and {other}"),
            all if self.grids.len() == 1 => format!("{} cases", all.len()),
            _ => name_cases(cases),
        }
    }

    /// What all the cases of a scenario have in common.
    pub fn shared(&self, scenario: &str) -> String {
        let grid = self.grid(scenario);
        let shared =
            grid.shared.iter().filter(|axis| !is_routine(axis) && Some(axis.0) != self.axis);
        let clamped = grid.clamped.map(|(axis, limit)| format!(" {axis}=up to {limit}"));
        spell([("", scenario)].into_iter().chain(shared.copied())) + &clamped.unwrap_or_default()
    }

    /// That of the only scenario.
    pub fn caption(&self) -> String {
        self.grids.keys().exactly_one().map_or(String::new(), |scenario| self.shared(scenario))
    }
}
