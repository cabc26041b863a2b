//! The JSON format's lists `profile` and `calls`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Subject;
use super::rows::tidy;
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
