//! Starts trials and watches over them: here, through another waitbench, or in
//! a guest kernel.

mod agent;
mod guest;
mod initramfs;
mod link;
mod local;
mod progress;
mod runner;
pub mod signals;

pub use agent::{Agent, PROTOCOL, serve};
pub use guest::{Accel, Guest, Hardware};
pub use local::Local;
pub use runner::{Contender, Failure, Plan, Runner};
use signals::Interrupted;

use crate::host::Host;
use crate::trial::{Outcome, Request};

pub trait Launcher {
    fn host(&self) -> &Host;

    /// Runs one trial in a fresh process. Nothing of it is left afterwards.
    fn launch(&mut self, request: &Request) -> Result<Outcome, Interrupted>;

    /// Ends this launcher's turn, and tells anything that the record should say.
    fn rest(&mut self) -> Option<String> {
        None
    }
}
