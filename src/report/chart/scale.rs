//! An axis: where each value goes, and which ones get a tick.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use crate::model::metric::Unit;

/// Values that span more than this factor get a logarithmic axis.
const WIDE: f64 = 20.0;
/// Changes beyond this many percent do too.
const LARGE_CHANGE: f64 = 150.0;

#[derive(Clone)]
pub struct Scale {
    range: Range<f64>,
    /// If logarithmic, what is added to a value first.
    offset: Option<f64>,
    ticks: Vec<(f64, String)>,
}

fn bounds(values: &[f64]) -> (f64, f64) {
    values
        .iter()
        .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
}

/// 1500 is "1.5k", or as a time "1.5 us".
pub fn tick(unit: Unit, value: f64) -> String {
    let suffixes = if unit == Unit::Nanoseconds && value != 0.0 {
        [" s", " ms", " us", " ns"]
    } else {
        ["G", "M", "k", ""]
    };
    // 1024 clients are not 1.024k.
    let is_round = unit != Unit::Count || value % 100.0 == 0.0;
    let step = [1e9, 1e6, 1e3]
        .into_iter()
        .zip(suffixes)
        .find(|(size, _)| is_round && value.abs() >= *size);
    let (size, suffix) = step.unwrap_or((1.0, suffixes[3]));
    format!("{}{suffix}", (value / size * 1e4).round() / 1e4 + 0.0)
}

/// 1, 2, 5, 10 and so on, from the power of ten at or below `start`.
fn round_numbers(start: f64) -> impl Iterator<Item = f64> {
    (start.max(1e-9).log10().floor() as i32..30)
        .flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10_f64.powi(power)))
}

impl Scale {
    pub fn is_logarithmic(&self) -> bool {
        self.offset.is_some()
    }

    fn new(range: Range<f64>, offset: Option<f64>, ticks: impl IntoIterator<Item = f64>) -> Self {
        let ticks = ticks.into_iter().filter(|tick| (range.start..=range.end).contains(tick));
        Self {
            ticks: ticks.map(|value| (value, tick(Unit::Count, value))).collect(),
            range,
            offset,
        }
    }

    pub fn in_unit(mut self, unit: Unit) -> Self {
        for (value, label) in self.ticks.iter_mut() {
            *label = tick(unit, *value);
        }
        self
    }

    fn linear(low: f64, high: f64) -> Self {
        let step = round_numbers((high - low) / 7.0)
            .find(|step| step * 7.0 >= high - low)
            .unwrap_or(high - low);
        Self::new(low..high, None, (-8..=8).map(|index| f64::from(index) * step))
    }

    /// For measured values. A linear axis starts at zero, so that it exaggerates nothing.
    pub fn of_values(values: &[f64]) -> Self {
        let (low, high) = bounds(values);
        if low <= 0.0 || high < WIDE * low {
            return Self::linear(0.0, (1.08 * high).max(1e-3));
        }
        let every = if high > 1000.0 * low { 3 } else { 1 };
        Self::new(low / 1.3..high * 1.3, Some(0.0), round_numbers(low / 1.3).step_by(every))
    }

    /// For percentages. On a logarithmic axis, half and double are equally far from zero.
    pub fn of_changes(values: &[f64]) -> Self {
        let (low, high) = bounds(&[values, &[-1.0, 1.0]].concat());
        if high < LARGE_CHANGE {
            let margin = (high - low) * 0.06;
            return Self::linear(low - margin, high + margin);
        }
        let range = (low + 100.0).max(1e-6) / 1.2 - 100.0..high * 1.2;
        let scale = Self::new(
            range,
            Some(100.0),
            [-99.0, -90.0, -50.0, 0.0, 100.0, 400.0, 1e3, 3e3, 1e4, 1e5, 1e6],
        );
        let mut ticks = scale.ticks.clone();
        ticks.retain(|(tick, _)| {
            *tick == 0.0 || (scale.share(*tick) - scale.share(0.0)).abs() > 0.09
        });
        Self { ticks, ..scale }
    }

    /// For the values of a parameter, with a tick at each for which there is room.
    pub fn of_points(points: &[(f64, String)]) -> Self {
        let (low, high) = bounds(&points.iter().map(|(x, _)| *x).collect::<Vec<_>>());
        let offset = (high >= 8.0 * low.max(1.0)).then_some(if low == 0.0 { 1.0 } else { 0.0 });
        let margin = (high - low).max(1.0) * 0.04;
        let range = offset.map_or(low - margin..high + margin, |offset| {
            (low + offset) / 1.12 - offset..high * 1.12
        });
        let mut scale = Self { range, offset, ticks: Vec::new() };
        for point in points {
            if scale
                .ticks
                .last()
                .is_none_or(|last| scale.share(point.0) - scale.share(last.0) > 0.06)
            {
                scale.ticks.push(point.clone());
            }
        }
        scale
    }

    /// For `count` rows, from the top down.
    pub fn of_rows(count: usize) -> Self {
        Self { range: count as f64 - 0.4..-0.6, offset: None, ticks: Vec::new() }
    }

    pub fn label(&self, value: f64) -> String {
        self.ticks
            .iter()
            .find(|(tick, _)| *tick == value)
            .map(|(_, label)| label.clone())
            .unwrap_or_default()
    }

    fn share(&self, value: f64) -> f64 {
        let place =
            |value: f64| self.offset.map_or(value, |offset| (value + offset).max(1e-12).ln());
        ((place(value) - place(self.range.start))
            / (place(self.range.end) - place(self.range.start)))
        .clamp(0.0, 1.0)
    }
}

impl Ranged for Scale {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.iter().map(|(tick, _)| *tick).collect()
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}
