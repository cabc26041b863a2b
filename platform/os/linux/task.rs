//! The accounts of other processes, from `/proc`.

use std::fs;

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use super::text::{field, read};
use crate::usage::{Switches, Usage};

pub fn threads_of(process: Pid) -> Vec<Pid> {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect()
}

pub fn process_usage(process: Pid) -> Option<Usage> {
    let mut sleeps = 0;
    let mut preemptions = 0;
    for thread in threads_of(process) {
        let status = read(format!("/proc/{process}/task/{thread}/status"))?;
        let count = |name| field(&status, name)?.parse::<u64>().ok();
        sleeps += count("voluntary_ctxt_switches")?;
        preemptions += count("nonvoluntary_ctxt_switches")?;
    }
    let cpu = clock_getcpuclockid(process).and_then(|clock| clock.now()).ok()?.into();
    // Sandboxes that imitate /proc give 0.
    (sleeps + preemptions > 0).then_some(Usage {
        cpu,
        switches: Switches { total: sleeps + preemptions, voluntary: Some(sleeps) },
    })
}
