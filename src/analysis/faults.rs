//! What the faults of two sides mean for their comparison.

use super::Side;
use super::{Contrast, Doubt};
use crate::model::case::CaseId;
use crate::model::fault::FaultKind;
use crate::record::FaultLine;

impl<'a> Side<'_, 'a> {
    /// Those of its case, and those of no case.
    fn faults(self) -> impl Iterator<Item = &'a FaultLine> {
        self.group.faults().filter(move |line| line.case().is_none_or(|case| case == self.case))
    }

    /// A kernel may warn only once in a boot, so it does not matter in which case it did.
    fn shares(self, other: &FaultLine) -> bool {
        let is_alike = |own: &FaultLine| match other.fault.kind {
            FaultKind::KernelWarning => own.fault.gist() == other.fault.gist(),
            kind if kind.ends_the_run() => own.fault.kind.ends_the_run() && own.case == *self.case,
            _ => own.fault.gist() == other.fault.gist() && own.case == *self.case,
        };
        self.group.faults().any(is_alike)
    }
}

impl<'a> Contrast<'a> {
    /// Whether either side's figures of these cases may come from work that was not done. What both
    /// kernels say while they boot does not count.
    pub(super) fn fault(&self, cases: [&'a CaseId; 2]) -> Option<Doubt> {
        let [base, new] = self.sides(cases);
        let counts =
            |line: &FaultLine, other: Side<'_, 'a>| line.case().is_some() || !other.shares(line);
        if base.faults().any(|line| counts(line, new)) {
            return Some(Doubt::FaultyBase);
        }
        new.faults().any(|line| counts(line, base)).then_some(Doubt::Faulty)
    }

    pub fn has_a_fault(&self) -> bool {
        self.matches.iter().any(|&cases| self.fault(cases).is_some())
    }

    /// Whether the new side has one that the base lacks.
    pub fn has_a_new_fault(&self) -> bool {
        self.matches.iter().any(|&cases| {
            let [base, new] = self.sides(cases);
            new.faults().any(|line| !base.shares(line))
        })
    }
}
