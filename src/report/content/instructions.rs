//! Instructions per op by kernel function. Each table ends in its rest and its sum.

use itertools::Itertools;

use super::causes::{most_rows, nanoseconds as figure, signed};
use super::labels::Detail;
use super::number::count;
use crate::analysis::causes::Side;
use crate::analysis::instructions::{self, Counted, MOST_NEW_NAMES, Row};
use crate::report::document::{Block, Table};

pub fn of_side(side: Side<'_, '_>, detail: Detail) -> Option<Block> {
    let mut functions = Counted::of(side)?.ranked();
    let all: f64 = functions.iter().map(|(_, function)| function.instructions).sum();
    let rest: f64 = functions
        .split_off(functions.len().min(most_rows(detail)))
        .iter()
        .map(|(_, function)| function.instructions)
        .sum();
    let mut rows = functions
        .iter()
        .map(|(name, own)| {
            vec![(*name).into(), figure(own.instructions), format!("{:.2}", own.calls)]
        })
        .collect_vec();
    rows.extend(
        [("(the rest)", rest), ("(all)", all)]
            .map(|(name, sum)| vec![name.into(), figure(sum), String::new()]),
    );
    Some(Block::Table(Table::plain(["function, per op", "instructions", "calls"], rows)))
}

fn sum_of(name: &str, rows: &[&Row<'_>]) -> Vec<String> {
    let base = rows.iter().fold(0.0, |sum, row| sum + row.base.instructions);
    let new = rows.iter().fold(0.0, |sum, row| sum + row.new.instructions);
    vec![name.into(), figure(base), figure(new), signed(new - base), String::new()]
}

pub fn difference(sides: [Side<'_, '_>; 2], detail: Detail) -> Vec<Block> {
    let Some(all) = instructions::difference(sides) else { return Vec::new() };
    let mut text = String::from(
        "Exact instructions and calls per op, in the timed trials. The rest holds what is within noise.",
    );
    let mut rest = all.iter().collect_vec();
    let mut groups = Vec::new();
    for (side, is_base) in [("base", true), ("new", false)] {
        let lone = rest
            .extract_if(.., |row| row.may_be_renamed && is_base == (row.change() < 0.0))
            .collect_vec();
        if !lone.is_empty() {
            groups.push(sum_of(&format!("({} in {side} only)", count(lone.len(), "name")), &lone));
            text += &format!(
                " The largest in {side} only: {}.",
                lone.iter().take(MOST_NEW_NAMES).map(|row| row.name).join(", ")
            );
        }
    }
    let mut rows = Vec::new();
    for row in rest.extract_if(.., |row| !row.is_noise).take(most_rows(detail)) {
        let calls = [row.base.calls, row.new.calls]
            .iter()
            .map(|calls| format!("{calls:.2}"))
            .dedup()
            .join("->");
        let calls = if row.base.calls + row.new.calls > 0.0 { calls } else { String::new() };
        rows.push(vec![
            format!("{:.28}", row.name),
            figure(row.base.instructions),
            figure(row.new.instructions),
            signed(row.change()),
            calls,
        ]);
    }
    rows.extend(groups);
    rows.extend([sum_of("(the rest)", &rest), sum_of("(all)", &all.iter().collect_vec())]);
    vec![
        Block::Paragraph(text),
        Block::Table(Table::plain(["function", "base", "new", "change", "calls"], rows)),
    ]
}
