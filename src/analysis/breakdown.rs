//! The ledgers of one case, on all the sides that are set against each other.

use itertools::Itertools;

use super::{Contrast, Grouping, Ledger, Side};
use crate::model::case::CaseId;
use crate::model::details::Topic;
use crate::model::metric::Metric;

/// One side for a summary, and the base and the new side for a contrast.
pub struct Sides<'g, 'a> {
    pub all: Vec<Side<'g, 'a>>,
    pub contrast: Option<&'g Contrast<'a>>,
}

impl<'g, 'a> Sides<'g, 'a> {
    pub fn of(contrast: &'g Contrast<'a>, cases: [&'a CaseId; 2]) -> Self {
        Self { all: contrast.sides(cases).into(), contrast: Some(contrast) }
    }

    pub fn last(&self) -> Side<'g, 'a> {
        self.all[self.all.len() - 1]
    }

    pub fn topics(&self) -> Vec<&'a Topic> {
        let details = self.all.iter().flat_map(|side| side.details());
        details.flat_map(|details| details.ledgers.keys()).unique().collect()
    }

    /// There is none unless every side has it.
    pub fn ledger(&self, topic: &Topic) -> Option<Ledger<'a>> {
        let trials = self.all.iter().map(|side| (side.trials(topic), 1.0)).collect_vec();
        Ledger::new(&trials, Grouping::None, Some(0.0))
    }

    /// CPU time per op. Sampling slows a trial, so a profile gives only shares, and they are applied
    /// to the CPU time of the timed trials.
    pub fn profile(&self, grouping: Grouping) -> Option<Ledger<'a>> {
        let mut trials =
            self.all.iter().map(|side| (side.trials(&Topic::Stacks), 0.0)).collect_vec();
        trials[0].0.first()?;
        trials[0].1 = self.all[0].median(Metric::CpuNsPerOp)?;
        let mut error = None;
        if let Some(contrast) = self.contrast {
            // Paired rounds give the ratio far better than two medians do.
            let cases = [self.all[0].case, self.last().case];
            let log = contrast.lone_change(cases, Metric::CpuNsPerOp, Ledger::RISK)?.log()?;
            trials[1].1 = trials[0].1 * log.value.exp();
            error = log.interval.map(|interval| interval.high - log.value);
        }
        Ledger::new(&trials, grouping, error)
    }
}
