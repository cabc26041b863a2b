//! The exit codes, which scripts depend on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Worse = 1,
    BadInput = 2,
    TrialFailed = 3,
    CannotTell = 125,
}
