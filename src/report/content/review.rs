//! What comes right after the verdicts: changes of regime, and each change with its cause.

use itertools::Itertools;

use super::labels::{Detail, place, title};
use super::number::{self, ABSENT, count, percent};
use crate::analysis::profile::{Difference, Grouping};
use crate::analysis::regime::{self, Shift};
use crate::analysis::{Change, Comparison, Contrast, instructions};
use crate::model::group_by;
use crate::model::metric::Unit;
use crate::report::document::{Block, Row, Section, Table};

const MOST_SHIFTS_IN_A_MAIL: usize = 3;
const MOST_CAUSES_IN_A_MAIL: usize = 30;

/// Names the contrast, if there are several.
pub fn heading(comparison: &Comparison<'_>, contrast: &Contrast<'_>, end: &str) -> String {
    if comparison.contrasts.len() > 1 {
        format!("{}{}{end}", title(contrast), place(contrast))
    } else {
        String::new()
    }
}

fn describe(shift: &Shift<'_>, names_its_case: bool) -> String {
    let counts = [("calls", shift.calls), ("sleeps", shift.sleeps)].into_iter().filter_map(
        |(name, change)| {
            let [base, new] = [change?.view().base, change?.view().new]
                .map(|value| number::value(Unit::Count, value, 3));
            Some(format!("the number of {name} per op went from {base} to {new}"))
        },
    );
    let case = if names_its_case { format!(" in {}", shift.headline.case) } else { String::new() };
    let mut text = format!("The regime changed{case}: {}.", counts.collect_vec().join(", and "));
    if let Some((cost, change)) = shift.per_call {
        text += &format!(" Per call, {} changed by {}%.", cost.short_name(), percent(change));
    }
    text
}

pub fn regimes(comparison: &Comparison<'_>, detail: Detail) -> Option<Block> {
    let mut all = Vec::new();
    for contrast in &comparison.contrasts {
        all.extend(regime::shifts(contrast).into_iter().map(|shift| (contrast, shift)));
    }
    let is_the_schedulers = |shift: &Shift<'_>| {
        let Change { base_case, case, .. } = shift.headline;
        shift.sleeps.is_some()
            && base_case == case
            && case.get("workers").is_some()
            && case.get("policy").is_none()
    };
    let may_be_held = all.iter().any(|(_, shift)| is_the_schedulers(shift));
    let hidden = all.split_off(if detail == Detail::Mail {
        all.len().min(MOST_SHIFTS_IN_A_MAIL)
    } else {
        all.len()
    });
    let mut items = all
        .iter()
        .map(|(contrast, shift)| {
            heading(comparison, contrast, ": ") + &describe(shift, contrast.matches.len() > 1)
        })
        .collect_vec();
    if !hidden.is_empty() {
        items.push(format!(
            "It also changed in {}. The HTML has each.",
            count(hidden.len(), "more case")
        ));
    }
    if may_be_held {
        *items.last_mut()? += " To compare the paths alone, try --set policy=batch.";
    }
    (!items.is_empty()).then_some(Block::List(items))
}

/// The function that has moved most in the direction of the whole, and its share of that.
fn cause<'a>(contrast: &Contrast<'a>, change: &Change<'a>) -> Option<String> {
    let sides = contrast.sides(change.cases());
    let rows: Vec<(&str, f64, bool)> = match instructions::difference(sides) {
        Some(rows) => rows
            .iter()
            .map(|row| (row.name, row.change(), row.is_noise || row.may_be_renamed))
            .collect(),
        None => {
            let difference = Difference::of(contrast, sides)?;
            if !difference.has_cpu_time_changed() {
                return Some("not seen in CPU time".into());
            }
            let rows = difference.rows(Grouping::Function);
            rows.iter().map(|row| (row.name, row.new - row.base, row.is_noise)).collect()
        }
    };
    let whole: f64 = rows.iter().map(|&(_, change, _)| change).sum();
    for (name, change, says_nothing) in rows {
        if !says_nothing && change * whole > 0.0 {
            return Some(format!("{name:.20} {:3.0}%", 100.0 * change / whole));
        }
    }
    Some("none beyond noise".into())
}

/// For a run that was made with `--explain`.
pub fn causes(comparison: &Comparison<'_>, detail: Detail) -> Vec<Block> {
    let mut sections = Vec::new();
    let mut room = if detail == Detail::Mail { MOST_CAUSES_IN_A_MAIL } else { usize::MAX };
    let mut hidden = 0;
    for contrast in
        comparison.contrasts.iter().filter(|contrast| contrast.new.first().run.header.explains)
    {
        let mut rows = Vec::new();
        for changes in group_by(contrast.headlines(), |change| change.case.scenario()) {
            let grid = contrast.grid(changes.iter().map(|change| change.case));
            for change in changes.into_iter().filter(|change| change.has_changed()) {
                let mut values = grid
                    .position(change.case)
                    .into_iter()
                    .filter(|&(axis, _)| axis != "primitive")
                    .map(|(_, value)| value);
                let name = format!(
                    "{}/{} {}",
                    change.case.scenario(),
                    change.case.primitive(),
                    values.join(" ")
                );
                let size =
                    change.percent().map_or(ABSENT.into(), |change| percent(change.value) + "%");
                let cells = vec![
                    name.trim().into(),
                    size,
                    cause(contrast, change).unwrap_or(ABSENT.into()),
                ];
                rows.push((change.size(), Row { cells, verdict: Some(change.verdict()) }));
            }
        }
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        hidden += rows.split_off(rows.len().min(room)).len();
        room -= rows.len();
        if !rows.is_empty() {
            sections.push(Section {
                caption: heading(comparison, contrast, ": "),
                rows: rows.into_iter().map(|(_, row)| row).collect(),
            });
        }
    }
    if sections.is_empty() {
        return Vec::new();
    }
    let titles = ["what changed", "by", "chief function, its share"].map(String::from).into();
    let mut blocks = vec![Block::Table(Table { titles, labels: 1, sections })];
    if hidden > 0 {
        blocks.push(Block::Paragraph(format!("The tables below have {hidden} more.")));
    }
    blocks
}
