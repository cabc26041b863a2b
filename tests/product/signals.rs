//! Whatever is done to a run, it leaves nothing behind but a file that opens.

use std::process::Child;
use std::time::Duration;

use nix::sys::signal::Signal::{self, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM};
use nix::sys::signal::kill;
use nix::unistd::Pid;

use crate::sandbox::{Ended, Sandbox, assert_says};
use crate::watch::{eventually, is_alone_in_namespace, isolated, pid, semaphore_sets};

const ENDINGS: [Signal; 4] = [SIGINT, SIGTERM, SIGHUP, SIGKILL];
const FORKED: &str =
    "pingpong --primitive sysv-sem --set workers=processes --set placement=same-cpu";
const NEXT_RUN: &str = "uncontended --primitive poll --rounds 1 --trial-time 1ms";

fn end(run: Child) -> Ended {
    run.wait_with_output().unwrap().into()
}

fn interrupt(run: Child) -> Ended {
    kill(pid(&run), SIGINT).unwrap();
    end(run)
}

/// A trial may end between being found and being hit, so this goes on until `has_worked`.
fn strike(
    sandbox: &Sandbox,
    run: &mut Child,
    depth: usize,
    act: impl Fn(Pid),
    has_worked: impl Fn(&mut Child) -> bool,
) {
    eventually("the blow took effect", || {
        sandbox.descendant(pid(run), depth).map(&act);
        has_worked(run).then_some(())
    });
}

fn has_ended(run: &mut Child) -> bool {
    run.try_wait().unwrap().is_some()
}

#[track_caller]
fn assert_file_is_whole(sandbox: &Sandbox) {
    let report = sandbox.json("report run.jsonl");
    let rounds =
        report.rows("", "ns_per_op").into_iter().map(|row| row["rounds"].as_u64().unwrap());
    assert_eq!(rounds.sum::<u64>(), sandbox.lines("trial").len() as u64);
}

#[test]
fn two_hundred_runs_killed_at_random_leave_nothing() {
    isolated(|sandbox| {
        sandbox.ok("ipcmk -S 1 && mount -t tmpfs none /dev/shm && install -m 700 /dev/null /dev/shm/sem.others");
        let (foreign, mut dice, mut files) = (semaphore_sets(), fastrand::Rng::with_seed(1), 0);
        for number in 0..200 {
            let run = sandbox.start(
                "setup pingpong --primitive sysv-sem,posix-named-sem --set workers=threads,processes --trial-time 3ms --time 1m",
            );
            if number % 4 > 0 {
                eventually("the file was made", || {
                    sandbox.path("run.jsonl").exists().then_some(())
                });
            }
            std::thread::sleep(Duration::from_micros(dice.u64(..40_000)));
            let signal = ENDINGS[dice.usize(..4)];
            kill(pid(&run), signal).unwrap();
            assert_eq!(end(run).code, None);
            sandbox.assert_nothing_is_left();
            if sandbox.path("run.jsonl").exists() {
                assert_file_is_whole(sandbox);
                files += 1;
            }
            eventually("its last thread had ended", || is_alone_in_namespace().then_some(()));
            if signal == SIGKILL {
                sandbox.measure(NEXT_RUN);
            }
            assert_eq!(semaphore_sets(), foreign, "{signal}");
            assert_eq!(
                sandbox.ok("ls -A /dev/shm; ls -A | grep -vx -e tmp -e run.jsonl || true"),
                "sem.others\n",
                "{signal}"
            );
        }
        assert!(files >= 150);
    });
}

#[test]
fn a_killed_trial_or_worker_ends_the_run_with_code_3() {
    isolated(|sandbox| {
        for (depth, signal) in
            [1, 2].into_iter().flat_map(|depth| ENDINGS.map(|signal| (depth, signal)))
        {
            let mut run = sandbox.start(&format!("{FORKED} --time 2m"));
            sandbox.await_lines("trial", 2);
            strike(sandbox, &mut run, depth, |victim| _ = kill(victim, signal), has_ended);
            end(run).exits(3).complains("finished trials are kept").complains(signal.as_str());
            sandbox.assert_nothing_is_left();
            assert_file_is_whole(sandbox);
            assert!(semaphore_sets().is_empty());
        }
    });
}

