//! What a report is about.

use crate::analysis::{Caveats, Comparison, Summary};

#[derive(Clone, Copy)]
pub enum Subject<'s, 'a> {
    Summary(&'s Summary<'a>),
    Comparison(&'s Comparison<'a>),
}

impl<'s, 'a> Subject<'s, 'a> {
    pub fn caveats(self) -> &'s Caveats<'a> {
        match self {
            Self::Summary(summary) => &summary.caveats,
            Self::Comparison(comparison) => &comparison.caveats,
        }
    }
}
