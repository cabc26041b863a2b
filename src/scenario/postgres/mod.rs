//! Private PostgreSQL clusters, and pgbench against them.

mod client;
mod cluster;
mod leftovers;
mod programs;
mod script;
mod server;

pub use client::{Client, Load, Protocol, Transaction};
pub use cluster::Cluster;
pub use leftovers::end_servers;
pub use programs::Programs;
pub use script::{SCRIPT, Script};
pub use server::{RESERVED_SETTINGS, Server};
