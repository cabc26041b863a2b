//! The most that one command reads. Its time and memory grow with these.

use std::collections::HashSet;

use crate::model::case::CaseId;

/// A header has a few dozen bytes for each CPU of each variant.
pub const LONGEST_LINE: u64 = 4 << 20;
/// For one input, after decompression.
pub const MOST_BYTES: u64 = 1 << 30;
pub const MOST_LINES: usize = 5_000_000;
/// Of the mail around the results.
pub const MOST_PROSE: usize = 16 << 20;
pub const MOST_SCENARIO_LINES: usize = 256;
const MOST_SOURCES: usize = 10_000;
const MOST_CELLS: usize = 1_000_000;

pub fn too_large() -> String {
    format!(
        "more than {} MiB or {MOST_LINES} lines is not read; try: fewer runs in one file",
        MOST_BYTES >> 20
    )
}

/// Counts over all the inputs of a command. Any case may be looked for in any variant of any run.
#[derive(Default)]
pub struct Tally {
    sources: usize,
    cases: HashSet<CaseId>,
}

impl Tally {
    pub fn add(&mut self, variants: usize, cases: &[CaseId]) -> Result<(), String> {
        self.sources += variants;
        self.cases.extend(cases.iter().cloned());
        match (self.sources, self.cases.len()) {
            (sources, _) if sources > MOST_SOURCES => Err(format!(
                "more than {MOST_SOURCES} runs are not read, where each variant counts as one\n  try: fewer runs at a time"
            )),
            (sources, cases) if sources * cases > MOST_CELLS => Err(format!(
                "{cases} cases times {sources} runs and variants is past the limit of {MOST_CELLS}\n  try: fewer runs at a time, or smaller ones"
            )),
            _ => Ok(()),
        }
    }
}
