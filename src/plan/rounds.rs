//! The trials of a round, and their order.

use std::time::Duration;

use super::length;
use crate::model::request::TrialKind;

/// One trial: positions in the run's lists of cases and variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlannedTrial {
    pub case: usize,
    pub variant: usize,
    pub kind: TrialKind,
}

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub cases: usize,
    pub variants: usize,
    pub counters: bool,
    /// Whether the first rounds also profile each case.
    pub profile: bool,
    /// The same for traces.
    pub trace: bool,
    /// Only one variant can be up at a time, as with kernels.
    pub variants_take_turns: bool,
    pub seed: u64,
}

impl Schedule {
    /// Every trial once, in an order that depends on the seed and the round alone.
    /// The variants of a case run next to each other, and so in the same weather.
    /// Counting comes after timing, which it would disturb.
    pub fn round(&self, round: u32) -> Vec<PlannedTrial> {
        let mut dice = fastrand::Rng::with_seed(
            fastrand::Rng::with_seed(self.seed).u64(..) ^ u64::from(round),
        );
        let mut shuffled = |count: usize| {
            let mut order: Vec<usize> = (0..count).collect();
            dice.shuffle(&mut order);
            order
        };
        let mut steps = Vec::new();
        let kinds = [
            Some(TrialKind::Timing),
            self.counters.then_some(TrialKind::Counting),
            (self.profile && round < length::PROFILED_ROUNDS).then_some(TrialKind::Profiling),
            (self.trace && round < length::PROFILED_ROUNDS).then_some(TrialKind::Tracing),
        ];
        for kind in kinds.into_iter().flatten() {
            for case in shuffled(self.cases) {
                steps.extend(shuffled(self.variants).into_iter().map(|variant| PlannedTrial {
                    case,
                    variant,
                    kind,
                }));
            }
        }
        if self.variants_take_turns {
            let turns = shuffled(self.variants);
            steps.sort_by_key(|step| turns[step.variant]);
        }
        steps
    }
}

/// Gives each case about the same time, so that a few slow ones do not starve the others of rounds.
pub struct Shares {
    spent: Vec<Duration>,
    rounds: Vec<u32>,
}

impl Shares {
    /// Every case has this many rounds before any has to sit one out. They suffice for the sign
    /// test in a report on the whole suite.
    const LEAST_ROUNDS: u32 = 24;

    pub fn new(cases: usize) -> Self {
        Self { spent: vec![Duration::ZERO; cases], rounds: vec![0; cases] }
    }

    pub fn charge(&mut self, case: usize, time: Duration) {
        self.spent[case] += time;
        self.rounds[case] += 1;
    }

    /// Leaves out the cases that have had more than the middle one.
    pub fn ration(&self, round: &mut Vec<PlannedTrial>) {
        let mut spent: Vec<Duration> = round.iter().map(|trial| self.spent[trial.case]).collect();
        spent.sort_unstable();
        let fair = spent.get(spent.len() / 2).copied().unwrap_or_default().mul_f64(1.1);
        round.retain(|trial| {
            self.rounds[trial.case] < Self::LEAST_ROUNDS || self.spent[trial.case] <= fair
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn neither_variant_is_favoured_nor_predictable() {
        let schedule = Schedule {
            trace: false,
            cases: 1,
            variants: 2,
            counters: false,
            profile: false,
            variants_take_turns: false,
            seed: 7,
        };
        let firsts: Vec<usize> = (0..2000).map(|round| schedule.round(round)[0].variant).collect();
        assert!((900..1100).contains(&firsts.iter().sum::<usize>()));
        assert!((900..1100).contains(&firsts.windows(2).filter(|pair| pair[0] == pair[1]).count()));
    }

    #[test]
    fn a_slow_case_sits_out_rounds_once_it_has_enough_for_a_verdict() {
        let schedule = Schedule {
            trace: false,
            cases: 3,
            variants: 1,
            counters: false,
            profile: false,
            variants_take_turns: false,
            seed: 1,
        };
        let mut shares = Shares::new(3);
        for number in 0..1000 {
            let mut round = schedule.round(number);
            shares.ration(&mut round);
            for trial in round.iter() {
                shares.charge(trial.case, Duration::from_millis([1, 1, 10][trial.case]));
            }
            assert!(number != 99 || shares.rounds == [100, 100, 24]);
        }
        assert_eq!(shares.rounds, [1000, 1000, 110]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_round_holds_every_trial_once(
            cases in 1..20_usize, variants in 1..4_usize, counters: bool, turns: bool, seed: u64, round: u32,
        ) {
            let schedule = Schedule { trace: false, cases, variants, counters, profile: false, variants_take_turns: turns, seed };
            let mut steps = schedule.round(round);
            prop_assert_eq!(&steps, &schedule.round(round));
            if turns {
                prop_assert_eq!(steps.chunk_by(|a, b| a.variant == b.variant).count(), variants);
            }
            let length = steps.len();
            steps.sort();
            steps.dedup();
            prop_assert_eq!([length, steps.len()], [cases * variants * (1 + usize::from(counters)); 2]);
        }
    }
}
