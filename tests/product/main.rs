//! The program as its users meet it. Tests that are marked `ignore` need
//! further tools, and say which.

mod bad_input;
mod compare;
mod files;
mod formats;
mod kernels;
mod limits;
mod remote;
mod sandbox;
mod scenarios;
mod signals;
mod synthetic;
mod variants;
mod watch;
