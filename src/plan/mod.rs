//! From a selection to cases, and from cases to seeded rounds. Nothing here
//! touches the system.

mod agenda;
mod budget;
mod cpus;
pub mod length;
mod pairs;
mod rounds;
mod selection;

mod values;

pub use agenda::{Agenda, Findings, Step};
pub use budget::{Budget, LEAST_WATCH, Plan, Venue, Wishes};
pub use cpus::UsableCpus;
#[cfg(test)]
pub use cpus::tests::host as synthetic_host;
pub use pairs::plan_map;
pub use rounds::{PlannedTrial, Schedule};
pub use selection::{Selection, Setting};
