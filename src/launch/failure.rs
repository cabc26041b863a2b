//! The error that has an exit code of its own.

use super::agent;

/// A trial failed.
#[derive(Debug, thiserror::Error)]
#[error("{what}: {reason}{}", agent::quoted(.output))]
pub struct Failure {
    pub what: String,
    pub reason: String,
    pub output: String,
}
