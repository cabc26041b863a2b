//! The result file: a header, and then one line for each thing that happened.
//! `docs/file-format.md` says what may be added without a new version.

mod experiment;
mod first_release;
mod gzip;
mod input;
mod limits;
mod lines;
mod load;
mod privacy;
mod read;
mod run;
mod scrub;
mod write;

pub use experiment::{Experiment, ParamRecord};
pub use first_release::fact_title;
pub use input::UNPACKERS;
pub use lines::{FaultLine, Header, Line, Omission, SOLE_VARIANT, TrialLine, Variant};
pub use load::{Loaded, load, load_all, looks_like_a_result, peek};
pub use read::read;
pub use run::{CaseDetails, Run, Sample, Trials};
pub use scrub::{HIDDEN, Scrubber};
pub use write::Writer;
