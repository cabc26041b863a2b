//! One object, with a list for each kind of row.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::cause_rows::{self, BreakdownRow, CallRow, PartRow, ProfileRow};
use super::{Subject, printable, rows};
use crate::model::case::CaseId;
use crate::model::fault::FaultKind;

#[derive(Serialize)]
struct Output<'a, Row> {
    rows: Vec<Row>,
    faults: Vec<Fault<'a>>,
    skipped: Vec<Skipped<'a>>,
    warnings: Vec<String>,
    profile: Vec<ProfileRow<'a>>,
    calls: Vec<CallRow<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    breakdowns: Vec<BreakdownRow<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<PartRow<'a>>,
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

pub fn render(subject: Subject<'_, '_>) -> Result<String> {
    let caveats = subject.caveats();
    let skipped = caveats
        .distinct_skips()
        .into_iter()
        .map(|(case, reason)| Skipped { case, reason })
        .collect();
    let warnings = caveats.distinct_warnings().iter().map(|warning| warning.text(true)).collect();
    let faults = caveats.runs.iter().flat_map(|run| &run.faults).map(|line| Fault {
        variant: &line.variant,
        case: line.case(),
        kind: line.fault.kind,
        text: &line.fault.reason,
    });
    let faults = faults.unique().collect();
    let (profile, calls) = cause_rows::of(subject);
    let json = match subject {
        Subject::Summary(summary) => {
            let rows = rows::of_summary(summary, |params| params).collect();
            serde_json::to_string_pretty(&Output {
                rows,
                faults,
                skipped,
                warnings,
                profile,
                calls,
                breakdowns: cause_rows::breakdowns(subject),
                parts: cause_rows::parts(subject),
                watched: Vec::new(),
            })
        }
        Subject::Comparison(comparison) => serde_json::to_string_pretty(&Output {
            rows: rows::of_comparison(comparison),
            faults,
            skipped,
            warnings,
            profile,
            calls,
            breakdowns: cause_rows::breakdowns(subject),
            parts: cause_rows::parts(subject),
            watched: rows::of_watches(comparison),
        }),
    }?;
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
