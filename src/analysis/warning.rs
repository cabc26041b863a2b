//! What a reader should know before trusting the figures, with its remedy.

use itertools::Itertools;

use crate::model::case::CaseId;
use crate::model::group_by;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Weight {
    /// It leads the report.
    Fault,
    /// A loss may lie hidden behind it, so the gate cannot pass.
    Gap,
    /// It puts all the figures or verdicts in doubt.
    Grave,
    /// The figures of its cases may not be what they seem.
    Doubt,
    /// A lesser gap, which is told as a note is.
    Shortage,
    /// A review has it if it shows one of its cases, or if it is about none.
    Note,
    /// Only the full report has it.
    Detail,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning<'a> {
    pub weight: Weight,
    pub cases: Vec<&'a CaseId>,
    /// What comes before the names of its cases, and what after.
    words: [String; 2],
}

/// One by its id, and several by what they have in common.
pub fn name_cases(cases: &[&CaseId]) -> String {
    if let [case] = cases {
        return case.to_string();
    }
    let [scenarios, primitives] = [CaseId::scenario, CaseId::primitive]
        .map(|part| cases.iter().map(|case| part(case)).unique().collect_vec());
    let mut text = format!("{} cases", cases.len());
    if scenarios.len() <= 3 {
        text += &format!(" of {}", scenarios.join(", "));
    }
    if primitives.len() <= 3 {
        text += &format!(" with {}", primitives.join(", "));
    }
    text
}

/// One `cases: reason` for each reason.
pub fn explain_skips<'a>(skips: impl IntoIterator<Item = (&'a CaseId, &'a str)>) -> Vec<String> {
    let explain = |alike: &Vec<(&CaseId, &str)>| {
        let cases = alike.iter().map(|&(case, _)| case).unique().collect_vec();
        format!("{}: {}", name_cases(&cases), alike[0].1)
    };
    group_by(skips, |&(_, reason)| reason).iter().map(explain).collect()
}

impl<'a> Warning<'a> {
    pub fn new(weight: Weight, text: impl Into<String>) -> Self {
        Self::about(weight, text, Vec::new(), "")
    }

    pub fn about(
        weight: Weight,
        before: impl Into<String>,
        cases: Vec<&'a CaseId>,
        after: impl Into<String>,
    ) -> Self {
        Self {
            weight,
            cases: cases.into_iter().unique().collect(),
            words: [before.into(), after.into()],
        }
    }

    pub fn provisional(reason: &str) -> Self {
        Self::new(Weight::Grave, format!("Provisional: {reason}."))
    }

    pub fn left_out(name: &str) -> Self {
        Self::new(Weight::Note, format!("Left out: {name}, which has nothing to be compared with."))
    }

    /// `name` gives nothing for cases that go without saying.
    pub fn text_with(&self, name: impl Fn(&[&'a CaseId]) -> String) -> String {
        let [before, after] = &self.words;
        let names = if self.cases.is_empty() { String::new() } else { name(&self.cases) };
        format!("{before}{}{names}{after}", if names.is_empty() { "" } else { " in " })
    }

    pub fn text(&self) -> String {
        self.text_with(name_cases)
    }
}
