//! The order of trials, and when to stop.

use std::time::Duration;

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
        for kind in
            [TrialKind::Timing].into_iter().chain(self.counters.then_some(TrialKind::Counting))
        {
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

/// When a run ends. It never depends on the results, which would let luck pick
/// the moment and spoil the error rate.
#[derive(Clone, Copy, Debug)]
pub enum Budget {
    Rounds(u32),
    Time(Duration),
}

impl Budget {
    /// The first round is always made, and any other only if it should fit.
    pub fn allows_another(self, rounds_done: u32, spent: Duration, usual_round: Duration) -> bool {
        match self {
            Self::Rounds(rounds) => rounds_done < rounds,
            Self::Time(time) => rounds_done == 0 || spent + usual_round <= time,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn neither_variant_is_favoured_nor_predictable() {
        let schedule = Schedule {
            cases: 1,
            variants: 2,
            counters: false,
            variants_take_turns: false,
            seed: 7,
        };
        let firsts: Vec<usize> = (0..2000).map(|round| schedule.round(round)[0].variant).collect();
        assert!((900..1100).contains(&firsts.iter().sum::<usize>()));
        assert!((900..1100).contains(&firsts.windows(2).filter(|pair| pair[0] == pair[1]).count()));
    }

    #[test]
    fn a_round_that_would_overrun_is_not_begun() {
        let (budget, seconds) = (Budget::Time(Duration::from_secs(10)), Duration::from_secs);
        assert!(budget.allows_another(0, seconds(11), seconds(0)));
        assert!(budget.allows_another(2, seconds(6), seconds(4)));
        assert!(!budget.allows_another(2, seconds(7), seconds(4)));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_round_holds_every_trial_once(
            cases in 1..20_usize, variants in 1..4_usize, counters: bool, turns: bool, seed: u64, round: u32,
        ) {
            let schedule = Schedule { cases, variants, counters, variants_take_turns: turns, seed };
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
