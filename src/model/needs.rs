//! What the trials so far ask of the rest of a run. The analysis writes it, and the scheduler reads it.

use std::collections::{HashMap, HashSet};

use super::case::CaseId;
use super::request::Rung;

/// Cases that are measured together, because they are the sides. With variants there is one.
pub type Together = Vec<CaseId>;

#[derive(Clone, Default)]
pub struct Needs {
    /// The cases that have their verdict.
    pub settled: HashSet<CaseId>,
    /// What waits for long trials, the greatest change first.
    pub to_watch: Vec<(Together, Prospect)>,
    /// The length of the next long trial, for the cases that have had any.
    pub rungs: HashMap<CaseId, Rung>,
    /// What has changed, the most telling first.
    pub to_explain: Vec<Together>,
}

/// What watching a case may bring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prospect {
    /// It is `better` if it lasts, or its memory seems to grow.
    Verdict,
    /// It passes the gate if it lasts.
    NoLoss,
    /// Its first long trials differ from the short ones.
    Unknown,
}
