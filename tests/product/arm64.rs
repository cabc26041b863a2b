//! arm64 Linux under emulation. `tools/fetch-guests.sh` fills the directory that
//! WAITBENCH_GUESTS names, and WAITBENCH_ARM64 is a static build.

use crate::sandbox::{Json, Sandbox, assert_says};

const TWO_NODES: &str = "-smp 8,sockets=2,cores=2,threads=2 -m 1G \
    -object memory-backend-ram,id=a,size=512M -numa node,memdev=a,cpus=0-3 \
    -object memory-backend-ram,id=b,size=512M -numa node,memdev=b,cpus=4-7";

/// Runs a script as root, and gives what it printed. Its `*.jsonl` files come back.
fn in_guest(sandbox: &Sandbox, hardware: &str, script: &str) -> String {
    sandbox.write(
        "init",
        format!(
            "#!/bin/busybox sh
             /bin/busybox --install -s /bin
             mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
             cd /tmp; {script}
             for file in *.jsonl; do sed \"s/^/$file /\" $file; done
             poweroff -f"
        ),
    );
    sandbox.ok(&format!(
        "mkdir root && cd root && mkdir bin dev etc proc sys && mkdir -m 777 tmp && install ../init .
         echo user:x:1000:1000::/tmp:/bin/sh > etc/passwd
         cp ${{WAITBENCH_GUESTS:?}}/busybox-arm64 bin/busybox && cp ${{WAITBENCH_ARM64:?}} bin/waitbench
         find . | cpio --quiet -o -H newc -R 0:0 > ../initramfs && cd ..
         timeout 600 $WAITBENCH_GUESTS/qemu-arm64 -accel tcg,thread=single -nic none -M virt,gic-version=3 \
             -cpu neoverse-n1 {hardware} -nodefaults -display none -no-reboot -serial file:raw \
             -kernel $WAITBENCH_GUESTS/vmlinuz-arm64 -initrd initramfs \
             -append 'console=ttyAMA0 quiet panic=-1 kpti=0 cryptomgr.notests'
         tr -d '\\r' < raw | awk '/^[a-z]*.jsonl / {{ print substr($0, length($1) + 2) > $1; next }} 1'"
    ))
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_ARM64"]
fn eight_cpus_with_smt_and_two_nodes_get_every_placement() {
    let sandbox = Sandbox::new();
    let console = in_guest(
        &sandbox,
        TWO_NODES,
        "waitbench doctor
         waitbench run pingpong --primitive futex --set workers=processes --rounds 1 --timeout 2m -o placed.jsonl \
             --set placement=same-cpu,smt,cross-core,cross-node,spread >/dev/null
         waitbench run setup uncontended pingpong wakeup idle latch clients pipeline lock herd -c 2 --set placement=same-cpu \
             --set idle=10 --set waiters=2 --set pairs=1 --set workers=threads --rounds 1 --trial-time 5ms --timeout 2m -o all.jsonl >/dev/null",
    );
    for phrase in ["8 CPUs, 4 cores", "2 nodes", "hypervisor QEMU TCG", "Emulated CPU"] {
        assert_says(&console, phrase);
    }
    let placed = sandbox.read("placed.jsonl");
    for (placement, cpus) in [("smt", "2-3"), ("cross-core", "0,2"), ("cross-node", "2,4")] {
        let line =
            placed.lines().find(|line| line.starts_with("{\"trial") && line.contains(placement));
        assert_says(line.expect(&console), &format!("\"cpus\":\"{cpus}\""));
    }
    let all = sandbox.json("report all.jsonl");
    assert_says(&all.caveats(), "Emulated");
    // On a busy host, a trial may have room for one op only.
    let switches = all.medians("pingpong", "switches_per_op");
    let usual = switches.iter().filter(|count| (1.8..=2.6).contains(*count)).count();
    assert!(usual > switches.len() / 2, "{switches:?}");
    // Ten primitives, and EPOLLEXCLUSIVE.
    assert_eq!(all.medians("herd", "wakeups_per_op").len(), 11);
}

#[test]
#[ignore = "needs WAITBENCH_GUESTS and WAITBENCH_ARM64"]
fn root_counts_the_same_instructions_as_a_user_who_has_no_tracepoint() {
    let sandbox = Sandbox::new();
    let run = "waitbench run uncontended pingpong --primitive poll,sysv-sem --set workers=threads \
               --set placement=same-cpu --counters --rounds 1 --trial-time 20ms --timeout 2m -o";
    let console = in_guest(
        &sandbox,
        "-icount shift=0,sleep=off -m 512M",
        &format!(
            "echo 1 > /proc/sys/kernel/perf_event_paranoid; {run} root.jsonl; su user -c '{run} user.jsonl'"
        ),
    );
    let [root, user]: [Json; 2] =
        ["root", "user"].map(|name| sandbox.json(&format!("report {name}.jsonl")));
    assert!(user.rows("", "syscalls_per_op").is_empty(), "{console}");
    root.assert_within("uncontended poll", "syscalls_per_op", 2.99..=3.01);
    for metric in ["instructions_kernel_per_op", "instructions_user_per_op"] {
        let (root, user) = (root.medians("", metric), user.medians("", metric));
        println!("{metric}: {root:?} as root, and {user:?} as a user");
        assert!(
            root.len() == 4
                && root.iter().zip(&user).all(|(root, user)| (root / user - 1.0).abs() < 0.01)
        );
    }
}
