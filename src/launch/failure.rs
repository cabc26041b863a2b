//! The errors that have an exit code of their own.

use super::agent;

/// A trial failed.
#[derive(Debug, thiserror::Error)]
#[error("{what}: {reason}{}", agent::quoted(.output))]
pub struct Failure {
    pub what: String,
    pub reason: String,
    pub output: String,
}

/// The context of an error that a side has met before its first trial, after the base has not.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OnlyNewSide(pub String);
