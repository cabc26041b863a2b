//! How long a trial measures, if the user leaves that open, and what a round then takes.
//!
//! Most noise is the luck of a whole trial, so more trials narrow an interval far more than longer
//! ones do. Trials are long only where the budget still pays for many rounds of them, or where the
//! file would grow too large for a mail.

use std::time::Duration;

use crate::model::case::CaseId;
use crate::scenario;
use crate::trial::{Lengths, Tempo};

const fn milliseconds(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const LONGEST: Duration = milliseconds(25);
pub const SHORTEST: Duration = milliseconds(1);

/// The shortest in which the best trials of two runs agree. The benches always take it.
pub const USUAL: Duration = milliseconds(5);
const LADDER: [u64; 7] = [25, 20, 15, 10, 5, 3, 2];
/// A length must leave room for this many rounds.
pub const ROUNDS_TO_DESCRIBE: u32 = 10;
const ROUNDS_TO_JUDGE_PER_MILLISECOND: u32 = 50;
/// These make a file of under 300 KB, gzipped.
const MOST_TRIALS_TO_DESCRIBE: f64 = 2400.0;

/// A long trial outlasts the periods of throttling and of most timers. One that stops early does
/// not know its budget, and so gets no more than a second.
pub const LEAST_LONG: Duration = milliseconds(500);
const MOST_LONG: Duration = Duration::from_secs(60);
const MOST_LONG_UNTIL_SETTLED: Duration = Duration::from_secs(1);
/// They grow once half of the budget would pay for this many rounds of them in every case.
const LONG_ROUNDS: u32 = 20;

/// Starting and ending a trial, and each of its workers, on a machine of today.
const START: Duration = milliseconds(2);
const START_OF_A_WORKER: Duration = Duration::from_micros(200);

/// A profile needs thousands of samples, and enough trials to show how they scatter.
pub const PROFILED_TRIAL: Duration = milliseconds(250);
pub const PROFILED_ROUNDS: u32 = 6;
const START_OF_A_PROFILER: Duration = milliseconds(350);

/// A workload's usual budget has room for this many rounds, and goes on until it has had the
/// second number. One that the user has chosen gets shorter trials, if it has no room for the third.
pub const ROUNDS_OF_A_WORKLOAD: u32 = 12;
pub const LEAST_ROUNDS_OF_A_WORKLOAD: u32 = 8;
const ROUNDS_FOR_A_VERDICT: u32 = 7;
const PERCENTS_OF_THE_USUAL: [u32; 7] = [100, 80, 60, 40, 30, 20, 10];
/// An instrument needs no more of a workload's window.
pub const LONGEST_WITH_AN_INSTRUMENT: Duration = milliseconds(500);

/// What each round has to do.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub cases: &'a [&'a CaseId],
    pub cpus: usize,
    pub variants: u32,
    /// Whether each trial has a second one, for the counters.
    pub counts: bool,
    /// Whether there are variants to be judged, or cases to be settled.
    pub is_judged: bool,
    /// That of each workload.
    pub warm_up: Duration,
}

