//! Samples a trial with the system's `perf`, which also unwinds its stacks and names them.
//!
//! The events are per CPU. One per task would be stopped and restarted at each context switch,
//! which in a guest costs more than the switch.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;
use nix::sys::signal::Signal;
use platform::counters::{Counters, Event, Instrument, Uncounted};
use platform::process;

use super::link::{Heard, Link};
use crate::model::details::{Amounts, IN_KERNEL};
use crate::model::outcome::{Measurement, TimedPart};

/// A prime, so that it keeps step with no timer.
const SAMPLES_PER_SECOND: &str = "9973";
/// Rarer stacks are cut to their last function, so that a line of the file stays short.
const MAX_STACKS: usize = 2000;
const BY_TIMER: &str = "Without hardware counters the profile is sampled by a timer, so time with interrupts off \
                        is charged to where they come back on, such as finish_task_switch";

pub struct Profiler {
    has_cycles: bool,
    /// It has no name, so nothing is left of it however we end.
    data: File,
}

fn perf() -> Command {
    let mut perf = Command::new("perf");
    process::end_with_us(&mut perf, Signal::SIGKILL);
    perf.env("DEBUGINFOD_URLS", "").env("PERF_CONFIG", "/dev/null").stdin(Stdio::null());
    perf
}

/// Hands perf's output to `read`, and gives what that has made of it if perf has succeeded.
fn run<T>(
    mut perf: Command,
    timeout: Duration,
    read: impl FnOnce(&mut dyn Iterator<Item = String>) -> T,
) -> Result<Option<T>, String> {
    let mut link = Link::start_group(&mut perf)
        .map_err(|_| "it needs perf; try: installing linux-perf or linux-tools")?;
    let deadline = Instant::now() + timeout;
    let left = || deadline.saturating_duration_since(Instant::now());
    let mut lines = std::iter::from_fn(|| match link.listen(left()) {
        Ok(Heard::Text(line)) => Some(line),
        _ => None,
    });
    let made = read(&mut lines);
    let has_ended = link.has_ended_within(left().min(Duration::from_secs(1)));
    match link.end_group() {
        Ok(status) if has_ended => Ok(status.success().then_some(made)),
        _ => Err(format!("perf did not end in {timeout:?}; if it is only slow, try: --timeout")),
    }
}

impl Profiler {
    /// Fails with what is missing, and how to get it.
    pub fn new(timeout: Duration) -> Result<Self, String> {
        let counts = Counters::open(Instrument::Hardware, None).stop(0);
        let has_cycles = match counts[Event::CyclesKernel as usize] {
            Err(Uncounted::NotLinux) => return Err("profiles need Linux's perf".into()),
            cycles => cycles.is_ok(),
        };
        let data = tempfile::tempfile()
            .map_err(|error| format!("perf needs a file under TMPDIR: {error}"))?;
        let profiler = Self { has_cycles, data };
        let mut version = perf();
        version.arg("--version");
        // Ubuntu's is a script that looks for the one which was built with the running kernel.
        if run(version, timeout, |lines| lines.count())?.is_none() {
            return Err("perf is installed, but not for the running kernel; try: installing linux-tools-$(uname -r), \
                        or any real perf first in PATH".into());
        }
        if run(profiler.wrap(&Command::new("true")), timeout, |lines| lines.count())?.is_none() {
            return Err("perf could not sample all CPUs; try: root, or the sysctl kernel.perf_event_paranoid=0".into());
        }
        Ok(profiler)
    }

    pub fn wrap(&self, trial: &Command) -> Command {
        // perf would try to rename a file that is not empty.
        let _ = self.data.set_len(0);
        let mut perf = perf();
        let data = process::lend(&mut perf, self.data.as_fd());
        perf.args([
            "record",
            "--quiet",
            "--all-cpus",
            "-g",
            "--no-buildid",
            "--no-buildid-cache",
            "--no-bpf-event",
        ]);
        perf.args(["--clockid=mono", "--freq", SAMPLES_PER_SECOND, "--output", &data]);
        perf.args(["--event", if self.has_cycles { "cycles" } else { "cpu-clock:I" }]);
        perf.arg("--").arg(trial.get_program()).args(trial.get_args());
        perf
    }

    /// Adds the stacks of the last trial that was wrapped.
    pub fn complete(&self, measured: &mut Measurement, timeout: Duration) -> Result<(), String> {
        let TimedPart { span_ns, threads, .. } =
            measured.timed_part.take().ok_or("the workers' ids cannot be read from /proc")?;
        let span =
            span_ns.map(|ns| format!("{}.{:09}", ns / 1_000_000_000, ns % 1_000_000_000)).join(",");
        let mut perf = perf();
        let data = process::lend(&mut perf, self.data.as_fd());
        perf.args([
            "script",
            "--no-inline",
            "--show-task-events",
            "--fields=tid,period,ip,sym,dso",
            "--time",
            &span,
            "--input",
            &data,
        ]);
        let stacks = run(perf, timeout, |lines| fold(lines, &threads.into_iter().collect()))?;
        let stacks = stacks.ok_or(
            "perf could not read its own samples; try: more room under TMPDIR, or a newer perf",
        )?;
        if stacks.is_empty() {
            return Err(
                "perf gave no sample of the workers; try: a longer --trial-time, or a newer perf"
                    .into(),
            );
        }
        let mut kernel = stacks
            .keys()
            .flat_map(|stack| stack.split(';'))
            .filter(|name| name.ends_with(IN_KERNEL))
            .peekable();
        if kernel.peek().is_some() && kernel.all(|name| name.starts_with('[')) {
            return Err(
                "the kernel hides its functions; try: root, or the sysctl kernel.kptr_restrict=0"
                    .into(),
            );
        }
        measured.details.stacks = stacks;
        measured.note = (!self.has_cycles).then(|| BY_TIMER.into());
        Ok(())
    }
}

