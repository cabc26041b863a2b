//! Lays out the cases of one scenario: what all share goes above the table, at
//! most two axes become its first columns, and the rest become captions.

use super::number::ABSENT;
use crate::analysis::{Grid, Verdict};
use crate::model::group_by;
use crate::model::param::{PLACEMENT, WORKERS};

use crate::report::document::{Row, Section, Table};

pub type Axes<'a> = Vec<(&'a str, &'a str)>;

pub struct Item<'a> {
    pub axes: Axes<'a>,
    pub cells: Vec<String>,
    pub verdict: Option<Verdict>,
}

/// These say under what conditions the others are compared.
pub const CONDITIONS: [&str; 2] = [WORKERS.spec.key, PLACEMENT.spec.key];

/// `innermost` is an axis that is not part of the case, such as the variant.
pub fn label_axes<'a>(grid: &Grid<'a>, innermost: Option<&'a str>) -> Vec<&'a str> {
    let primitive = grid.varying.iter().copied().find(|&axis| axis == "primitive");
    let own = grid
        .varying
        .iter()
        .copied()
        .rfind(|&axis| axis != "primitive" && !CONDITIONS.contains(&axis));
    let mut axes: Vec<&str> =
        [primitive, grid.sweep.or(own), innermost].into_iter().flatten().collect();
    axes.drain(..axes.len().saturating_sub(2));
    if axes.is_empty() { grid.varying.last().copied().into_iter().collect() } else { axes }
}

pub fn tabulate(labels: &[&str], titles: Vec<String>, items: Vec<Item<'_>>) -> Table {
    let caption = |item: &Item<'_>| {
        spell(item.axes.iter().copied().filter(|(axis, _)| !labels.contains(axis)))
    };
    let row = |Item { axes, cells, verdict }: Item<'_>| {
        let label = |wanted: &&str| {
            axes.iter()
                .find(|(axis, _)| axis == wanted)
                .map_or(ABSENT, |&(_, value)| value)
                .to_owned()
        };
        Row { cells: labels.iter().map(label).chain(cells).collect(), verdict }
    };
    let section = |items: Vec<Item<'_>>| Section {
        caption: caption(&items[0]),
        rows: items.into_iter().map(row).collect(),
    };
    let titles = labels.iter().map(ToString::to_string).chain(titles).collect();
    Table {
        titles,
        labels: labels.len(),
        sections: group_by(items, caption).into_iter().map(section).collect(),
    }
}

/// A primitive or a metric needs no key to be understood.
pub fn spell<'a>(axes: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let word = |(axis, value): (&str, &str)| {
        if matches!(axis, "primitive" | "metric") {
            value.into()
        } else {
            format!("{axis}={value}")
        }
    };
    axes.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

/// What one op is, and what all the cases share, apart from the axis that they are compared along.
pub fn introduction(grid: &Grid<'_>, except: Option<&str>) -> String {
    let op = &grid.experiment.op;
    let shared = spell(grid.shared.iter().copied().filter(|&(axis, _)| Some(axis) != except));
    let clamped =
        grid.clamped.map(|(axis, limit)| format!(" {axis}=up to {limit}")).unwrap_or_default();
    let with = if shared.is_empty() { shared } else { format!(" With {shared}{clamped}.") };
    format!("One op: {op}.{with}")
}
