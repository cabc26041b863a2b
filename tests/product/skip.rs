//! A test that does not run says so, past the harness's capture of its output.

use std::io::Write;

fn announce(kind: &str, reason: &str) {
    let line = format!("{kind} {}: {reason}\n", std::thread::current().name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// For what this machine lacks, and could be given. Under `WAITBENCH_TEST_ALL` the test fails.
pub fn lacks(reason: &str) {
    assert!(std::env::var_os("WAITBENCH_TEST_ALL").is_none(), "the test could not run: {reason}");
    announce("SKIPPED", reason);
}

/// Whether the test can go on: only if the operating system is one of these.
pub fn needs_system(systems: &[&str]) -> bool {
    let is_one = systems.contains(&std::env::consts::OS);
    if !is_one {
        announce("NOT FOR THIS SYSTEM", &format!("it needs {}", systems.join(" or ")));
    }
    is_one
}

/// Whether the test can go on: under emulation, times get no verdict.
pub fn needs_real_cpu() -> bool {
    let is_emulated = waitbench::machine::Machine::this().unwrap().emulated;
    if is_emulated {
        announce("NOT FOR THIS SYSTEM", "it judges times, and the CPU is emulated");
    }
    !is_emulated
}
