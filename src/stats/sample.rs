//! Samples, and what is estimated from them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// Absent when there are too few samples for the risk.
    pub interval: Option<Interval>,
}

impl Estimate {
    pub fn negated(self) -> Self {
        let ends = |Interval { low, high }| Interval { low: -high, high: -low };
        Self { value: -self.value, interval: self.interval.map(ends) }
    }

    /// Whether it has an interval, and that lies wholly on one side of zero.
    pub fn excludes_zero(self) -> bool {
        self.interval.is_some_and(|interval| interval.low > 0.0 || interval.high < 0.0)
    }

    /// With a further error, of up to this much either way.
    pub fn widen(self, by: f64) -> Self {
        let ends = |Interval { low, high }| Interval { low: low - by, high: high + by };
        Self { value: self.value, interval: self.interval.map(ends) }
    }

    /// `scale` must be increasing.
    pub fn map(self, scale: impl Fn(f64) -> f64) -> Self {
        let ends = |Interval { low, high }| Interval { low: scale(low), high: scale(high) };
        Self { value: scale(self.value), interval: self.interval.map(ends) }
    }
}

/// At least one number, in rising order.
#[derive(Clone, Debug)]
pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn new(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    /// `scale` must not decrease.
    pub fn map(&self, scale: impl Fn(f64) -> f64) -> Self {
        Self(self.iter().copied().map(scale).collect())
    }

    pub fn median(&self) -> f64 {
        self[(self.len() - 1) / 2].midpoint(self[self.len() / 2])
    }
}

impl std::ops::Deref for Sorted {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0
    }
}
