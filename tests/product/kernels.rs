//! Kernel images under QEMU, and only ever under emulation. `tools/fetch-guests.sh`
//! fills the directory that WAITBENCH_GUESTS names, and `make static` builds WAITBENCH_STATIC.

use nix::sys::signal::{Signal, kill};

use crate::faults::faults;
use crate::sandbox::{Ended, Sandbox, assert_says};
use crate::watch::pid;

const REAL: &str = "export WAITBENCH_QEMU=${WAITBENCH_GUESTS:?}/qemu;";

#[test]
fn a_file_that_is_no_kernel_or_a_missing_qemu_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("image", b"\x7fELF");
    for (image, reason) in [
        ("missing", "cannot read missing"),
        ("$SOURCE/Makefile", "not an x86 Linux kernel"),
        ("image", "installing qemu-system-x86"),
    ] {
        sandbox
            .sh(&format!("WAITBENCH_QEMU=./none waitbench run --kernel a={image}"))
            .exits(2)
            .complains(reason);
    }
    let dynamic = "WAITBENCH_QEMU=true WAITBENCH_STATIC=/bin/sh waitbench run --kernel a=image";
    sandbox.sh(dynamic).exits(2).complains("make static");
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn two_kernels_are_compared_on_counts_and_not_on_time() {
    let sandbox = Sandbox::new();
    let kernels =
        "--kernel old=$WAITBENCH_GUESTS/vmlinuz-6.1 --kernel new=$WAITBENCH_GUESTS/vmlinuz-6.12";
    let report = sandbox.measure_under(
        REAL,
        &format!("uncontended --primitive poll --rounds 2 --timeout 1m {kernels}"),
    );
    assert_eq!(report.medians("", "syscalls_per_op").len(), 2);
    report.assert_within("", "syscalls_per_op", 2.9..=3.2);
    let text = sandbox.ok("waitbench compare --by variant run.jsonl");
    assert!(text.contains("\n!! Emulated"), "{text}");
    for phrase in ["Linux 6.1.", "Linux 6.12.", "--accel kvm"] {
        assert_says(&text, phrase);
    }
    assert!(sandbox.json("compare --by variant run.jsonl").rows("", "ns_per_op").is_empty());
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn the_side_that_is_typed_first_is_the_base_whatever_its_flag() {
    let sandbox = Sandbox::new();
    let sides = "--kernel old=$WAITBENCH_GUESTS/vmlinuz-6.1 --variant new=waitbench";
    let line = format!("uncontended --primitive poll --rounds 1 --counters --timeout 1m {sides}");
    sandbox.measure_under(REAL, &line);
    assert_says(&sandbox.ok("waitbench compare --by variant run.jsonl"), "new against old");
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn a_guest_that_panics_or_hangs_shows_its_console() {
    let sandbox = Sandbox::new();
    // The last -append counts. Without a timeout, a panic is a hang.
    for (options, timeout, reason) in
        [("panic=-1", "1m", "it ended"), ("panic=0", "15s", "no answer")]
    {
        sandbox.write("qemu", format!("#!/bin/sh\nexec $WAITBENCH_GUESTS/qemu \"$@\" -append 'console=ttyS0 quiet rdinit=/none {options}'\n"));
        let run = format!(
            "chmod +x qemu; WAITBENCH_QEMU=./qemu waitbench run --timeout {timeout} --kernel a=$WAITBENCH_GUESTS/vmlinuz-6.1"
        );
        sandbox.sh(&run).exits(2).complains("did not boot").complains(reason).complains("panic");
        sandbox.assert_nothing_is_left();
    }
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn a_killed_run_takes_its_qemu_along() {
    let sandbox = Sandbox::new();
    let line = format!(
        "{REAL} exec waitbench run --timeout 1m --kernel a=$WAITBENCH_GUESTS/vmlinuz-6.1 -o run.jsonl"
    );
    let run = sandbox.command(&line).spawn().unwrap();
    sandbox.await_lines("trial", 1);
    kill(pid(&run), Signal::SIGKILL).unwrap();
    assert_eq!(Ended::from(run.wait_with_output().unwrap()).code, None);
    sandbox.assert_nothing_is_left();
    assert!(!sandbox.json("report run.jsonl").rows("", "switches_per_op").is_empty());
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn no_qemu_is_left_behind_a_wrapper_that_does_not_exec() {
    for (rounds, is_killed) in [(2, false), (1000, true)] {
        let sandbox = Sandbox::new();
        sandbox.write("qemu", "#!/bin/sh\n$WAITBENCH_GUESTS/qemu \"$@\"\nexit\n");
        let line = format!(
            "chmod +x qemu; WAITBENCH_QEMU=./qemu exec waitbench run uncontended --primitive poll --accel icount \
             --rounds {rounds} --timeout 1m --kernel a=$WAITBENCH_GUESTS/vmlinuz-6.1 -o run.jsonl"
        );
        let mut run = sandbox.command(&line).spawn().unwrap();
        if is_killed {
            sandbox.await_lines("trial", 1);
            kill(pid(&run), Signal::SIGKILL).unwrap();
        }
        assert_eq!(run.wait().unwrap().success(), !is_killed);
        sandbox.assert_nothing_is_left();
    }
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn instructions_are_counted_under_boot_options_and_knobs_and_never_called_time() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure_under(
        REAL,
        "uncontended --primitive sysv-sem --rounds 1 --trial-time 100ms --timeout 2m --accel icount --profile \
         --kernel k=$WAITBENCH_GUESTS/vmlinuz-6.1 --append k=mitigations=off \
         --knob /sys/kernel/debug/sched/features=WAKEUP_PREEMPTION,NO_WAKEUP_PREEMPTION",
    );
    let counts = report.medians("", "instructions_per_op");
    assert!((counts[0] / counts[1] - 1.0).abs() < 0.02, "{counts:?}");
    assert!(report.rows("", "ns_per_op").is_empty());
    report.assert_within("", "syscalls_per_op", 1.99..=2.02);
    let functions = report.0["profile"].as_array().unwrap();
    let sum: f64 = functions.iter().map(|row| row["instructions_per_op"].as_f64().unwrap()).sum();
    assert!((sum / (counts[0] + counts[1]) - 1.0).abs() < 0.01, "{sum} {counts:?}");
    let entry = functions.iter().find(|row| row["symbol"] == "do_semtimedop").unwrap();
    assert!((entry["calls_per_op"].as_f64().unwrap() - 2.0).abs() < 0.01);
    let text = sandbox.ok("waitbench report run.jsonl");
    for phrase in ["mitigations=off", "sched/features=NO_WAKEUP_PREEMPTION"] {
        assert_says(&text.replace("/\n", "/"), phrase);
    }
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS, WAITBENCH_STATIC and PostgreSQL"]
fn a_script_with_its_files_and_a_whole_postgres_are_carried_into_a_guest() {
    let sandbox = Sandbox::new();
    sandbox.write("release", "#!/bin/sh\nread -r more < data/more; read -r release < /proc/sys/kernel/osrelease; echo \"$more ${release%.*}\"\n");
    let report = sandbox.measure_under(
        &format!("chmod +x release; mkdir data; echo 42 > data/more; {REAL}"),
        "command pgbench --command a=./release --carry data --lower 'release=^42 (\\d\\.\\d)' -c 1 --set placement=same-cpu \
         --warm-up 300ms --trial-time 300ms --rounds 1 --timeout 2m --kernel k=$WAITBENCH_GUESTS/vmlinuz-6.1",
    );
    report.assert_within("command", "release", 6.09..=6.11);
    report.assert_within("pgbench", "switches_per_op", 1.9..=4.0);
    sandbox.assert_nothing_is_left();
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn a_kernels_warning_is_a_fault_with_its_function_and_nothing_private() {
    let sandbox = Sandbox::new();
    let warning =
        "WARNING: CPU: 0 PID: 9 at /home/secret/linux/fs/eventpoll.c:12 ep_poll_callback+0x1/0x2";
    sandbox.write("warn", format!("#!/bin/sh\nread -r line < /proc/cmdline\ncase $line in *loud=1*) echo '{warning}' > /dev/kmsg; esac\n"));
    let kernels = "--kernel a=$WAITBENCH_GUESTS/vmlinuz-6.1 --kernel b=$WAITBENCH_GUESTS/vmlinuz-6.1 --append b=loud=1";
    let report = sandbox.measure_under(
        &format!("chmod +x warn; {REAL}"),
        &format!("command --command warn=./warn --rounds 1 --timeout 2m {kernels}"),
    );
    assert_eq!(faults(&report), ["b kernel-warning"]);
    let mail = sandbox.sh("waitbench compare --by variant --gate run.jsonl").exits(1).stdout;
    assert_says(&mail, "a WARN in ep_poll_callback (eventpoll.c:12)");
    assert_says(&mail, "Checked: kernel log, taint");
    assert!(!sandbox.read("run.jsonl").contains("secret"));
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn icount_counts_barriers_and_divisions_what_the_kernel_keeps_and_how_late_a_timeout_is() {
    let sandbox = Sandbox::new();
    let report = sandbox.measure_under(
        &format!("cc -O2 -static $SOURCE/tests/product/costly.c -o costly; {REAL}"),
        "command timer --primitive futex --command plain=./costly --command 'heavy=./costly more' --rounds 1 \
         --timeout 2m --accel icount --kernel k=$WAITBENCH_GUESTS/vmlinuz-6.1",
    );
    for (metric, more) in
        [("barriers_per_op", 2e6), ("divisions_per_op", 1e6), ("slab_growth_bytes_per_op", 2e6)]
    {
        report.assert_within("command=plain", metric, 0.0..=0.1 * more);
        report.assert_within("command=heavy", metric, 0.95 * more..=1.3 * more);
    }
    // The kernel's own locked instructions count, although the guest has one CPU.
    report.assert_within("timer", "barriers_per_op", 5.0..=200.0);
    report.assert_within("timer", "latency_p50_ns", 50e3..=70e3);
    assert!(faults(&report).is_empty());
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_STATIC"]
fn a_bisection_blames_a_kernel_that_panics_while_it_boots() {
    let sandbox = Sandbox::new();
    let image = "$WAITBENCH_GUESTS/vmlinuz-6.1";
    let run = format!(
        "uncontended --timeout 1m --kernel good={image} --kernel this={image} --append this=initcall_blacklist=populate_rootfs"
    );
    sandbox.sh(&format!("{REAL} $SOURCE/tools/bisect.sh true {run}")).exits(1).complains("panic");
}
