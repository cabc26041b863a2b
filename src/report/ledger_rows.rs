//! The JSON format's lists of what explains a figure.

use serde::Serialize;
use serde_json::{Value, json};

use super::Report;
use super::rows::tidy;
use crate::analysis::{Grouping, Ledger, Sides};
use crate::model::details::Topic;

#[derive(Default, Serialize)]
pub struct Lists {
    profile: Vec<Value>,
    calls: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    breakdowns: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Value>,
}

/// Adds an amount of a report's one side, or those of a comparison's two, under these three keys.
fn put(row: &mut Value, keys: [&str; 3], amounts: &[f64]) {
    for (key, &amount) in keys[amounts.len() - 1..].iter().zip(amounts) {
        row[key] = tidy(amount).into();
    }
}

/// A row for each entry, with its name under `name_key`, and with a report's amount under `key`.
fn rows(
    sides: &Sides<'_, '_>,
    ledger: Option<Ledger<'_>>,
    name_key: &str,
    key: &str,
) -> Vec<Value> {
    let side_key = if sides.contrast.is_some() { "new_name" } else { "source" };
    let mut rows = Vec::new();
    for entry in ledger.into_iter().flat_map(|ledger| ledger.entries) {
        let mut row = json!({ "case": sides.last().case, name_key: entry.name, side_key: sides.last().group.name });
        put(&mut row, [key, "base", "new"], &entry.amounts);
        if sides.contrast.is_some() {
            row["within_noise"] = entry.is_noise.into();
        }
        rows.push(row);
    }
    rows
}

impl Lists {
    pub fn of(report: Report<'_, '_>) -> Self {
        let mut lists = Self::default();
        for sides in report.cases() {
            for topic in sides.topics() {
                lists.add(&sides, topic);
            }
        }
        lists
    }

    fn add(&mut self, sides: &Sides<'_, '_>, topic: &Topic) {
        let ranked = || sides.ledger(topic).map(Ledger::ranked);
        match topic {
            Topic::Stacks => {
                let functions = sides.profile(Grouping::Function).map(Ledger::ranked);
                self.profile.extend(rows(sides, functions, "symbol", "ns_per_op"));
            }
            Topic::Instructions => {
                let calls = sides.ledger(&Topic::FunctionCalls);
                for mut row in rows(sides, ranked(), "symbol", "instructions_per_op") {
                    let own =
                        calls.as_ref().and_then(|calls| calls.amounts(row["symbol"].as_str()?));
                    put(
                        &mut row,
                        ["calls_per_op", "base_calls", "new_calls"],
                        own.expect("both come from one list"),
                    );
                    self.profile.push(row);
                }
            }
            Topic::SystemCalls => self.calls.extend(rows(sides, ranked(), "name", "per_op")),
            Topic::Table(title, unit) => {
                for mut row in rows(sides, sides.ledger(topic), "name", "value") {
                    (row["table"], row["unit"]) = (json!(title), json!(unit.name()));
                    self.breakdowns.push(row);
                }
            }
            Topic::PartsMean => self.add_parts(sides),
            Topic::FunctionCalls | Topic::Idle | Topic::PartsP50 | Topic::PartsP99 => {}
        }
    }

    /// A comparison has a row for each side. Only the means add up to the whole.
    fn add_parts(&mut self, sides: &Sides<'_, '_>) {
        let [p50, p99, mean] =
            [Topic::PartsP50, Topic::PartsP99, Topic::PartsMean].map(|topic| sides.ledger(&topic));
        for (index, side) in sides.all.iter().enumerate().filter(|_| mean.is_some()) {
            let time = |ledger: &Option<Ledger<'_>>, part| {
                Some(tidy(ledger.as_ref()?.amounts(part)?[index]))
            };
            for part in ["call", "enqueue", "runnable", "return"] {
                self.parts.push(json!({
                    "case": side.case, "part": part, "source": side.group.name,
                    "p50_ns": time(&p50, part), "p99_ns": time(&p99, part), "mean_ns": time(&mean, part),
                    "whole_p50_ns": time(&p50, "whole"), "whole_mean_ns": time(&mean, "whole"),
                }));
            }
        }
    }
}
