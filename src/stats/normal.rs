//! The standard normal distribution.

use std::f64::consts::SQRT_2;

use statrs::function::erf::{erfc, erfc_inv};

/// How many deviations to each side leave out this much.
pub fn deviations(risk: f64) -> f64 {
    SQRT_2 * erfc_inv(risk)
}

/// The chance of a value below this one.
pub fn below(value: f64) -> f64 {
    erfc(-value / SQRT_2) / 2.0
}
