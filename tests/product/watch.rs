//! Looks at what a run has started, and at what it leaves behind.

use std::collections::HashMap;
use std::fs;
use std::iter::successors;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::sandbox::{Ended, IS_LINUX, Sandbox, TAG, assert_says};
use crate::skip;

const INSIDE: &str = "WAITBENCH_TEST_IS_ISOLATED";

/// Runs the calling test again in IPC and mount namespaces of its own, where it
/// may count semaphores, mount and set their limits. Without them it is skipped.
pub fn isolated(test: impl FnOnce(&Sandbox)) {
    if std::env::var_os(INSIDE).is_some() {
        let sandbox = Sandbox::new();
        test(&sandbox);
        return sandbox.assert_nothing_is_left();
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args((!nix::unistd::geteuid().is_root()).then_some("--map-root-user"));
        command.args(["--ipc", "--mount"]);
        command
    };
    if !skip::needs_system(&["linux"]) {
        return;
    }
    if !unshare().arg("true").output().is_ok_and(|probe| probe.status.success()) {
        return skip::lacks("no private namespace can be had here");
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = unshare();
    again.arg(std::env::current_exe().unwrap()).args(["--exact", &name, "--include-ignored"]);
    let ended = Ended::from(again.env(INSIDE, "1").output().unwrap()).exits(0);
    assert_says(&ended.stdout, "1 passed");
    for (_, why) in
        ended.stderr.lines().filter_map(|line| line.strip_prefix("SKIPPED")?.split_once(": "))
    {
        skip::lacks(why);
    }
}

/// The deadline only keeps a failing test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The ids of the SysV sets in this namespace.
pub fn semaphore_sets() -> Vec<String> {
    let table = fs::read_to_string("/proc/sysvipc/sem").unwrap();
    table.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap().into()).collect()
}

/// A dying thread loses its environment before the kernel undoes its semaphore operations, and
/// leaves its IPC namespace only after that.
pub fn is_alone_in_namespace() -> bool {
    let ours = fs::read_link("/proc/self/ns/ipc").unwrap();
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let id = process.file_name().to_string_lossy().parse::<u32>();
        if !id.is_ok_and(|id| id != std::process::id()) {
            continue;
        }
        for thread in fs::read_dir(process.path().join("task")).into_iter().flatten().flatten() {
            if fs::read_link(thread.path().join("ns/ipc")).is_ok_and(|its| its == ours) {
                return false;
            }
        }
    }
    true
}

pub fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub id: Pid,
    pub parent: Pid,
}

impl Sandbox {
    /// Starts a run that writes `run.jsonl`.
    pub fn start(&self, arguments: &str) -> Child {
        let _ = fs::remove_file(self.path("run.jsonl"));
        self.command(&format!("exec waitbench run {arguments} -o run.jsonl")).spawn().unwrap()
    }

    #[track_caller]
    pub fn await_lines(&self, kind: &str, count: usize) {
        eventually(&format!("a {kind} line came"), || {
            (self.lines(kind).len() >= count).then_some(())
        });
    }

    /// The living processes that descend from this sandbox.
    pub fn processes(&self) -> Vec<Process> {
        if !IS_LINUX {
            return self.processes_by_ps();
        }
        let tag = format!("{TAG}={}\0", self.directory().display());
        let inspect = |entry: fs::DirEntry| {
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
            String::from_utf8_lossy(&fs::read(entry.path().join("environ")).ok()?).find(&tag)?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
            Some(Process { id, parent: Pid::from_raw(parent) })
        };
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(inspect).collect()
    }

    fn processes_by_ps(&self) -> Vec<Process> {
        let with_environment = if std::env::consts::OS == "macos" { "-axwwE" } else { "-axwwe" };
        let mut ps = Command::new("ps");
        ps.args([with_environment, "-o", "pid=", "-o", "ppid=", "-o", "command="]);
        let table = Ended::from(ps.output().unwrap()).exits(0).stdout;
        let tag = format!("{TAG}={}", self.directory().display());
        let mut found = Vec::new();
        for line in table.lines().filter(|line| line.contains(&tag)) {
            let mut ids = line.split_whitespace().map(|id| Pid::from_raw(id.parse().unwrap()));
            found.push(Process { id: ids.next().unwrap(), parent: ids.next().unwrap() });
        }
        found
    }

    /// A child at depth 1, a grandchild at depth 2.
    pub fn descendant(&self, ancestor: Pid, depth: usize) -> Option<Pid> {
        let all = self.processes();
        let child = |parent| Some(all.iter().find(|process| process.parent == parent)?.id);
        (0..depth).try_fold(ancestor, |parent, _| child(parent))
    }

    /// Stops every process, and gives each before its parent. Killed in that order, none gets to
    /// clear up. In another, the kernel would resume a stopped group that has lost its parent.
    pub fn freeze(&self) -> Vec<Pid> {
        let mut all = self.processes();
        let parents: HashMap<Pid, Pid> =
            all.iter().map(|process| (process.id, process.parent)).collect();
        all.sort_by_key(|process| successors(Some(&process.id), |id| parents.get(id)).count());
        for process in &all {
            _ = kill(process.id, Signal::SIGSTOP);
        }
        all.iter().rev().map(|process| process.id).collect()
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        eventually("no process was left", || self.processes().is_empty().then_some(()));
        assert_eq!(self.ok("ls -A tmp"), "");
    }
}
