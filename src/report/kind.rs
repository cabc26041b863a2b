//! The two kinds of report.

use itertools::Itertools;

use crate::analysis::{Caveats, Comparison, Group, Side, Sides, Summary};

#[derive(Clone, Copy)]
pub enum Report<'s, 'a> {
    Summary(&'s Summary<'a>),
    Comparison(&'s Comparison<'a>),
}

impl<'s, 'a> Report<'s, 'a> {
    /// Each side once.
    pub fn groups(self) -> Vec<&'s Group<'a>> {
        match self {
            Self::Summary(summary) => summary.groups.iter().collect(),
            Self::Comparison(comparison) => {
                let sides = comparison.contrasts.iter().flat_map(|one| [&one.base, &one.new]);
                sides
                    .unique_by(|side| (&side.name, std::ptr::from_ref(side.first().trials)))
                    .collect()
            }
        }
    }

    /// Each case with its one side, or with its two.
    pub fn cases(self) -> Vec<Sides<'s, 'a>> {
        let mut cases = Vec::new();
        match self {
            Self::Summary(summary) => {
                for entry in &summary.entries {
                    let side = Side { group: &summary.groups[entry.group], case: entry.case };
                    cases.push(Sides { all: vec![side], contrast: None });
                }
            }
            Self::Comparison(comparison) => {
                for contrast in &comparison.contrasts {
                    cases.extend(contrast.matches.iter().map(|&both| Sides::of(contrast, both)));
                }
            }
        }
        cases
    }

    pub fn caveats(self) -> &'s Caveats<'a> {
        match self {
            Self::Summary(summary) => &summary.caveats,
            Self::Comparison(comparison) => &comparison.caveats,
        }
    }
}
