//! From a selection to cases, and from cases to seeded rounds. Nothing here
//! touches the system.

mod cpus;
pub mod length;
mod rounds;
mod selection;
mod trials;
mod values;

pub use cpus::UsableCpus;
#[cfg(test)]
pub use cpus::tests::host as synthetic_host;
pub use rounds::{Budget, PlannedTrial, Schedule, Shares};
pub use selection::{Selection, Setting};
pub use trials::Plan;
