//! How long a trial measures, if the user leaves that open, and what a round then takes.
//!
//! Most noise is the luck of a whole trial, so more trials narrow an interval far more than longer
//! ones do. Trials are long only where the budget still pays for many rounds of them.

use std::time::Duration;

use crate::model::case::CaseId;
use crate::scenario;

const fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const LONGEST: Duration = milliseconds(25);
pub const SHORTEST: Duration = milliseconds(1);

/// Each length, with the rounds that it must leave for a description and for verdicts.
const LADDER: [(Duration, u32, u32); 5] = [
    (LONGEST, 20, 1000),
    (milliseconds(10), 15, 500),
    (milliseconds(5), 12, 250),
    (milliseconds(3), 10, 150),
    (milliseconds(2), 10, 120),
];

/// Starting and ending a trial, and each of its workers, on a machine of today.
const START: Duration = milliseconds(2);
const START_OF_A_WORKER: Duration = Duration::from_micros(200);

/// What each round has to do.
pub struct Round<'a> {
    pub cases: &'a [&'a CaseId],
    pub cpus: usize,
    /// How many trials each case has.
    pub trials: u32,
    /// Whether there are variants to be judged, or cases to be settled.
    pub is_judged: bool,
}

impl Round<'_> {
    /// An estimate, which errs on the short side.
    pub fn time(&self, trial_time: Duration) -> Duration {
        let one = |case: &&CaseId| {
            let (workers, least) = scenario::needs(case, self.cpus);
            START + START_OF_A_WORKER * workers + trial_time.max(least)
        };
        self.cases.iter().map(one).sum::<Duration>() * self.trials
    }

    pub fn trial_time(&self, budget: Duration) -> Duration {
        let fits = |&&(length, to_describe, to_judge): &&(Duration, u32, u32)| {
            self.time(length) * if self.is_judged { to_judge } else { to_describe } <= budget
        };
        LADDER.iter().find(fits).map_or(SHORTEST, |rung| rung.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn trial_time(cases: usize, seconds: u64, is_judged: bool) -> Duration {
        let case =
            "uncontended/poll/workers=threads/placement=same-cpu/channel=pipe".parse().unwrap();
        let trials = 1 + u32::from(is_judged);
        Round { cases: &vec![&case; cases], cpus: 2, trials, is_judged }
            .trial_time(Duration::from_secs(seconds))
    }

    #[test]
    fn verdicts_on_many_cases_get_short_trials() {
        assert_eq!([trial_time(150, 100, true), trial_time(1, 5, false)], [SHORTEST, LONGEST]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn more_time_or_fewer_cases_never_shorten_a_trial(cases in 1..200_usize, seconds in 1..999_u64, is_judged: bool) {
            let length = trial_time(cases + 1, seconds, is_judged);
            prop_assert!(length <= trial_time(cases, seconds, is_judged).min(trial_time(cases + 1, 2 * seconds, is_judged)));
        }
    }
}
