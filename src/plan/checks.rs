//! Which cases are checked for their primitive's contract before the first round, and for how long.

use std::time::Duration;

use super::{Budget, Plan, length};
use crate::model::case::CaseId;
use crate::model::group_by;
use crate::model::param::{
    BUCKETS, CHANNEL, DRAIN, INSTANCE, LOAD, PLACEMENT, POLICY, SCOPE, SETS, STRIDE, TRIGGER,
    WORKERS,
};
use crate::model::placement::Placement;
use crate::scenario;

/// Cases that agree in these have one check between them.
const KEYS: [&str; 12] = [
    WORKERS.spec.key,
    PLACEMENT.spec.key,
    CHANNEL.spec.key,
    SETS.spec.key,
    SCOPE.spec.key,
    STRIDE.spec.key,
    TRIGGER.spec.key,
    INSTANCE.spec.key,
    DRAIN.spec.key,
    BUCKETS.spec.key,
    LOAD.spec.key,
    POLICY.spec.key,
];
/// Timed trials meet a wake that is rarely lost, since they make millions. An emulator's make a few hundred.
const SHARE_OF_THE_BUDGET: f64 = 0.01;
const EMULATED_TIME: Duration = Duration::from_secs(2);

impl Plan {
    /// The first case of each group is checked for them all.
    pub fn checks(&self) -> Vec<Vec<usize>> {
        let has_one =
            |case: &CaseId| scenario::workload_of(case).is_none() && Placement::of(case).is_some();
        let checked = (0..self.cases.len()).filter(|&case| has_one(&self.cases[case]));
        group_by(checked, |&case| {
            (self.cases[case].primitive(), KEYS.map(|key| self.cases[case].get(key)))
        })
    }

    pub(super) fn time_of_a_check(&self) -> Duration {
        match self.budget {
            _ if self.options.environment.is_emulated() => EMULATED_TIME,
            Budget::Rounds(_) => length::SHORTEST,
            Budget::Time(time) => {
                time.mul_f64(SHARE_OF_THE_BUDGET) / (self.checks().len() * self.variants) as u32
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::budget::tests::{plans, within};

    #[test]
    fn cases_that_use_a_primitive_alike_share_a_check_and_all_take_a_hundredth_of_the_time() {
        let cases = [
            "uncontended/poll/workers=threads/placement=same-cpu/channel=pipe",
            "uncontended/poll/workers=threads/placement=same-cpu/channel=eventfd",
            "pingpong/poll/workers=threads/placement=same-cpu/channel=pipe/pairs=1",
        ];
        let plan = &plans(&cases, within(40)).unwrap()[0];
        assert_eq!(plan.checks(), [vec![0, 2], vec![1]]);
        assert_eq!(plan.time_of_a_check(), Duration::from_millis(100));
    }
}
