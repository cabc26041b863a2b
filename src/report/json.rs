//! One object, with a list for each kind of row.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::ledger_rows::Lists;
use super::{Report, printable, rows};
use crate::model::case::CaseId;
use crate::model::fault::FaultKind;

#[derive(Serialize)]
#[serde(untagged)]
enum Rows<'a> {
    Summary(Vec<rows::SummaryRow<'a, BTreeMap<&'a str, &'a str>>>),
    Comparison(Vec<rows::ComparisonRow<'a>>),
}

#[derive(Serialize)]
struct Output<'a> {
    rows: Rows<'a>,
    faults: Vec<Fault<'a>>,
    skipped: Vec<Skipped<'a>>,
    warnings: Vec<String>,
    #[serde(flatten)]
    ledgers: Lists,
    /// Only a comparison has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    watched: Vec<rows::WatchRow<'a>>,
}

#[derive(Serialize)]
struct Skipped<'a> {
    case: &'a CaseId,
    reason: &'a str,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Fault<'a> {
    variant: &'a str,
    case: Option<&'a CaseId>,
    kind: FaultKind,
    text: &'a str,
}

pub fn render(report: Report<'_, '_>) -> Result<String> {
    let caveats = report.caveats();
    let skipped = caveats
        .distinct_skips()
        .into_iter()
        .map(|(case, reason)| Skipped { case, reason })
        .collect();
    let warnings = caveats
        .distinct_warnings()
        .iter()
        .map(|warning| warning.text_with(|cases| cases.iter().join(", ")))
        .collect();
    let faults = caveats.runs.iter().flat_map(|run| &run.faults).map(|line| Fault {
        variant: &line.variant,
        case: line.case(),
        kind: line.fault.kind,
        text: &line.fault.reason,
    });
    let faults = faults.unique().collect();
    let (rows, watched) = match report {
        Report::Summary(summary) => {
            (Rows::Summary(rows::of_summary(summary, |params| params).collect()), Vec::new())
        }
        Report::Comparison(comparison) => {
            (Rows::Comparison(rows::of_comparison(comparison)), rows::of_watches(comparison))
        }
    };
    let ledgers = Lists::of(report);
    let json = serde_json::to_string_pretty(&Output {
        rows,
        faults,
        skipped,
        warnings,
        ledgers,
        watched,
    })?;
    // JSON lets some characters through that a terminal obeys.
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c < '\u{7f}' || printable(&c.to_string()).starts_with(c) {
            safe.push(c)
        } else {
            safe += &format!("\\u{:04x}", u32::from(c))
        }
    }
    Ok(safe + "\n")
}
