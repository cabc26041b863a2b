//! Sums up many rows of a comparison: their geometric mean, and the worst of them.

use std::collections::BTreeMap;

use super::contrast::Question;
use super::source::Length;
use super::{Change, Contrast, Sampling, Verdict, judge};
use crate::model::group_by;
use crate::model::metric::{Better, Metric, Unit};
use crate::stats::{Estimate, Interval, Sorted};

pub struct Overall<'c, 'a> {
    /// `None` stands for each scenario's own time or latency, where a rate counts as its inverse.
    pub metric: Option<Metric>,
    pub rows: usize,
    /// In percent.
    pub mean: Estimate,
    pub worst: &'c Change<'a>,
}

/// One row's part in the mean.
struct Term {
    /// The logarithm of new over base, turned so that more is worse.
    loss: Estimate,
    /// For each round, +1 or -1 as its pair lost more or less than is usual in the row.
    luck: Vec<(u32, f64)>,
}

impl Term {
    fn of<'a>(contrast: &Contrast<'a>, change: &Change<'a>) -> Option<Self> {
        let is_turned = change.metric.better() == Some(Better::Higher);
        let loss = if is_turned { change.log()?.negated() } else { change.log()? };
        let mut losses = Vec::new();
        if contrast.sampling == Sampling::PairedRounds {
            for (round, base, new) in contrast.pairs(Question::of(change), Length::Short) {
                let ratio = judge::log(change.metric, new) - judge::log(change.metric, base);
                losses.push((round, if is_turned { -ratio } else { ratio }));
            }
        }
        let usual =
            Sorted::new(losses.iter().map(|&(_, loss)| loss)).map_or(0.0, |all| all.median());
        let luck = losses.iter().map(|&(round, loss)| (round, (loss - usual).signum())).collect();
        Some(Self { loss, luck })
    }
}

/// How far the sum of the rows may be off, towards one end of their intervals.
///
/// The errors of independent rows add in squares. Rows that share their luck may all err the same
/// way, so theirs add in full. Separate runs are taken to share all of it. In paired rounds, each
/// row's error is spread over its rounds, and what falls in one round adds with its sign.
fn reach(terms: &[Term], end: fn(Interval) -> f64) -> Option<f64> {
    let mut in_full = 0.0;
    let mut squares = 0.0;
    let mut by_round = BTreeMap::<u32, f64>::new();
    for Term { loss, luck } in terms {
        let error = (end(loss.interval?) - loss.value).abs();
        in_full += error;
        squares += error * error;
        for &(round, sign) in luck {
            *by_round.entry(round).or_default() += sign * error / (luck.len() as f64).sqrt();
        }
    }
    if by_round.is_empty() {
        return Some(in_full);
    }
    let shared: f64 = by_round.values().map(|error| error * error).sum();
    Some(shared.max(squares).sqrt().min(in_full))
}

fn mean(terms: &[Term]) -> Estimate {
    let sum: f64 = terms.iter().map(|term| term.loss.value).sum();
    let reaches = reach(terms, |interval| interval.low).zip(reach(terms, |interval| interval.high));
    let interval = reaches.map(|(below, above)| Interval { low: sum - below, high: sum + above });
    Estimate { value: sum, interval }.map(|sum| sum / terms.len() as f64)
}

impl<'c, 'a> Overall<'c, 'a> {
    /// One for each kind of headline, over the cases that pass the test.
    pub fn of(contrast: &'c Contrast<'a>, is_wanted: impl Fn(&Change<'_>) -> bool) -> Vec<Self> {
        let kind = |change: &Change<'_>| {
            let is_own = change.metric == contrast.new.experiment(change.case).headline();
            let is_time = matches!(change.metric.unit(), Unit::Nanoseconds | Unit::PerSecond);
            if is_own && is_time { None } else { Some(change.metric) }
        };
        let rows = contrast.headlines().filter(|change| is_wanted(change));
        let rows = rows.filter_map(|change| Some((change, Term::of(contrast, change)?)));
        let mut all = Vec::new();
        for alike in group_by(rows, |(change, _)| kind(change)) {
            let (changes, terms): (Vec<&Change<'a>>, Vec<Term>) = alike.into_iter().unzip();
            let rank = |row: usize| (changes[row].verdict == Verdict::Worse, terms[row].loss.value);
            let mut worst = 0;
            for row in 1..changes.len() {
                if rank(row) >= rank(worst) {
                    worst = row;
                }
            }
            let worst = changes[worst];
            all.push(Self {
                metric: kind(worst),
                rows: terms.len(),
                mean: judge::in_percent(mean(&terms)),
                worst,
            });
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four rows, each with this luck in four rounds.
    fn interval(luck: [&[f64]; 4]) -> Option<Interval> {
        let term = |(value, luck): (f64, &[f64])| Term {
            loss: Estimate {
                value,
                interval: Some(Interval { low: value - 2.0, high: value + 4.0 }),
            },
            luck: (0..).zip(luck.iter().copied()).collect(),
        };
        mean(&[-1.0, 0.0, 2.0, 3.0].into_iter().zip(luck).map(term).collect::<Vec<_>>()).interval
    }

    #[test]
    fn only_rows_with_luck_of_their_own_narrow_the_interval() {
        let own: [&[f64]; 4] = [
            &[1.0, 1.0, 1.0, 1.0],
            &[1.0, -1.0, 1.0, -1.0],
            &[1.0, 1.0, -1.0, -1.0],
            &[1.0, -1.0, -1.0, 1.0],
        ];
        assert_eq!(interval(own), Some(Interval { low: 0.0, high: 3.0 }));
        assert_eq!(interval([own[1]; 4]), Some(Interval { low: -1.0, high: 5.0 }));
        assert_eq!(interval([&[]; 4]), Some(Interval { low: -1.0, high: 5.0 }));
    }

    #[test]
    fn a_row_without_an_interval_leaves_the_mean_without_one() {
        let loss = Estimate { value: 1.0, interval: None };
        assert_eq!(mean(&[Term { loss, luck: Vec::new() }]), loss);
    }
}
