//! The JSON format's lists of what explains a figure.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Subject;
use super::rows::tidy;
use crate::analysis::breakdown::{self, Means};
use crate::analysis::causes::Side;
use crate::analysis::instructions::{self, Counted};
use crate::analysis::profile::{Difference, Grouping, Profile};
use crate::model::case::CaseId;
use crate::model::details::Part;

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
    CountedReport {
        case: &'a CaseId,
        symbol: &'a str,
        instructions_per_op: f64,
        calls_per_op: f64,
        source: &'a str,
    },
    CountedComparison {
        case: &'a CaseId,
        symbol: &'a str,
        base: f64,
        new: f64,
        base_calls: f64,
        new_calls: f64,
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
                for (symbol, function) in Counted::of(side).iter().flat_map(Counted::ranked) {
                    let instructions_per_op = tidy(function.instructions);
                    profile.push(ProfileRow::CountedReport {
                        case,
                        symbol,
                        instructions_per_op,
                        calls_per_op: tidy(function.calls),
                        source,
                    });
                }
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
                for row in instructions::difference(sides).into_iter().flatten() {
                    profile.push(ProfileRow::CountedComparison {
                        case,
                        symbol: row.name,
                        base: tidy(row.base.instructions),
                        new: tidy(row.new.instructions),
                        base_calls: tidy(row.base.calls),
                        new_calls: tidy(row.new.calls),
                        within_noise: row.is_noise,
                        new_name,
                    });
                }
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

/// A comparison has one for each side.
#[derive(Serialize)]
pub struct PartRow<'a> {
    case: &'a CaseId,
    part: Part,
    p50_ns: f64,
    p99_ns: Option<f64>,
    mean_ns: f64,
    /// Of the whole wakeup. Only the means add up exactly.
    whole_p50_ns: f64,
    whole_mean_ns: f64,
    source: &'a str,
}

pub fn parts<'s>(subject: Subject<'s, '_>) -> Vec<PartRow<'s>> {
    let mut rows = Vec::new();
    for side in all_sides(subject).concat() {
        let Some(whole) = side.part(Part::Whole) else { continue };
        for times in [Part::Call, Part::Enqueue, Part::Runnable, Part::Return]
            .into_iter()
            .filter_map(|part| side.part(part))
        {
            rows.push(PartRow {
                case: side.case,
                part: times.part,
                p50_ns: times.p50_ns,
                p99_ns: times.p99_ns,
                mean_ns: tidy(times.mean_ns),
                whole_p50_ns: whole.p50_ns,
                whole_mean_ns: tidy(whole.mean_ns),
                source: &side.group.name,
            });
        }
    }
    rows
}
