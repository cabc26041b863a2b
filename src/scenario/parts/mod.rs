//! What scenarios are built from, besides their trial.

pub mod descriptors;
pub mod latch;
pub mod lwlock;
pub mod round_trip;
pub mod wire;
