//! The result file: a header, and then one line for each thing that happened.
//! `docs/file-format.md` says what may be added without a new version.

mod experiment;
mod first_release;
mod input;
mod lines;
mod read;
mod run;
mod scrub;
mod write;

pub use experiment::{Experiment, ParamRecord};
pub use lines::{Header, Line, Omission, SOLE_VARIANT, TrialLine, Variant};
pub use read::{load, looks_like_a_result, read};
pub use run::{CaseDetails, Run, Sample, Trials};
pub use scrub::{public_command, public_knob, public_setting};
pub use write::Writer;