/// A frame is `ADDRESS SYMBOL (FILE)`. Without a symbol it gets its file's name, and no path.
fn function(frame: &str) -> Option<String> {
    let (address, rest) = frame.trim().split_once(' ')?;
    // Both the symbol and the path may hold brackets.
    let at =
        [" (/", " (["].iter().filter_map(|start| rest.find(start)).min().or(rest.rfind(" ("))?;
    let symbol = &rest[..at];
    let file = rest[at + 2..].strip_suffix(')')?;
    if file == "[unknown]" {
        return None;
    }
    let name = match symbol {
        "[unknown]" => format!("[{}]", file.rsplit('/').next()?.trim_matches(['[', ']'])),
        // Compilers number their copies of a function differently in each build.
        _ => symbol.split(['.', '@']).next()?.replace(';', ","),
    };
    let is_in_kernel = address.len() == 16 && address.starts_with("ff");
    Some(name + if is_in_kernel { IN_KERNEL } else { "" })
}

/// The new thread and the one that made it, from `PERF_RECORD_FORK(pid:tid):(pid:tid)`.
fn fork(event: &str) -> Option<(u32, u32)> {
    let ids = event.strip_prefix("FORK")?.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
    ids.collect_tuple().map(|(_, child, _, parent)| (child, parent))
}

/// Each sample is a line with its thread and its weight, its frames from the innermost, and an empty line.
/// Those of the threads count, and those of their descendants.
fn fold(mut lines: impl Iterator<Item = String>, threads: &HashSet<u32>) -> Amounts {
    let mut threads = threads.clone();
    let mut weights = HashMap::<String, f64>::new();
    while let Some(head) = lines.find(|line| !line.is_empty()) {
        if let Some((_, event)) = head.split_once("PERF_RECORD_") {
            if let Some((child, parent)) = fork(event)
                && threads.contains(&parent)
            {
                threads.insert(child);
            }
            continue;
        }
        let frames = lines.by_ref().take_while(|line| !line.is_empty()).collect_vec();
        let Some((thread, weight)) = head.split_whitespace().next_tuple() else { continue };
        if let (Some(innermost), Ok(weight)) = (frames.first(), weight.parse::<f64>())
            && thread.parse().is_ok_and(|thread| threads.contains(&thread))
        {
            let callers = frames[1..].iter().rev().filter_map(|frame| function(frame));
            let stack =
                callers.chain([function(innermost).unwrap_or("[unknown]".into())]).join(";");
            *weights.entry(stack).or_default() += weight;
        }
    }
    let total = weights.values().sum::<f64>();
    let mut shares = Amounts::new();
    for (rank, (stack, weight)) in weights.iter().sorted_by(|a, b| b.1.total_cmp(a.1)).enumerate() {
        let kept =
            if rank < MAX_STACKS { stack } else { stack.rsplit(';').next().unwrap_or(stack) };
        *shares.entry(kept.into()).or_default() += (weight / total) as f32;
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stacks_hold_names_and_neither_addresses_nor_paths_nor_other_threads() {
        let script = "  7  300 \n\tffffffff8173e203 finish_task_switch.isra.0 ([kernel.kallsyms])\n\
                      \t    7f12804f2ad7 [unknown] (/home/me/lib/libc.so.6)\n\t  12 [unknown] ([unknown])\n\n\
                      8 5000\n\tffffffff8173e203 foreign ([kernel.kallsyms])\n\n\
                      7 100\n\t 55d1 f<[u8; 2]> (x) (/home/me/waitbench)\n\n";
        let stacks = fold(script.lines().map(String::from), &[7].into());
        let expected =
            [("[libc.so.6];finish_task_switch_[k]".into(), 0.75), ("f<[u8, 2]> (x)".into(), 0.25)];
        assert_eq!(stacks, expected.into());
    }

    #[test]
    fn brackets_in_a_path_do_not_bring_it_into_the_name() {
        let name = |frame| function(frame).unwrap();
        assert_eq!(name("55d0 main (/home/alice/build (2)/bin/x)"), "main");
        assert_eq!(name("55d0 [unknown] (/home/alice/build (2)/bin/x)"), "[x]");
        assert_eq!(name("55d0 call<void (int)> (/tmp/x (deleted))"), "call<void (int)>");
    }
}
