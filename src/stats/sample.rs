//! Samples, and what is estimated from them.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// Absent when there are too few samples for the risk.
    pub interval: Option<Interval>,
}

impl Estimate {
    /// A value without error.
    pub fn exact(value: f64) -> Self {
        Self { value, interval: Some(Interval { low: value, high: value }) }
    }

    pub fn negated(self) -> Self {
        Self::exact(0.0).minus(self)
    }

    /// Whether it has an interval, and that lies wholly on one side of zero.
    pub fn excludes_zero(self) -> bool {
        self.interval.is_some_and(|interval| interval.low > 0.0 || interval.high < 0.0)
    }

    /// The difference of two independent estimates, whose errors add in squares.
    pub fn minus(self, other: Self) -> Self {
        let value = self.value - other.value;
        let interval = self.interval.zip(other.interval).map(|(own, others)| Interval {
            low: value - (self.value - own.low).hypot(others.high - other.value),
            high: value + (own.high - self.value).hypot(other.value - others.low),
        });
        Self { value, interval }
    }

    /// With a further error, of up to this much either way.
    pub fn widen(self, by: f64) -> Self {
        self.minus(Self { value: 0.0, interval: Some(Interval { low: -by, high: by }) })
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

    /// The value that this share of the others lie below.
    pub fn quantile(&self, share: f64) -> f64 {
        self[((self.len() - 1) as f64 * share).round() as usize]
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
