//! What the workers of a trial are doing when its deadline has passed.

use std::thread::sleep;
use std::time::Duration;

use itertools::Itertools;
use nix::unistd::Pid;
use platform::counters::call_name;
use platform::process::{self, Activity, ThreadState};

use crate::model::fault::{Fault, FaultKind};
use crate::model::group_by;

/// In a trial that is only slow, some worker wakes up or falls asleep within this time.
const STILLNESS: Duration = Duration::from_millis(500);
const MAX_PLACES: usize = 6;

/// A workload's processes may wait for anything, so only our own workers can be said to have lost a wake.
pub fn diagnose(trial: Pid, is_workload: bool, patience: Duration) -> Fault {
    let before = workers(trial);
    sleep(STILLNESS);
    describe(&before, &workers(trial), is_workload, patience)
}

/// The threads of the trial and of its descendants, without the first, which waits for the others.
fn workers(trial: Pid) -> Vec<ThreadState> {
    let mut threads = Vec::new();
    let mut processes = vec![trial];
    while let Some(process) = processes.pop() {
        threads.extend(process::thread_states(process));
        processes.extend(process::children_of(process));
    }
    threads.into_iter().skip(1).collect()
}

fn describe(
    before: &[ThreadState],
    now: &[ThreadState],
    is_workload: bool,
    patience: Duration,
) -> Fault {
    let places = group_by(now.iter().map(place), String::clone);
    let mut each =
        places.iter().take(MAX_PLACES).map(|alike| format!("{} {}", alike.len(), alike[0]));
    let mut workers = format!("Of its workers, {}", each.join(", "));
    if places.is_empty() {
        workers = "No worker could be seen".into();
    }
    let sleeps = |threads: &[ThreadState]| threads.iter().map(|thread| thread.sleeps).collect_vec();
    let any_is = |activity| now.iter().any(|thread| thread.activity == activity);
    let is_still = sleeps(before) == sleeps(now) && any_is(Activity::Asleep);
    if is_still && !any_is(Activity::Napping) && !any_is(Activity::Stopped) && !is_workload {
        let reason = format!("the trial hung, as after a lost wake. {workers}");
        return Fault::new(FaultKind::LostWake, reason);
    }
    let reason = format!(
        "the trial was stuck at its deadline of {patience:.1?}. {workers}; if it is only slow, try: --timeout"
    );
    Fault::new(FaultKind::Crash, reason)
}

fn place(thread: &ThreadState) -> String {
    let mut text = match thread.activity {
        Activity::Awake => return "awake".into(),
        Activity::Stopped => return "stopped by a signal".into(),
        Activity::Asleep | Activity::Napping => String::from("asleep"),
    };
    if let Some(number) = thread.call {
        text += &format!(" in {}()", call_name(number));
    }
    if let Some(function) = &thread.wait_channel {
        text += &format!(" at {function}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asleep(sleeps: u64) -> ThreadState {
        let wait_channel = Some("futex_wait".into());
        ThreadState { activity: Activity::Asleep, call: None, wait_channel, sleeps }
    }

    #[test]
    fn only_workers_that_stay_asleep_have_lost_a_wake_and_get_no_advice_to_wait_longer() {
        let awake = || ThreadState { activity: Activity::Awake, ..asleep(7) };
        let napping = || ThreadState { activity: Activity::Napping, ..asleep(7) };
        let stopped = || ThreadState { activity: Activity::Stopped, ..asleep(7) };
        for (before, now, is_workload, kind) in [
            ([asleep(7), asleep(7)], [asleep(7), asleep(7)], false, FaultKind::LostWake),
            ([asleep(7), awake()], [asleep(7), awake()], false, FaultKind::LostWake),
            ([asleep(7), asleep(7)], [asleep(7), asleep(8)], false, FaultKind::Crash),
            ([asleep(7), stopped()], [asleep(7), stopped()], false, FaultKind::Crash),
            ([asleep(7), napping()], [asleep(7), napping()], false, FaultKind::Crash),
            ([asleep(7), asleep(7)], [asleep(7), asleep(7)], true, FaultKind::Crash),
        ] {
            let hang = describe(&before, &now, is_workload, Duration::from_secs(1));
            assert_eq!(hang.kind, kind, "{}", hang.reason);
            assert_eq!(hang.reason.contains("--timeout"), kind == FaultKind::Crash);
            assert!(hang.reason.contains("asleep at futex_wait"), "{}", hang.reason);
        }
    }
}
