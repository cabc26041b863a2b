//! Why a case costs what it does, or why it has changed: its functions, its calls and its latencies.

use itertools::Itertools;

use super::labels::{self, Labels};
use super::number;
use crate::analysis::{Grouping, Ledger, LedgerRow, Sides};
use crate::model::details::{Histogram, Topic};
use crate::model::metric::Unit;
use crate::report::document::{Block, Flame, Table};

/// Of a review, and of the full report.
const MAX_ROWS: [usize; 2] = [6, 30];
/// The characters that the bars of all sides share.
const BARS: usize = 36;

/// The exact instructions of each function, or else its sampled CPU time.
pub fn functions<'a>(sides: &Sides<'_, 'a>) -> Option<Ledger<'a>> {
    Some(
        sides
            .ledger(&Topic::Instructions)
            .or(sides.profile(Grouping::Function))?
            .with_renames_pooled(),
    )
}

/// The largest entries, the rest and the sum. Differences that are noise go to the rest.
fn largest(Ledger { mut entries, sum }: Ledger<'_>, count: usize) -> Vec<LedgerRow<'_>> {
    let floor = sum.amounts[0] / 1000.0;
    let mut rows = entries
        .extract_if(.., |one| !one.is_noise && one.change().abs() >= floor)
        .take(count)
        .collect_vec();
    rows.extend(
        (!entries.is_empty()).then(|| LedgerRow::sum("(the rest)", &entries, sum.amounts.len())),
    );
    rows.push(sum);
    rows
}

fn table(title: &str, unit: Unit, sides: &Sides<'_, '_>, rows: &[LedgerRow<'_>]) -> Option<Block> {
    rows.iter().flat_map(|row| &row.amounts).find(|&&amount| amount >= 0.005)?;
    let names = sides
        .all
        .iter()
        .map(|side| if sides.contrast.is_some() { &*side.group.name } else { "per op" });
    let titles = [title].into_iter().chain(names).chain(sides.contrast.map(|_| "change"));
    let cells = |row: &LedgerRow<'_>| {
        let mut cells = vec![row.name.into()];
        cells.extend(row.amounts.iter().map(|&amount| number::value(unit, amount, 3)));
        let sign = if row.change() < 0.0 { '-' } else { '+' };
        let change = format!("{sign}{}", number::value(unit, row.change().abs(), 3));
        cells.extend(sides.contrast.map(|_| if row.is_noise { "noise".into() } else { change }));
        cells
    };
    Some(Block::Table(Table::plain(titles, rows.iter().map(cells))))
}

/// A review has only what the instruments have brought.
pub fn blocks<'s>(sides: &Sides<'s, 's>, labels: &Labels<'s>, is_full: bool) -> Vec<Block> {
    let mut blocks = Vec::new();
    let count = MAX_ROWS[usize::from(is_full)];
    let mut add = |title, unit, rows: Option<Vec<_>>| {
        blocks.extend(table(title, unit, sides, &rows.unwrap_or_default()))
    };
    let whole = |topic| Some(sides.ledger(topic)?.entries);
    let time = Unit::Nanoseconds;
    for topic in sides.topics() {
        match topic {
            Topic::Instructions => {
                add("instructions", Unit::Count, functions(sides).map(|all| largest(all, count)))
            }
            Topic::Stacks => {
                add("CPU time by function", time, functions(sides).map(|all| largest(all, count)));
                let by_entry = sides.profile(Grouping::KernelEntry).filter(|_| is_full);
                add(
                    "kernel entry, with callees",
                    time,
                    by_entry.map(|all| largest(all.ranked(), count)),
                );
            }
            Topic::SystemCalls => {
                let calls =
                    sides.ledger(topic).map(Ledger::ranked).into_iter().flat_map(|all| all.entries);
                let common =
                    calls.filter(|call| call.amounts.iter().any(|&amount| amount >= 0.005));
                add("system calls", Unit::Count, Some(common.take(count).collect()));
            }
            Topic::PartsP50 => add("a wakeup's p50", time, whole(topic)),
            _ if !is_full => {}
            Topic::FunctionCalls => add(
                "calls",
                Unit::Count,
                sides.ledger(topic).map(|all| largest(all.with_renames_pooled(), count)),
            ),
            Topic::PartsP99 => add("a wakeup's p99", time, whole(topic)),
            Topic::PartsMean => add("a wakeup's mean", time, whole(topic)),
            Topic::Idle => add("idle states", time, whole(topic)),
            Topic::Table(title, unit) => add(title, *unit, whole(topic)),
        }
    }
    let last = sides.last();
    if is_full && !last.group.is_emulated() {
        blocks.extend(sides.profile(Grouping::None).map(|stacks| Block::Flame(Flame::of(&stacks))));
        blocks.extend(latencies(sides));
    }
    let side = sides
        .contrast
        .map_or(last.group.name.replace(crate::record::SOLE_VARIANT, ""), labels::title);
    let heading =
        [labels.case(last.case), side].into_iter().filter(|part| !part.is_empty()).join(", ");
    if !blocks.is_empty() && !heading.is_empty() {
        blocks.insert(0, Block::Subheading(heading));
    }
    blocks
}

/// The share of all latencies in each doubling.
fn latencies(sides: &Sides<'_, '_>) -> Option<Block> {
    let all: Vec<Histogram> =
        sides.all.iter().map(|side| side.latencies()).collect::<Option<_>>()?;
    let mut rows = Vec::new();
    for start in (0..48).map(|power| 1 << power) {
        let shares = all
            .iter()
            .map(|one| one.count_within(start..2 * start) as f64 / one.count() as f64)
            .collect_vec();
        let mut cells = vec![number::value(Unit::Nanoseconds, start as f64, 3)];
        for &share in &shares {
            let width = BARS / all.len();
            let percent = format!("{:.2}%", (100.0 * share).max(0.01));
            cells.push(if share > 0.0 { percent } else { String::new() });
            cells.push(format!("{:width$}", "#".repeat((share * width as f64).round() as usize)));
        }
        rows.extend(shares.iter().any(|&share| share > 0.0).then_some(cells));
    }
    let names = sides.all.iter().flat_map(|side| [&*side.group.name, ""]);
    Some(Block::Table(Table::plain(["latency from"].into_iter().chain(names), rows)))
}
