//! The JSON format's lists of what explains a figure.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Subject;
use super::rows::tidy;
use crate::analysis::breakdown::{self, Means};
use crate::analysis::causes::Side;
use crate::analysis::profile::{Difference, Grouping, Profile};
use crate::model::case::CaseId;

#[derive(Serialize)]
#[serde(untagged)]
pub enum ProfileRow<'a> {
    Report {
        case: &'a CaseId,
        symbol: &'a str,
        ns_per_op: f64,
        source: &'a str,
    },
    Comparison {
        case: &'a CaseId,
        symbol: &'a str,
        base: f64,
        new: f64,
        within_noise: bool,
        new_name: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum CallRow<'a> {
    Report { case: &'a CaseId, name: &'a str, per_op: f64, source: &'a str },
    Comparison { case: &'a CaseId, name: &'a str, base: f64, new: f64, new_name: &'a str },
}

pub fn of<'s>(subject: Subject<'s, '_>) -> (Vec<ProfileRow<'s>>, Vec<CallRow<'s>>) {
    let mut profile = Vec::new();
    let mut calls = Vec::new();
    match subject {
        Subject::Summary(summary) => {
            for side in summary.sides() {
                let case = side.case;
                let source = &*side.group.name;
                let functions =
                    Profile::of(side).into_iter().flat_map(|found| found.rows(Grouping::Function));
                profile.extend(functions.map(|(symbol, ns)| ProfileRow::Report {
                    case,
                    symbol,
                    ns_per_op: tidy(ns),
                    source,
                }));
                let named = side.calls().into_iter().flatten();
                calls.extend(named.map(|(name, per_op)| CallRow::Report {
                    case,
                    name,
                    per_op: tidy(per_op),
                    source,
                }));
            }
        }
        Subject::Comparison(comparison) => {
            for (contrast, sides) in comparison.sides() {
                let case = sides[1].case;
                let new_name = &*contrast.new.name;
                let functions = Difference::of(contrast, sides)
                    .into_iter()
                    .flat_map(|found| found.rows(Grouping::Function));
                profile.extend(functions.map(|row| {
                    let base = tidy(row.base);
                    let new = tidy(row.new);
                    ProfileRow::Comparison {
                        case,
                        symbol: row.name,
                        base,
                        new,
                        within_noise: row.is_noise,
                        new_name,
                    }
                }));
                let [Some(base), Some(new)] = sides.map(|side| side.calls()) else { continue };
                for name in base.keys().chain(new.keys()).copied().collect::<BTreeSet<_>>() {
                    let [base, new] =
                        [&base, &new].map(|side| side.get(name).copied().map_or(0.0, tidy));
                    calls.push(CallRow::Comparison { case, name, base, new, new_name });
                }
            }
        }
    }
    (profile, calls)
}

/// A figure of a report, or those of both sides of a comparison.
#[derive(Serialize)]
#[serde(untagged)]
enum Values<'a> {
    Report { value: Option<f64>, source: &'a str },
    Comparison { base: Option<f64>, new: Option<f64>, new_name: &'a str },
}

#[derive(Serialize)]
pub struct BreakdownRow<'a> {
    case: &'a CaseId,
    table: &'a str,
    name: &'a str,
    unit: &'static str,
    #[serde(flatten)]
    values: Values<'a>,
}

/// Each case with its one side, or with its two.
fn all_sides<'s, 'a>(subject: Subject<'s, 'a>) -> Vec<Vec<Side<'s, 'a>>> {
    match subject {
        Subject::Summary(summary) => summary.sides().map(|side| vec![side]).collect(),
        Subject::Comparison(comparison) => {
            comparison.sides().map(|(_, sides)| sides.into()).collect()
        }
    }
}

pub fn breakdowns<'s>(subject: Subject<'s, '_>) -> Vec<BreakdownRow<'s>> {
    let mut all = Vec::new();
    for sides in all_sides(subject) {
        let Side { group, case } = sides[sides.len() - 1];
        for Means { title, unit, rows } in breakdown::of(&sides) {
            for (name, means) in rows {
                let values = match means[..] {
                    [base, new] => Values::Comparison {
                        base: base.map(tidy),
                        new: new.map(tidy),
                        new_name: &group.name,
                    },
                    _ => Values::Report { value: means[0].map(tidy), source: &group.name },
                };
                all.push(BreakdownRow { case, table: title, name, unit: unit.name(), values });
            }
        }
    }
    all
}
