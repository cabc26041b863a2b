//! What in a machine's record adds noise, each with that system's remedy.

use platform::machine::{Machine, System};

use super::{Warning, conditions};
use crate::model::host::Build;

/// `load` is how many CPUs other programs keep busy.
pub fn findings(machine: &Machine, build: &Build, load: Option<f64>) -> Vec<String> {
    let remedy = |linux: &'static str, freebsd: &'static str| match machine.system() {
        Some(System::Linux) => linux,
        Some(System::FreeBsd) => freebsd,
        Some(System::MacOs) | None => "",
    };
    let has_siblings =
        machine.topology.cpus.iter().any(|cpu| cpu.core.is_some_and(|core| core.0 != cpu.id));
    let is_slow_clock = |source: &&String| {
        ["hpet", "acpi_pm", "jiffies", "acpi-", "i8254"]
            .iter()
            .any(|slow| source.to_lowercase().contains(slow))
    };
    let is_steady =
        |governor: &str| matches!(governor, "performance" | "none" | "hwpstate_intel, epp 0");
    let is_shallow =
        |driver: &str| matches!(driver, "none" | "haltpoll" | "spin") || driver.ends_with(" C1");
    let findings = [
        load.is_none().then(|| conditions::LOAD_IS_UNKNOWN.into()),
        load.filter(|&load| load > conditions::HEAVY_FOREIGN_LOAD).map(|load| {
            format!("Other programs keep {load:.1} CPUs busy. Stop them, or choose quiet CPUs with --cpus.")
        }),
        machine.hypervisor.as_ref().filter(|&name| name != "none").map(|_| {
            "This is a guest. Waking another CPU goes through the hypervisor, which hides the differences \
             between primitives. Compare with placement=same-cpu, or on bare metal."
                .into()
        }),
        machine.governor.as_ref().filter(|governor| !is_steady(governor)).map(|governor| {
            let remedy = remedy(
                " Try: cpupower frequency-set -g performance",
                " Try: service powerd stop, or sysctl dev.hwpstate_intel.N.epp=0 for each CPU",
            );
            format!("The governor ({governor}) changes the frequency with the load.{remedy}")
        }),
        machine.idle_driver.as_ref().filter(|driver| !is_shallow(driver)).map(|driver| {
            let remedy = remedy(
                " To leave that out, try: cpupower idle-set -D 2",
                " To leave that out, try: sysctl hw.acpi.cpu.cx_lowest=C1",
            );
            format!("Leaving a deep idle state ({driver}) is part of a wakeup across CPUs.{remedy}")
        }),
        machine.clock_source.as_ref().filter(is_slow_clock).map(|source| {
            let remedy = remedy(
                " Try booting with clocksource=tsc.",
                " Try: sysctl kern.timecounter.hardware with the best of kern.timecounter.choice",
            );
            format!("The {source} clock is slow to read, which adds to every latency.{remedy}")
        }),
        has_siblings.then(|| "Threads of one core slow each other. Keep the siblings of the CPUs in use idle.".into()),
        (machine.topology.core_types().len() > 1).then(|| {
            "The cores are of several types, and unpinned workers may move between them. Choose one type \
             with --cpus."
                .into()
        }),
    ];
    let warnings = conditions::of_host(machine, build);
    warnings.iter().map(Warning::text).chain(findings.into_iter().flatten()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_gets_its_own_remedies() {
        let advice = |os: &str| {
            let [governor, idle_driver, clock_source] =
                ["busy", "acpi", "HPET"].map(|name| Some(name.into()));
            let machine = Machine {
                os: os.into(),
                governor,
                idle_driver,
                clock_source,
                ..Machine::default()
            };
            let text = findings(&machine, &Build::default(), Some(0.0)).concat();
            ["cpupower", "clocksource=", "powerd", "cx_lowest", "kern.timecounter"]
                .map(|word| text.contains(word))
        };
        assert_eq!(advice("Linux"), [true, true, false, false, false]);
        assert_eq!(advice("FreeBSD"), [false, false, true, true, true]);
        assert_eq!(advice("Darwin"), [false; 5]);
    }
}
