//! From a selection to cases, and from cases to seeded rounds. Nothing here
//! touches the system.

mod placement;
mod rounds;
mod selection;
mod values;

pub use placement::{Placement, Site};
pub use rounds::{Budget, Schedule, Step};
pub use selection::{Selection, Setting};
