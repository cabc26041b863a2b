//! The accounts of other processes, from `/proc`.

use std::fs;
use std::time::Duration;

use nix::unistd::{Pid, SysconfVar, sysconf};

use super::text::{field, read};
use crate::process::{Activity, ThreadState};
use crate::usage::{Switches, Usage};

pub fn threads_of(process: Pid) -> Vec<Pid> {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect()
}

/// The first thread comes first.
pub fn thread_states(process: Pid) -> Vec<ThreadState> {
    let mut states = Vec::new();
    for thread in threads_of(process) {
        let file = |name| read(format!("/proc/{process}/task/{thread}/{name}")).unwrap_or_default();
        let status = file("status");
        let call = file("syscall").split(' ').next().and_then(|number| number.parse::<u32>().ok());
        let naps = [libc::SYS_nanosleep, libc::SYS_clock_nanosleep].map(|number| number as u32);
        let sleeps = field(&status, "voluntary_ctxt_switches").and_then(|count| count.parse().ok());
        let activity = match field(&status, "State").and_then(|state| state.chars().next()) {
            Some('S') if call.is_some_and(|number| naps.contains(&number)) => Activity::Napping,
            Some('S' | 'D') => Activity::Asleep,
            Some('T' | 't') => Activity::Stopped,
            _ => Activity::Awake,
        };
        states.push(ThreadState {
            activity,
            call,
            wait_channel: Some(file("wchan")).filter(|name| name.len() > 1),
            sleeps: sleeps.unwrap_or_default(),
        });
    }
    states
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
    let cpu = crate::usage::cpu_time_of(process)?;
    // Sandboxes that imitate /proc give 0.
    (sleeps + preemptions > 0).then_some(Usage {
        cpu,
        switches: Switches { total: sleeps + preemptions, voluntary: Some(sleeps) },
    })
}

/// A number in `/proc/PID/stat`, as proc(5) counts its fields. The second is a name, which may hold anything.
pub(super) fn stat_field(process: Pid, number: usize) -> Option<u64> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok()
}

pub fn reaped_cpu_time(process: Pid) -> Option<Duration> {
    let ticks = stat_field(process, 16)? + stat_field(process, 17)?;
    Some(Duration::from_secs(ticks) / u32::try_from(sysconf(SysconfVar::CLK_TCK).ok()??).ok()?)
}

pub fn children_of(parent: Pid) -> Vec<Pid> {
    let mut children = Vec::new();
    // Only with CONFIG_PROC_CHILDREN is there a list. Otherwise every process must be asked.
    if fs::exists("/proc/thread-self/children").unwrap_or(false) {
        for thread in threads_of(parent) {
            let list = read(format!("/proc/{parent}/task/{thread}/children")).unwrap_or_default();
            children.extend(list.split(' ').flat_map(str::parse).map(Pid::from_raw));
        }
        return children;
    }
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Ok(process) = entry.file_name().to_string_lossy().parse().map(Pid::from_raw)
            && stat_field(process, 4) == Some(parent.as_raw() as u64)
        {
            children.push(process);
        }
    }
    children
}
