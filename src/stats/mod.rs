//! Numbers in, numbers out. Each file says what its intervals assume.
//!
//! `risk` is the chance that an interval misses the truth.

mod mean;
pub mod median;
mod sample;
pub mod shape;
#[cfg(test)]
pub mod simulated;

pub use mean::{Mean, NEVER_TRIMMED, risk_of_one_look};
pub use sample::{Estimate, Interval, Sorted};
