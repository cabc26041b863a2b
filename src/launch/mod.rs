//! Starts trials and watches over them: here, through another waitbench, or in
//! a guest kernel.

mod agent;
mod failure;
mod guest;
mod hang;
mod icount;
mod initramfs;
pub mod janitor;
mod kernel_warnings;
mod knobs;
mod launcher;
mod link;
mod local;
mod luggage;
mod plugin;
mod preamble;
mod prepare;
mod probe;
mod profiler;
mod progress;
mod qemu;
mod runner;
mod scratch;
pub mod signals;
mod slab;
mod symbols;
mod sysctls;
pub mod trial_process;
mod tunable;
mod turns;

pub use agent::{Agent, Trouble, serve, serve_as_guest};
pub use failure::{Failure, OnlyNewSide};
pub use guest::Guest;
pub use launcher::{Launcher, Target};
pub use local::Local;
pub use plugin::Functions;
pub use preamble::header;
pub use prepare::prepare;
pub use probe::{scrubber, this_host};
pub use qemu::{Accel, Hardware};
pub use runner::conduct;
pub use sysctls::Sysctls;
