//! The rows of the JSON format, as a table in which no text is a formula.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{Report, printable, rows};

pub fn render(report: Report<'_, '_>) -> Result<Vec<u8>> {
    let in_one_cell = |params: BTreeMap<&str, &str>| {
        params.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
    };
    match report {
        Report::Summary(summary) => write(rows::of_summary(summary, in_one_cell)),
        Report::Comparison(comparison) => write(rows::of_comparison(comparison)),
    }
}

fn write(rows: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let mut raw = csv::Writer::from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| raw.serialize(row))?;
    let raw = raw.into_inner()?;
    let mut safe = csv::Writer::from_writer(Vec::new());
    for record in csv::ReaderBuilder::new().has_headers(false).from_reader(&raw[..]).records() {
        safe.write_record(record?.iter().map(defuse))?;
    }
    Ok(safe.into_inner()?)
}

/// Spreadsheets take a cell that starts with an apostrophe as text.
fn defuse(cell: &str) -> String {
    let cell = printable(cell);
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@'])
        && !cell.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{cell}") } else { cell }
}
