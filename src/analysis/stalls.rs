//! What the trials of one side cost in all, and how much of that was lost in stalls.

use super::Source;
use super::causes::Side;
use super::source::Length;
use crate::model::case::CaseId;
use crate::model::metric::{Better, Kind, Metric};
use crate::model::outcome::Pauses;
use crate::record::Sample;
use crate::stats::Sorted;
use crate::stats::total::Effort;

/// A shorter loss is an interrupt, and no stall.
const LEAST_STALL_NS: f64 = 1e6;
/// A trial has stalled if it lies this many quartile ranges above the median, and this share at the least.
const QUARTILE_RANGES: f64 = 4.0;
const LEAST_EXCESS: f64 = 0.1;
/// Its warm-up has stalled if that took this many times as long as usual.
const SLOW_WARM_UP: f64 = 4.0;

/// One timed trial.
#[derive(Clone, Copy)]
pub struct Spell {
    pub round: u32,
    pub length: Length,
    /// In the metric's unit, or its inverse if more is better. A stall in the warm-up is part of it.
    pub effort: Effort,
    /// The same without its stalls.
    pub unstalled: Effort,

    pub stalls: Pauses,
}

/// What the short trials of one side are usually like.
#[derive(Clone, Copy)]
pub struct Habit {
    metric: Metric,
    cost: f64,
    /// A cost above this is a stall.
    limit: f64,
    untimed_ns: Option<f64>,
}

/// A rate is judged by its inverse, of which totals can be made.
pub fn as_cost(metric: Metric, value: f64) -> f64 {
    if metric.better() == Some(Better::Higher) { value.recip() } else { value }
}

impl Habit {
    /// With `is_strict`, only a trial that took twice the usual time has stalled.
    pub fn of_both(sides: [Side<'_, '_>; 2], metric: Metric, is_strict: bool) -> Option<[Self; 2]> {
        let least_excess = if is_strict { 1.0 } else { LEAST_EXCESS };
        let mut base = Self::of(sides[0], metric, least_excess)?;
        let mut new = Self::of(sides[1], metric, least_excess)?;
        let usual = base.untimed_ns.zip(new.untimed_ns).map(|(base, new)| base.min(new));
        // One side may stall in every warm-up. Different cases have warm-ups of their own, though.
        if usual.is_none() || sides[0].case == sides[1].case {
            base.untimed_ns = usual;
            new.untimed_ns = usual;
        }
        Some([base, new])
    }

    fn of(side: Side<'_, '_>, metric: Metric, least_excess: f64) -> Option<Self> {
        let short = || side.timed().filter(|sample| Length::of(sample) == Length::Short);
        let costs = short().filter_map(|sample| Some(as_cost(metric, sample.metrics.get(metric)?)));
        let costs = Sorted::new(costs)?;
        let untimed = Sorted::new(short().filter_map(|sample| Some(sample.untimed_ns? as f64)));
        // Stalls may be too many for the upper quartile to be free of them.
        let spread = 2.0 * (costs.median() - costs.quantile(0.25));
        Some(Self {
            metric,
            cost: costs.median(),
            limit: costs.median() + (QUARTILE_RANGES * spread).max(least_excess * costs.median()),
            untimed_ns: untimed.map(|times| times.median()),
        })
    }

    pub fn spells(self, source: Source<'_>, case: &CaseId) -> Vec<Spell> {
        source.timed(case).filter_map(|sample| self.spell(sample)).collect()
    }

    fn spell(self, sample: &Sample) -> Option<Spell> {
        let cost = as_cost(self.metric, sample.metrics.get(self.metric)?);
        let ops = sample.ops as f64;
        let elapsed_ns = sample.elapsed_ns as f64;
        let mut effort = Effort { time: cost * ops, ops };
        if !effort.time.is_finite() || elapsed_ns == 0.0 {
            return None;
        }
        // Many clients all lose a stall's time. A latency, which is only a part of its op, loses it once.
        let mut per_ns = effort.time / elapsed_ns;
        if self.metric == Metric::NsPerOp {
            per_ns = per_ns.max(1.0);
        }
        let mut stalls = Pauses::default();
        if Length::of(sample) == Length::Long {
            stalls = sample.pauses.as_deref().copied().unwrap_or_default();
        } else {
            let lost_ns = (cost - self.cost) * ops / per_ns;
            if cost > self.limit && lost_ns >= LEAST_STALL_NS {
                stalls.add(Pauses::one(lost_ns as u64));
            }
            if let Some(lost_ns) = self.lost_in_warm_up(sample) {
                stalls.add(Pauses::one(lost_ns as u64));
                effort.time += lost_ns * per_ns;
            }
        }
        let unstalled =
            Effort { time: (effort.time - stalls.total_ns as f64 * per_ns).max(0.0), ops };
        Some(Spell { round: sample.round, length: Length::of(sample), effort, unstalled, stalls })
    }

    fn lost_in_warm_up(self, sample: &Sample) -> Option<f64> {
        let usual = self.untimed_ns.filter(|_| self.metric.kind() == Kind::Speed)?;
        let taken = sample.untimed_ns? as f64;
        (taken >= SLOW_WARM_UP * usual && taken - usual >= LEAST_STALL_NS).then_some(taken - usual)
    }
}

/// Those of all the trials of one side.
#[derive(Clone, Copy, Default)]
pub struct Stalls {
    pub all: Pauses,
    /// Their time, over that which the ops took besides.
    pub cost: f64,
}

impl Stalls {
    pub fn of<'s>(spells: impl IntoIterator<Item = &'s Spell>) -> Self {
        let mut all = Pauses::default();
        let mut with = 0.0;
        let mut without = 0.0;
        for spell in spells {
            all.add(spell.stalls);
            with += spell.effort.time;
            without += spell.unstalled.time;
        }
        Self { all, cost: if without > 0.0 { with / without - 1.0 } else { 0.0 } }
    }

    /// Whether one side lost several times what the other did, and `threshold` percent more at the least.
    pub fn are_lopsided([base, new]: [Self; 2], threshold: f64) -> bool {
        const TIMES: f64 = 3.0;
        let less = base.cost.min(new.cost);
        let more = base.cost.max(new.cost);
        more > TIMES * less && 100.0 * (more - less) >= threshold
    }
}
