//! From a selection to cases, and from cases to seeded rounds. Nothing here
//! touches the system.

mod budget;
mod checks;
mod cpus;
pub mod length;
mod options;
mod pairs;
mod scheduler;
mod selection;
mod streams;
mod values;

pub use budget::{Plan, PlannedTrial};
pub use cpus::UsableCpus;
#[cfg(test)]
pub use cpus::tests::host as synthetic_host;
pub use options::{Budget, Environment, Options};
pub use pairs::plan_map;
pub use scheduler::{Scheduler, Step};
pub use selection::{Aliases, Selection, Setting};
