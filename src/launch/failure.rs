//! The errors that decide an exit code.

/// A trial failed.
#[derive(Debug, thiserror::Error)]
#[error("{what}: {reason}{}", quoted(.output))]
pub struct Failure {
    pub what: String,
    pub reason: String,
    pub output: String,
}

/// The context of an error that a side has met before its first trial, after the base has not.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OnlyNewSide(pub String);

/// Why the other end cannot be used. `output` may name hosts.
#[derive(Debug, thiserror::Error)]
#[error("{reason}{}", quoted(.output))]
pub struct SetupError {
    pub reason: String,
    pub output: String,
}

pub(super) fn quoted(output: &str) -> String {
    output.lines().map(|line| format!("\n  | {line}")).collect()
}
