//! Names and groupings that tables and charts share.

use itertools::Itertools;

use super::table::Axes;
use crate::analysis::properties::{Brief, Property};
use crate::analysis::{Contrast, Entry, Grid, Summary};
use crate::model::group_by;
use crate::report::document::Block;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// What is worth a reviewer's time.
    Mail,
    /// Every row, and charts.
    Full,
}

pub fn scenarios<'s, 'a>(summary: &'s Summary<'a>) -> Vec<Vec<&'s Entry<'a>>> {
    group_by(&summary.entries, |entry| entry.case.scenario())
}

pub fn grid<'a>(summary: &Summary<'a>, entries: &[&Entry<'a>]) -> Grid<'a> {
    let experiment = summary.groups[entries[0].group].experiment(entries[0].case);
    Grid::of(experiment, &entries.iter().map(|entry| entry.case).collect_vec())
}

/// Adds the entry's variant, if there are several.
pub fn with_variant<'s>(
    summary: &'s Summary<'_>,
    entry: &Entry<'_>,
    mut axes: Axes<'s>,
) -> Axes<'s> {
    axes.extend(
        (summary.groups.len() > 1).then_some(("variant", &*summary.groups[entry.group].name)),
    );
    axes
}

pub fn title(contrast: &Contrast<'_>) -> String {
    format!("{} -> {}", contrast.base.name, contrast.new.name)
}

/// " on" its machine, where the comparison covers several.
pub fn place(contrast: &Contrast<'_>) -> String {
    contrast.machine.as_ref().map(|machine| format!(" on {machine}")).unwrap_or_default()
}

pub fn machine_block(properties: &[Property]) -> Block {
    let present = properties.iter().filter(|property| !property.items.is_empty());
    Block::Properties(present.map(|property| (property.name.clone(), property.text())).collect())
}

/// What a reviewer asks for first, in one line.
pub fn machine_line(properties: &[Property]) -> String {
    let phrase = |property: &Property| match property.brief {
        _ if !property.is_known => None,
        Brief::Bare => Some(property.text()),
        Brief::Named => Some(format!("{} {}", property.name, property.text())),
        Brief::LeftOut => None,
    };
    properties.iter().filter_map(phrase).join("; ")
}

/// Only what is unusual among the rest, so that it takes a line or two.
pub fn short_machine_line(properties: &[Property]) -> String {
    let is_routine = |property: &&Property| {
        matches!(&*property.name, "commit" | "clock source" | "idle driver")
            || property.text().starts_with("none")
    };
    machine_line(&properties.iter().filter(|property| !is_routine(property)).cloned().collect_vec())
}
