//! Whether a change may pass. It may only if all that could be worse has been judged.

use std::f64::consts::LN_2;

use super::{Change, Comparison, Contrast, Doubt, Importance, Verdict, Weight};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Pass,
    Worse,
    /// With the first reason.
    CannotTell(String),
}

impl Gate {
    pub fn of(comparison: &Comparison<'_>) -> Self {
        let rows = || comparison.changes().filter(|row| row.importance != Importance::Mirror);
        let contrasts = || comparison.contrasts.iter();
        if contrasts().any(Contrast::has_a_new_fault)
            || rows().any(|row| row.verdict() == Verdict::Worse)
        {
            return Self::Worse;
        }
        if contrasts().any(Contrast::has_a_fault) {
            return Self::CannotTell("The base has a fault.".into());
        }
        if let Some(warning) = comparison
            .caveats
            .warnings
            .iter()
            .find(|one| matches!(one.weight, Weight::Gap | Weight::Shortage))
        {
            return Self::CannotTell(warning.text());
        }
        if comparison.headlines().next().is_none() {
            return Self::CannotTell("No headline was judged.".into());
        }
        for row in rows() {
            if let Some(gap) = gap(row) {
                return Self::CannotTell(format!("In {}, {} {gap}.", row.case, row.metric));
            }
        }
        Self::Pass
    }
}

/// Why a loss may lie hidden in a row. A headline must rule out one of the threshold. The
/// other rows are often far noisier, and must rule out what would be plain to the eye.
fn gap(row: &Change<'_>) -> Option<&'static str> {
    let Some(loss) = row.rule.loss(row.view().log).interval else {
        return Some("has too few samples");
    };
    if !row.rule.rules_out_a_loss(row.view().percent()) {
        if row.is_headline() {
            return Some("may be worse by more than the threshold");
        }
        if loss.high > LN_2 {
            return Some("may be twice as bad");
        }
    }
    match row.decision.doubt.filter(|_| row.must_be_steady())? {
        Doubt::Unwatched => Some("was not watched for long enough"),
        Doubt::Faulty | Doubt::FaultyBase => Some("has a fault"),
        Doubt::Unreached => Some("was measured without the patch ever running"),
        Doubt::Unsteady => Some("is not steady"),
    }
}
