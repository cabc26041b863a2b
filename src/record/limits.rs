//! The most that one command reads. Its time and memory grow with these.

use std::collections::HashSet;

use crate::model::case::CaseId;

/// A header has a few dozen bytes for each CPU of each variant.
pub const LONGEST_LINE: u64 = 4 << 20;
/// For one input, after decompression.
pub const MAX_BYTES: u64 = 1 << 30;
pub const MAX_LINES: usize = 5_000_000;
/// Of the mail around the results.
pub const MAX_PROSE: usize = 16 << 20;
pub const MAX_SCENARIO_LINES: usize = 256;
const MAX_SOURCES: usize = 10_000;
const MAX_CELLS: usize = 1_000_000;

pub fn too_large() -> String {
    format!(
        "more than {} MiB or {MAX_LINES} lines is not read; try: fewer runs in one file",
        MAX_BYTES >> 20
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
            (sources, _) if sources > MAX_SOURCES => Err(format!(
                "more than {MAX_SOURCES} runs are not read, where each variant counts as one\n  try: fewer runs at a time"
            )),
            (sources, cases) if sources * cases > MAX_CELLS => Err(format!(
                "{cases} cases times {sources} runs and variants is past the limit of {MAX_CELLS}\n  try: fewer runs at a time, or smaller ones"
            )),
            _ => Ok(()),
        }
    }
}
