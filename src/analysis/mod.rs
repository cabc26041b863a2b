//! From runs to medians, verdicts and warnings. It knows nothing of formats.

mod axis;
pub mod causes;
mod caveats;
mod comparison;
mod contrast;
mod grid;
mod group;
mod identity;
mod judge;
pub mod noise;
mod overall;
pub mod overview;
pub mod profile;
pub mod properties;
mod sampling;
mod settled;
mod sides;
mod source;
mod summary;
pub mod sweep;
mod warning;

pub use axis::by_axis;
pub use caveats::Caveats;
pub use comparison::{Comparison, Criteria, GateResult};
pub use contrast::{Change, Contrast, Importance, Shortfall};
pub use grid::Grid;
pub use group::Group;
pub use judge::Verdict;
pub use overall::Overall;
pub use sampling::Sampling;
pub use settled::settled;
pub use sides::{Argument, across};
pub use source::Source;
pub use summary::{Entry, Figure, Summary};
pub use warning::{Warning, explain_skips};
