//! All of Linux's sysctls at one moment, and a few more settings, so that one can see which have changed.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use itertools::Itertools;

/// Reading all of `fs` would mount `binfmt_misc`.
const PATTERNS: [&str; 8] = [
    "/proc/sys/kernel/**/*",
    "/proc/sys/vm/*",
    "/proc/sys/net/**/*",
    "/proc/sys/fs/*",
    "/proc/sys/fs/epoll/*",
    "/sys/kernel/debug/sched/features",
    "/sys/kernel/mm/transparent_hugepage/enabled",
    "/sys/devices/system/cpu/cpufreq/*/scaling_governor",
];
/// These change by themselves, or do something when they are read.
const RESTLESS: [&str; 5] =
    ["ns_last_pid", "perf_event_max_sample_rate", "stat_refresh", "tainted", "tcp_fastopen_key"];

pub struct Sysctls(BTreeMap<PathBuf, String>);

impl Sysctls {
    pub fn read() -> Self {
        let mut all = BTreeMap::new();
        for path in PATTERNS.into_iter().flat_map(glob::glob).flatten().flatten() {
            let is_setting =
                path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o200 != 0);
            if is_setting
                && !RESTLESS.iter().any(|name| path.ends_with(name))
                && let Ok(value) = fs::read_to_string(&path)
            {
                all.insert(path, value);
            }
        }
        Self(all)
    }

    /// Each with its old value.
    pub fn changed(&self) -> Vec<(&PathBuf, &String)> {
        self.0
            .iter()
            .filter(|&(path, old)| fs::read_to_string(path).is_ok_and(|now| now != *old))
            .collect()
    }

    /// A wrapper runs once, so what it sets for the whole machine holds on every side.
    pub fn refuse_changes(&self) -> Result<(), String> {
        let changed = self.changed();
        if changed.is_empty() {
            return Ok(());
        }
        let mut each = changed
            .iter()
            .take(5)
            .map(|(path, old)| format!("{} from '{:.60}'", path.display(), old.trim()));
        Err(format!(
            "while the variants started, something changed {}. That holds for all sides, and is still in force\n  \
             try: --knob PATH=V1,V2, in place of a wrapper that sets it",
            each.join(", ")
        ))
    }
}
