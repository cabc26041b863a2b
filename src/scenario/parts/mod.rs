//! What scenarios are built from, besides their trial.

pub mod alarm;
pub mod breaches;
pub mod descriptors;
pub mod desk;
pub mod effort;
pub mod latch;
pub mod lwlock;
pub mod round_trip;
pub mod stopwatch;
pub mod traced;
pub mod wait_set;
pub mod wire;
