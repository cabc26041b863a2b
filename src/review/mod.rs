//! From a repository and a patch to built sides. The user's repository is only read.

mod build;
mod cache;
mod functions;
mod git;
mod patches;

pub use build::{Built, Project};
pub use cache::Cache;
pub use git::Repository;
pub use patches::{Version, versions};
