//! Numbers as a reader wants them.

use std::time::Duration;

use crate::model::case::CaseId;
use crate::model::metric::{Metric, Unit};
use crate::stats::{Estimate, Interval};

pub const ABSENT: &str = "-";

/// A way to write the values of about one size.
pub struct Notation {
    divisor: f64,
    decimals: usize,
    suffix: &'static str,
}

impl Notation {
    /// Gives `value` about this many significant digits.
    pub fn new(unit: Unit, value: f64, digits: usize) -> Self {
        let steps: &[(f64, &str)] = match unit {
            Unit::Nanoseconds => &[(1e9, "  s"), (1e6, " ms"), (1e3, " us"), (1.0, " ns")],
            Unit::PerSecond => &[(1e9, " G/s"), (1e6, " M/s"), (1e3, " k/s"), (1.0, "  /s")],
            Unit::Bytes => &[(1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1.0, "  B")],
            Unit::Number => {
                let first_digit = if value > 0.0 { value.log10().floor() } else { 0.0 };
                let decimals = (digits as f64 - 1.0 - first_digit).clamp(0.0, 12.0) as usize;
                return Self { divisor: 1.0, decimals, suffix: "" };
            }
            Unit::Count | Unit::Fraction => {
                return Self {
                    divisor: 1.0,
                    decimals: if value < 100.0 { 2 } else { 0 },
                    suffix: "",
                };
            }
        };
        let (divisor, suffix) = *steps.iter().find(|(size, _)| value >= *size).unwrap_or(&steps[3]);
        let whole_digits = (value / divisor).max(1.0).log10() as usize + 1;
        Self { divisor, decimals: digits.saturating_sub(whole_digits), suffix }
    }

    /// For a figure that is compared or has an interval. pgbench's readers know its rate as a plain number.
    pub fn of(metric: Metric, case: &CaseId, value: f64) -> Self {
        let is_tps = metric == Metric::OpsPerS && case.scenario() == "pgbench";
        Self::new(if is_tps { Unit::Number } else { metric.unit() }, value, 4)
    }

    fn bare(&self, value: f64) -> String {
        format!("{:.*}", self.decimals, value / self.divisor)
    }

    pub fn value(&self, value: f64) -> String {
        self.bare(value) + self.suffix
    }

    pub fn interval(&self, interval: Option<Interval>) -> String {
        interval.map_or(ABSENT.into(), |Interval { low, high }| {
            format!("{}-{}", self.bare(low), self.bare(high))
        })
    }
}

pub fn value(unit: Unit, value: f64, digits: usize) -> String {
    Notation::new(unit, value, digits).value(value)
}

/// In the notation of the base's figure, unless they are far apart.
pub fn figure(metric: Metric, case: &CaseId, value: f64, base: f64) -> String {
    if metric == Metric::FailedFraction {
        return format!("{:.2}%", 100.0 * value);
    }
    let model = if (0.1..10.0).contains(&(value / base)) { base } else { value };
    Notation::of(metric, case, model).value(value)
}

pub fn percent(change: f64) -> String {
    // -100 would say that nothing is left.
    let decimals =
        if (-99.995..=-99.95).contains(&change) { 2 } else { usize::from(change.abs() < 99.95) };
    format!("{change:+.decimals$}").replace("-0.0", "+0.0")
}

/// Such as "+2.0% (+1.5..+2.4)".
pub fn with_interval(change: Estimate) -> String {
    match change.interval {
        Some(Interval { low, high }) => {
            format!("{}% ({}..{})", percent(change.value), percent(low), percent(high))
        }
        None => format!("{}%", percent(change.value)),
    }
}

/// Such as "4.5", or "55 to 65".
pub fn span(least: f64, most: f64) -> String {
    // 100 would say that nothing is left.
    let round = |value: f64| {
        if (99.5..100.0).contains(&value) {
            format!("{:.2}", value.min(99.99))
        } else {
            format!("{value:.*}", usize::from(value < 9.95))
        }
    };
    if round(least) == round(most) {
        round(most)
    } else {
        format!("{} to {}", round(least), round(most))
    }
}

/// A time that is only a guess, rounded up in one unit.
pub fn rough_time(seconds: u64) -> String {
    match seconds {
        ..100 => format!("{seconds}s"),
        _ => format!("{}m", seconds.div_ceil(60)),
    }
}

/// Such as "750 ms", with two digits at the least.
pub fn time(time: Duration) -> String {
    value(Unit::Nanoseconds, time.as_nanos() as f64, 2).replace("  ", " ")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_keeps_the_digits_that_matter() {
        let changes = [-0.01, -7.14, -99.972, -100.0, 361.2];
        assert_eq!(changes.map(percent), ["+0.0", "-7.1", "-99.97", "-100", "+361"]);
    }
}
