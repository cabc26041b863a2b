//! How long a trial measures, if the user leaves that open, and what a round then takes.
//!
//! Most noise is the luck of a whole trial, so more trials narrow an interval far more than longer
//! ones do. A trial has its usual length only where the budget still pays for many rounds.

use std::time::Duration;

use super::{Budget, Environment, Options};
use crate::model::case::CaseId;
use crate::scenario;
use crate::trial::{Lengths, Tempo, Workload};

pub const SHORTEST: Duration = Duration::from_millis(1);
/// The shortest in which two separate runs agree. The benches always take it.
pub const USUAL: Duration = Duration::from_millis(5);
/// A profile needs thousands of samples.
pub const PROFILED: Duration = Duration::from_millis(250);

/// That of our own scenarios, on a machine of today. Their time for a case suffices to watch it.
const OWN: Tempo = Tempo {
    start: Duration::from_millis(2),
    usual: Lengths { warm_up: Duration::ZERO, timed: Duration::from_millis(25) },
    shortest: Lengths { warm_up: Duration::ZERO, timed: SHORTEST },
    time_per_case: Duration::from_secs(3),
    timeout: Duration::from_secs(10),
};
const START_OF_A_WORKER: Duration = Duration::from_micros(200);
const START_OF_A_PROFILER: Duration = Duration::from_millis(350);

/// The lengths to try, in percent of the usual.
const PERCENTS: [u32; 7] = [100, 80, 60, 40, 20, 12, 8];
/// A length must leave room for this many rounds.
const ROUNDS: f64 = 7.0;
const ROUNDS_TO_JUDGE_PER_MILLISECOND: f64 = 50.0;
/// A run without sides has longer trials than `USUAL` only to have about this many, which fit in a mail.
const TRIALS_TO_DESCRIBE: f64 = 1800.0;

/// After this much of a case, what is left is the luck of the turn, which only more turns can tell.
const ENOUGH_OF_A_CASE: Duration = Duration::from_secs(1);
const SHORTEST_TURN: Duration = Duration::from_millis(500);

/// What each round has to do.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    /// All are of this workload, or else of our own scenarios.
    pub workload: Option<&'static dyn Workload>,
    pub cases: &'a [&'a CaseId],
    pub cpus: usize,
    pub variants: u32,
    pub options: &'a Options,
}

impl Round<'_> {
    pub fn tempo(&self) -> Tempo {
        self.workload.map_or(OWN, Workload::tempo)
    }

    /// An estimate, which errs on the short side.
    pub fn time(&self, lengths: Lengths) -> Duration {
        let mut time = Duration::ZERO;
        for case in self.cases {
            let (workers, least) = scenario::needs(case, self.cpus);
            time += self.tempo().start + START_OF_A_WORKER * workers;
            time += lengths.warm_up + lengths.timed.max(least);
        }
        self.options.boot_time + time * self.variants
    }

    /// The same for a round of profiles and one of traces, as far as they were asked for. Closing
    /// the tracepoints takes about as long as starting perf.
    pub fn time_to_profile(&self, warm_up: Duration) -> Duration {
        let traced = self.cases.iter().filter(|case| scenario::is_traceable(case)).count();
        let trials = usize::from(self.options.profile) * self.cases.len()
            + usize::from(self.options.trace) * traced;
        (warm_up + PROFILED + START_OF_A_PROFILER) * trials as u32 * self.variants
    }

    /// The longest that suit this much time for the rounds, or the usual ones if there is no limit.
    pub fn lengths(&self, time: Option<Duration>) -> Lengths {
        let Tempo { mut usual, mut shortest, .. } = self.tempo();
        // How long a workload's trial takes is unknown, so its turn has just one.
        if self.options.environment == Environment::Switched && self.workload.is_some() {
            usual.timed = usual.timed.max(SHORTEST_TURN);
        }
        if self.options.environment == Environment::InstructionCounter {
            shortest.timed = if self.workload.is_some() { shortest.timed } else { USUAL };
            return self.obey(shortest);
        }
        for percent in PERCENTS {
            let lengths = self.obey(Lengths {
                warm_up: usual.warm_up * percent / 100,
                timed: usual.timed * percent / 100,
            });
            let rounds =
                time.map_or(f64::INFINITY, |time| time.div_duration_f64(self.time(lengths)));
            if rounds >= self.rounds_wanted(lengths.timed) {
                return lengths;
            }
        }
        self.obey(shortest)
    }

    /// One trial would waste a reboot on its own luck. Yet many short turns beat a few long ones, so
    /// the trials take no longer than the switches do, and leave a time that was set room for 20 rounds.
    pub fn trials_per_turn(&self, lengths: Lengths, budget: Budget) -> u32 {
        let mut room = self.options.boot_time.max(SHORTEST_TURN * self.variants);
        if let Budget::Time(time) = budget {
            room = room.min(time / 20);
        }
        let fit = room.div_duration_f64(self.time(lengths) - self.options.boot_time);
        fit.min(ENOUGH_OF_A_CASE.div_duration_f64(lengths.warm_up + lengths.timed)).max(1.0) as u32
    }

    /// Puts in what the user has fixed.
    pub fn obey(&self, lengths: Lengths) -> Lengths {
        let warm_up = self.options.warm_up.filter(|_| !self.tempo().usual.warm_up.is_zero());
        Lengths {
            warm_up: warm_up.unwrap_or(lengths.warm_up),
            timed: self.options.trial_time.unwrap_or(lengths.timed),
        }
    }

    fn rounds_wanted(&self, length: Duration) -> f64 {
        // A server or a boot is dear, and gives one sample however short its trial is.
        if self.workload.is_some() || self.options.environment.has_turns() {
            ROUNDS
        } else if self.options.has_sides || self.options.until_settled {
            ROUNDS_TO_JUDGE_PER_MILLISECOND * length.as_millis() as f64
        } else if length > USUAL {
            ROUNDS.max(TRIALS_TO_DESCRIBE / self.cases.len() as f64)
        } else {
            ROUNDS
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn milliseconds(cases: usize, seconds: u64, has_sides: bool) -> u128 {
        let case =
            "uncontended/poll/workers=threads/placement=same-cpu/channel=pipe".parse().unwrap();
        let round = Round {
            workload: None,
            cases: &vec![&case; cases],
            cpus: 2,
            variants: 1 + u32::from(has_sides),
            options: &Options { has_sides, ..Options::default() },
        };
        round.lengths(Some(Duration::from_secs(seconds))).timed.as_millis()
    }

    #[test]
    fn verdicts_on_many_cases_get_short_trials() {
        assert_eq!([milliseconds(150, 100, true), milliseconds(1, 100, true)], [1, 25]);
    }

    #[test]
    fn a_description_gets_longer_trials_only_to_keep_its_file_small() {
        assert_eq!([milliseconds(1, 5, false), milliseconds(170, 44, false)], [5, 20]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn more_time_or_fewer_cases_never_shorten_a_trial(cases in 1..200_usize, seconds in 1..999_u64, has_sides: bool) {
            let length = milliseconds(cases + 1, seconds, has_sides);
            prop_assert!(length <= milliseconds(cases, seconds, has_sides).min(milliseconds(cases + 1, 2 * seconds, has_sides)));
        }
    }
}
