//! From runs to medians, verdicts and warnings. It knows nothing of formats.

mod axis;
mod caveats;
mod comparison;
pub mod facts;
mod grid;
mod group;
mod judge;
mod sides;
mod summary;
pub mod sweep;
mod warning;

pub use axis::by_axis;
pub use caveats::Caveats;
pub use comparison::{Change, Comparison, Contrast, Criteria, Gate, Role, Sampling, Shortfall};
pub use grid::Grid;
pub use group::{Group, Source};
pub use judge::Verdict;
pub use sides::{Argument, across};
pub use summary::{Entry, Figure, Summary};
pub use warning::{Warning, explain_skips};
