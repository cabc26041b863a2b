//! Why a case costs what it does, or why it changed: profile, calls and scheduling.

use std::collections::BTreeMap;

use itertools::Itertools;
use strum::VariantArray;

use super::labels::Detail;
use super::number::{self, ABSENT};
use crate::analysis::Contrast;
use crate::analysis::breakdown::{self, Means};
use crate::analysis::causes::Side;
use crate::analysis::profile::{Difference, DifferenceRow, Grouping, Profile};
use crate::model::details::{Part, PartTimes};
use crate::model::metric::Unit;
use crate::report::document::{Block, Flame, Table};

const GROUPINGS: [(Grouping, &str); 2] =
    [(Grouping::Function, "function"), (Grouping::KernelEntry, "kernel entry, with callees")];

pub fn most_rows(detail: Detail) -> usize {
    if detail == Detail::Full { 30 } else { 10 }
}

pub fn nanoseconds(value: f64) -> String {
    format!("{value:.*}", usize::from(value.abs() < 1000.0))
}

pub fn signed(value: f64) -> String {
    format!("{}{}", if value < 0.0 { "" } else { "+" }, nanoseconds(value))
}

/// The calls and the scheduling of one case, with a column for each side.
pub fn counts(sides: &[Side<'_, '_>], titles: &[&str]) -> Option<Block> {
    let calls = sides.iter().map(|side| side.calls()).collect_vec();
    let call = |name: &str| {
        let cell = |calls: &Option<BTreeMap<&str, f64>>| {
            calls
                .as_ref()
                .map(|calls| number::value(Unit::Count, calls.get(name).copied().unwrap_or(0.0), 3))
        };
        (format!("{name}()"), calls.iter().map(cell).collect_vec())
    };
    let common = calls.iter().flatten().flatten().filter(|(_, per_op)| **per_op >= 0.005);
    let names = common.sorted_by(|a, b| b.1.total_cmp(a.1)).map(|(name, _)| *name).unique();
    let scheduling = sides.iter().map(|side| side.scheduling()).collect_vec();
    let event = |name: &String| {
        let cell = |side: &Vec<(String, Unit, f64)>| {
            side.iter()
                .find(|(own, ..)| own == name)
                .map(|&(_, unit, value)| number::value(unit, value, 3))
        };
        (name.clone(), scheduling.iter().map(cell).collect_vec())
    };
    let events = scheduling.iter().flatten().map(|(name, ..)| name).unique().map(event);
    let row = |(name, cells): (String, Vec<Option<String>>)| {
        [name]
            .into_iter()
            .chain(cells.into_iter().map(|cell| cell.unwrap_or(ABSENT.into())))
            .collect()
    };
    let rows = names.map(call).chain(events).map(row).collect_vec();
    (!rows.is_empty()).then(|| Block::Table(Table::plain([&["per op"], titles].concat(), rows)))
}

/// The parts of the traced wakeups. `names` come before the titles of each side's columns.
pub fn parts(sides: &[Side<'_, '_>], names: &[&str]) -> Option<Block> {
    let mut rows = Vec::new();
    for &part in Part::VARIANTS {
        let times: Vec<PartTimes> =
            sides.iter().map(|side| side.part(part)).collect::<Option<_>>()?;
        let figures = [
            times.iter().map(|one| Some(one.p50_ns)).collect_vec(),
            times.iter().map(|one| one.p99_ns).collect(),
            times.iter().map(|one| Some(one.mean_ns)).collect(),
        ];
        let cells = figures.concat().into_iter().map(|time| {
            time.map_or(ABSENT.into(), |time| number::value(Unit::Nanoseconds, time, 3))
        });
        rows.push([part.to_string()].into_iter().chain(cells).collect());
    }
    let titles = ["p50", "p99", "mean"]
        .iter()
        .cartesian_product(names)
        .map(|(figure, name)| format!("{name}{figure}"))
        .collect_vec();
    Some(Block::Table(Table::plain(
        ["a wakeup"].into_iter().chain(titles.iter().map(String::as_str)),
        rows,
    )))
}

/// The small tables of one case, with a column for each side.
pub fn breakdowns(sides: &[Side<'_, '_>], titles: &[&str]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for Means { title, unit, rows } in breakdown::of(sides) {
        let row = |(name, means): (&str, Vec<Option<f64>>)| {
            let cells = means
                .into_iter()
                .map(|mean| mean.map_or(ABSENT.into(), |mean| number::value(unit, mean, 3)));
            [name.into()].into_iter().chain(cells).collect()
        };
        blocks.push(Block::Table(Table::plain(
            [&[title], titles].concat(),
            rows.into_iter().map(row),
        )));
    }
    blocks
}

pub fn profile(side: Side<'_, '_>, detail: Detail) -> Vec<Block> {
    let Some(profile) = Profile::of(side) else { return Vec::new() };
    let table = |(grouping, title)| {
        let row = |(name, ns): (&str, f64)| {
            vec![name.into(), nanoseconds(ns), format!("{:.1}%", 100.0 * ns / profile.cpu_ns)]
        };
        let rows = profile
            .rows(grouping)
            .into_iter()
            .take(most_rows(detail))
            .filter(|&(_, ns)| ns >= profile.cpu_ns / 1000.0);
        Block::Table(Table::plain([title, "ns per op", "share"], rows.map(row)))
    };
    let flame =
        Flame::of(profile.stacks().into_iter().map(|(stack, ns)| (stack, [None, Some(ns)])));
    GROUPINGS.map(table).into_iter().chain([Block::Flame(flame)]).collect()
}

pub fn profile_difference<'a>(
    contrast: &Contrast<'a>,
    sides: [Side<'_, 'a>; 2],
    detail: Detail,
) -> Vec<Block> {
    let Some(difference) = Difference::of(contrast, sides) else { return Vec::new() };
    let [base, new] = difference.sides.each_ref().map(|side| side.cpu_ns);
    let mut blocks = vec![Block::Paragraph(format!(
        "Profile, in ns of CPU time per op. That went from {} to {} ({}){}. A difference marked ~ is within noise.",
        nanoseconds(base),
        nanoseconds(new),
        signed(new - base),
        difference
            .time_ns
            .map(|time| format!(", and the time of an op changed by {}", signed(time)))
            .unwrap_or_default(),
    ))];
    for (grouping, title) in GROUPINGS {
        let mut rows = difference.rows(grouping);
        rows.truncate(most_rows(detail));
        rows.retain(|row| row.base.max(row.new) >= base / 1000.0);
        let cells = |row: &DifferenceRow<'_>| {
            let change = signed(row.new - row.base) + if row.is_noise { " ~" } else { "  " };
            vec![row.name.into(), nanoseconds(row.base), nanoseconds(row.new), change]
        };
        blocks.push(Block::Table(Table::plain(
            [title, "base", "new", "difference"],
            rows.iter().map(cells),
        )));
        let sum: Option<f64> =
            rows.iter().filter(|row| !row.is_noise).map(|row| row.new - row.base).sum1();
        let mut text = String::from("No row shown is beyond noise");
        if let Some(sum) = sum {
            text = format!("Of the rows shown, those beyond noise add up to {}", signed(sum));
            if difference.has_cpu_time_changed() {
                let share = 100.0 * sum / (new - base);
                text += &format!(", which is {share:.0}% of the change in CPU time");
            }
        }
        blocks.push(Block::Paragraph(text + "."));
    }
    blocks.push(Block::Flame(Flame::of(
        difference.stacks().into_iter().map(|(stack, both)| (stack, both.map(Some))),
    )));
    blocks
}
