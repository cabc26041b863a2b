//! Numbers in, numbers out. Each file says what its intervals assume.
//!
//! `risk` is the chance that an interval misses the truth.

pub mod median;
pub mod normal;
mod sample;
pub mod sequential;
pub mod shape;
pub mod shift;
pub mod signed_rank;
#[cfg(test)]
pub mod simulated;
pub mod total;
pub mod unpaired;
pub mod wander;

pub use sample::{Estimate, Interval, Sorted};