#[test]
fn cleaning_up_spares_a_run_beside_it() {
    isolated(|sandbox| {
        let (other, mut trials) = (Sandbox::new(), 0);
        let neighbour = other.start(&format!("{FORKED} --time 2m --trial-time 200ms"));
        for _ in 0..3 {
            let run = sandbox.start(&format!("{FORKED} --time 2m"));
            sandbox.await_lines("trial", 1);
            kill(pid(&run), SIGKILL).unwrap();
            end(run);
            sandbox.assert_nothing_is_left();
            sandbox.measure(NEXT_RUN);
            trials = other.lines("trial").len();
        }
        other.await_lines("trial", trials + 1);
        interrupt(neighbour);
        assert!(other.lines("spoiled").is_empty() && other.lines("failed").is_empty());
        assert!(semaphore_sets().is_empty());
    });
}

#[test]
fn a_stopped_worker_meets_the_deadline() {
    isolated(|sandbox| {
        let mut run = sandbox.start(&format!("{FORKED} --time 2m --timeout 1s"));
        strike(sandbox, &mut run, 2, |worker| _ = kill(worker, SIGSTOP), has_ended);
        end(run).exits(3).complains("stuck at its deadline");
        assert!(semaphore_sets().is_empty());
    });
}

/// Interferes until a trial is spoiled, and sees the run go on without that sample.
fn assert_spoils(reason: &str, depth: usize, act: fn(&Sandbox, Pid)) {
    isolated(|sandbox| {
        let mut run = sandbox.start(&format!("{FORKED} --time 2m --trial-time 300ms"));
        sandbox.await_lines("trial", 1);
        strike(
            sandbox,
            &mut run,
            depth,
            |victim| act(sandbox, victim),
            |_| !sandbox.lines("spoiled").is_empty(),
        );
        sandbox.await_lines("trial", sandbox.lines("trial").len() + 1);
        interrupt(run);
        let (trials, spoiled) = (sandbox.lines("trial"), sandbox.lines("spoiled"));
        assert!(
            trials.last().unwrap()["round"].as_u64().unwrap() >= trials.len() as u64,
            "{spoiled:?}"
        );
        assert_says(&sandbox.json("report run.jsonl").caveats(), reason);
        assert!(semaphore_sets().is_empty());
    });
}

fn pause(_: &Sandbox, victim: Pid) {
    let _ = kill(victim, SIGSTOP);
    std::thread::sleep(Duration::from_millis(20));
    let _ = kill(victim, SIGCONT);
}

#[test]
fn a_suspended_run_loses_only_that_trial() {
    assert_spoils("the run was suspended", 0, pause);
}

#[test]
fn a_paused_worker_spoils_its_trial() {
    assert_spoils("stopped and resumed", 2, pause);
}

#[test]
fn a_removed_semaphore_set_spoils_its_trial() {
    assert_spoils("semaphore set was removed", 2, |sandbox, _| drop(sandbox.sh("ipcrm --all=sem")));
}

#[test]
fn a_moved_worker_spoils_its_trial() {
    if waitbench::affinity::allowed().unwrap().len() < 2 {
        return crate::skip::lacks("it needs two CPUs");
    }
    assert_spoils("a worker was allowed CPUs", 2, |sandbox, worker| {
        sandbox.sh(&format!("taskset -pc {} {worker}", waitbench::affinity::allowed().unwrap()));
    });
}

#[test]
fn narrowed_cpus_end_the_run_without_a_wrong_sample() {
    let allowed = waitbench::affinity::allowed().unwrap();
    if allowed.len() < 2 {
        return crate::skip::lacks("it needs two CPUs");
    }
    isolated(|sandbox| {
        let run = sandbox.start(&format!("{FORKED} --time 2m"));
        sandbox.await_lines("trial", 1);
        sandbox.ok(&format!("taskset -pc {} {}", allowed.first().unwrap().0, pid(&run)));
        let before = sandbox.lines("trial").len();
        end(run).exits(3).complains("the allowed CPUs shrank");
        assert!(sandbox.lines("trial").len() <= before + 1);
    });
}
