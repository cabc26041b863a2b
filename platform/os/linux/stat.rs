//! `/proc/stat`.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use nix::sys::statfs::{PROC_SUPER_MAGIC, statfs};
use nix::unistd::{SysconfVar, sysconf};

use crate::cpu::{CpuId, CpuSet};
use crate::usage::CpuTimes;

fn read() -> Option<String> {
    let mut text = String::with_capacity(8192);
    File::open("/proc/stat").ok()?.read_to_string(&mut text).ok()?;
    Some(text)
}

pub fn system_switches() -> Option<u64> {
    // Sandboxes that imitate /proc give 0.
    read()?.lines().find_map(|line| line.strip_prefix("ctxt ")?.parse().ok()).filter(|&n| n > 0)
}

pub fn cpu_times(cpus: &CpuSet) -> Option<CpuTimes> {
    // A container's stand-in for the file numbers its CPUs from 0, whichever they are.
    statfs("/proc/stat").ok().filter(|found| found.filesystem_type() == PROC_SUPER_MAGIC)?;
    let ticks_per_second = u32::try_from(sysconf(SysconfVar::CLK_TCK).ok()??).ok()?;
    parse(&read()?, cpus, ticks_per_second)
}

fn parse(stat: &str, cpus: &CpuSet, ticks_per_second: u32) -> Option<CpuTimes> {
    let mut busy_ticks = 0;
    let mut steal_ticks = 0;
    let mut found = 0;
    for (id, fields) in stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split_once(' ')) {
        if id.parse().is_ok_and(|id| cpus.contains(CpuId(id))) {
            let ticks: Vec<u64> = fields.split(' ').map_while(|field| field.parse().ok()).collect();
            let [user, nice, system, _idle, _iowait, _irq, _softirq, steal, ..] = ticks[..] else {
                return None;
            };
            // Interrupts are left out, since our own wakes cause most of them.
            busy_ticks += user + nice + system;
            steal_ticks += steal;
            found += 1;
        }
    }
    let time = |ticks| Duration::from_secs(ticks) / ticks_per_second;
    (found == cpus.len())
        .then(|| CpuTimes { busy: time(busy_ticks), steal: Some(time(steal_ticks)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAT: &str = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 1 2 3 40 5 6 7 8 0 0\n\
                        cpu2 10 20 30 400 50 60 70 80 0 0\nctxt 7\n";

    #[test]
    fn only_the_chosen_cpus_are_summed() {
        let times = parse(STAT, &"2".parse().unwrap(), 100).unwrap();
        assert_eq!(times.busy, Duration::from_millis(600));
        assert_eq!(times.steal, Some(Duration::from_millis(800)));
    }

    #[test]
    fn an_unlisted_cpu_makes_the_load_unknown() {
        assert_eq!(parse(STAT, &"0-1".parse().unwrap(), 100), None);
    }
}
