//! Other people's programs, one to a module. Each implements [`crate::trial::Workload`].

pub mod pgbench;
