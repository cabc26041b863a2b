//! The program as its users meet it. Tests that are marked `ignore` need
//! further tools, and say which.

mod arm64;
mod bad_input;
mod boots;
mod causes;
mod command;
mod compare;
mod cpu_map;
mod explain;
mod faults;
mod files;
mod first_screen;
mod formats;
mod kernels;
mod knobs;
mod limits;
mod machines;
mod meant;
mod orphans;
mod pgbench;
mod privacy;
mod promises;
mod remote;
mod review;
mod runtimes;
mod sandbox;
mod scenarios;
mod signals;
mod skip;
mod stalls;
mod switches;
mod synthetic;
mod variants;
mod verdicts;
mod wake_paths;
mod watch;
