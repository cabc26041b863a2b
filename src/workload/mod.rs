//! Other people's programs, one to a module. Each implements [`crate::trial::Workload`].

pub mod command;
pub mod pgbench;
pub mod program;
