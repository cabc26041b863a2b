//! A change in total time over total ops, which is what users pay.

use std::collections::HashMap;

use super::causes::Side;
use super::judge::{Design, Evidence, Finding};
use super::source::Length;
use super::stalls::{Habit, Spell, Stalls, as_cost};
use super::{Basis, Sampling, Source};
use crate::model::metric::{Better, Metric};
use crate::stats::Estimate;
use crate::stats::total::{self, Effort};

/// The trials of one case on both sides.
pub struct Totals<'c, 'a> {
    sides: [Side<'c, 'a>; 2],
    sampling: Sampling,
    metric: Metric,
    habits: [Habit; 2],
    /// By side, and then by run.
    spells: [Vec<Vec<Spell>>; 2],
}

impl<'c, 'a> Totals<'c, 'a> {
    pub fn of(sides: [Side<'c, 'a>; 2], sampling: Sampling, metric: Metric) -> Option<Self> {
        // Between separate runs, a spell of bad weather must not pass for stalls.
        let habits = Habit::of_both(sides, metric, sampling != Sampling::PairedRounds)?;
        let spells = [0, 1].map(|index| {
            let Side { group, case } = sides[index];
            group.sources.iter().map(|&source| habits[index].spells(source, case)).collect()
        });
        Some(Self { sides, sampling, metric, habits, spells })
    }

    fn all(&self, side: usize) -> impl Iterator<Item = &Spell> {
        self.spells[side].iter().flatten()
    }

    /// Those of the trials that a view rests on.
    pub fn stalls(&self, basis: Basis) -> [Stalls; 2] {
        let counts = |spell: &&Spell| basis != Basis::LongTrials || spell.length == Length::Long;
        [0, 1].map(|side| Stalls::of(self.all(side).filter(counts)))
    }

    /// `median` is the logarithm of the change that the medians show.
    pub fn weigh(&self, median: Estimate, risk: f64) -> Option<Finding> {
        let change = match self.sampling {
            Sampling::PairedRounds => self.turned(total::estimate(&self.pairs(), risk)?),
            // The rest of the totals has the luck of their runs, so only the stalls are added.
            Sampling::Rounds => median.minus(self.turned(self.cost_of_stalls(risk)?).negated()),
            Sampling::Runs | Sampling::Boots => return self.of_runs().weigh(risk),
        };
        let [base, new] = [0, 1].map(|side| self.value(self.all(side)));
        Some(Finding { base, new, change })
    }

    fn value<'s>(&self, spells: impl IntoIterator<Item = &'s Spell>) -> f64 {
        as_cost(self.metric, total::cost(spells.into_iter().map(|spell| spell.effort)))
    }

    /// From a change in cost to one in the metric.
    fn turned(&self, change: Estimate) -> Estimate {
        if self.metric.better() == Some(Better::Higher) { change.negated() } else { change }
    }

    fn pairs(&self) -> Vec<[Effort; 2]> {
        let mut pairs = Vec::new();
        for (base, new) in self.spells[0].iter().zip(&self.spells[1]) {
            let base: HashMap<u32, Effort> =
                base.iter().map(|spell| (spell.round, spell.effort)).collect();
            for spell in new {
                if let Some(&partner) = base.get(&spell.round) {
                    pairs.push([partner, spell.effort]);
                }
            }
        }
        pairs
    }

    /// Trials that are independent may be paired in any way.
    fn cost_of_stalls(&self, risk: f64) -> Option<Estimate> {
        let effort = |spell: &Spell| Effort { time: spell.effort.time, ops: spell.unstalled.time };
        let pairs = self.all(0).zip(self.all(1)).map(|(base, new)| [effort(base), effort(new)]);
        total::estimate(&pairs.collect::<Vec<_>>(), risk)
    }

    fn of_runs(&self) -> Evidence {
        let [base, new] = [0, 1].map(|index| {
            let Side { group, case } = self.sides[index];
            self.sampling.of_runs(group, |source: Source<'_>| {
                Some(self.value(&self.habits[index].spells(source, case)))
                    .filter(|value| value.is_finite())
            })
        });
        Evidence { metric: self.metric, base, new, design: Design::Independent }
    }
}