impl Round<'_> {
    /// An estimate, which errs on the short side.
    pub fn time(&self, trial_time: Duration) -> Duration {
        let one = |case: &&CaseId| {
            let (workers, least) = scenario::needs(case, self.cpus);
            START + START_OF_A_WORKER * workers + trial_time.max(least)
        };
        let starts: Duration = self.tempos().map(|tempo| tempo.start + self.warm_up).sum();
        let trials = self.variants * (1 + u32::from(self.counts));
        (self.cases.iter().map(one).sum::<Duration>() + starts) * trials
    }

    /// There are none if half of the budget would not pay for two in each variant.
    pub fn long_trial_time(&self, budget: Duration, until_settled: bool) -> Option<Duration> {
        let per_variant = budget / 2 / self.variants;
        let most = if until_settled { MOST_LONG_UNTIL_SETTLED } else { MOST_LONG };
        let length = per_variant / LONG_ROUNDS / self.cases.len().max(1) as u32;
        let length = milliseconds(length.as_millis() as u64 / 50 * 50).clamp(LEAST_LONG, most);
        (2 * length <= per_variant).then_some(length)
    }

    /// What all the profiles take.
    pub fn time_to_profile(&self) -> Duration {
        PROFILED_ROUNDS * Self { counts: false, ..*self }.time(PROFILED_TRIAL + START_OF_A_PROFILER)
    }

    /// What all the traces take. Closing the tracepoints takes about as long as starting perf.
    pub fn time_to_trace(&self) -> Duration {
        let cases: Vec<&CaseId> = self
            .cases
            .iter()
            .copied()
            .filter(|case| scenario::TRACEABLE.contains(&case.scenario()))
            .collect();
        Round { cases: &cases, ..*self }.time_to_profile()
    }

    /// One for each case of a workload.
    pub fn tempos(&self) -> impl Iterator<Item = Tempo> {
        self.cases.iter().filter_map(|case| Some(scenario::workload_of(case)?.tempo()))
    }

    /// The greatest that any of the workloads asks for.
    pub fn lengths(&self, of: fn(Tempo) -> Lengths) -> Option<Lengths> {
        let warm_up = self.tempos().map(|tempo| of(tempo).warm_up).max()?;
        Some(Lengths { warm_up, timed: self.tempos().map(|tempo| of(tempo).timed).max()? })
    }

    /// The workloads' usual lengths, or as much of them as leaves room for a verdict. `obey` puts in what the user has fixed.
    pub fn lengths_within(
        &self,
        budget: Duration,
        obey: impl Fn(Lengths) -> Lengths,
    ) -> Option<Lengths> {
        let usual = self.lengths(|tempo| tempo.usual)?;
        for percent in PERCENTS_OF_THE_USUAL {
            let lengths = obey(Lengths {
                warm_up: usual.warm_up * percent / 100,
                timed: usual.timed * percent / 100,
            });
            if ROUNDS_FOR_A_VERDICT
                * (Self { warm_up: lengths.warm_up, ..*self }).time(lengths.timed)
                <= budget
            {
                return Some(lengths);
            }
        }
        self.lengths(|tempo| tempo.shortest).map(obey)
    }

    pub fn trial_time(&self, budget: Duration) -> Duration {
        let rounds = |length: Duration| budget.div_duration_f64(self.time(length));
        let suits = |&length: &Duration| {
            if self.is_judged {
                return rounds(length)
                    >= f64::from(ROUNDS_TO_JUDGE_PER_MILLISECOND * length.as_millis() as u32);
            }
            let shorter = length.saturating_sub(USUAL);
            let trials = rounds(shorter) * self.cases.len() as f64;
            rounds(length) >= f64::from(ROUNDS_TO_DESCRIBE)
                && (shorter < USUAL || trials > MOST_TRIALS_TO_DESCRIBE)
        };
        LADDER.map(milliseconds).into_iter().find(suits).unwrap_or(SHORTEST)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn trial_time(cases: usize, seconds: u64, is_judged: bool) -> Duration {
        let case =
            "uncontended/poll/workers=threads/placement=same-cpu/channel=pipe".parse().unwrap();
        let variants = 1 + u32::from(is_judged);
        Round {
            warm_up: Duration::ZERO,
            cases: &vec![&case; cases],
            cpus: 2,
            variants,
            counts: false,
            is_judged,
        }
        .trial_time(Duration::from_secs(seconds))
    }

    #[test]
    fn verdicts_on_many_cases_get_short_trials() {
        assert_eq!([trial_time(150, 100, true), trial_time(1, 100, true)], [SHORTEST, LONGEST]);
    }

    #[test]
    fn a_description_gets_longer_trials_only_to_keep_its_file_small() {
        assert_eq!(
            [trial_time(1, 5, false), trial_time(170, 50, false)],
            [USUAL, milliseconds(20)]
        );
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
