//! `waitbench doctor`

use std::time::Duration;

use anyhow::{Error, Result};
use platform::counters::Event;
use platform::usage;
use strum::VariantArray;

use super::output;
use crate::analysis::{Warning, facts};
use crate::host::Host;
use crate::launch::{Launcher, Local, signals};
use crate::metric::Metric;
use crate::plan::{Placement, Selection, Site};
use crate::primitive::Primitive;
use crate::report::{self, Block, Document};
use crate::scenario::Scenario;
use crate::trial::{Outcome, Request};

const LOAD_WATCH: Duration = Duration::from_millis(300);

pub fn main() -> Result<()> {
    signals::watch()?;
    let mut local = Local::new()?;
    let host = local.host().clone();
    let site = Site::new(&host, None).map_err(Error::msg)?;
    let answer = |name: String, lack: Option<String>| {
        (name, lack.map_or("yes".into(), |reason| format!("no: {reason}")))
    };
    let primitives = Primitive::VARIANTS.iter().map(|primitive| {
        answer(primitive.to_string(), host.lacks.get(&primitive.to_string()).cloned())
    });
    let placements = Placement::VARIANTS
        .iter()
        .map(|&placement| answer(placement.to_string(), site.lanes(placement).err()));
    let counters = counters(&mut local, &site)?
        .into_iter()
        .map(|(metric, lack)| answer(metric.short_name().into(), lack));
    let noise = noise(&host);
    let sections = [
        ("Machine", report::machine_block(&facts::of_host(&host.machine, &host.build))),
        ("Primitives", Block::Facts(primitives.collect())),
        ("Placements", Block::Facts(placements.collect())),
        ("Counters (time and switches need no privilege)", Block::Facts(counters.collect())),
        (
            "Noise",
            Block::List(if noise.is_empty() { vec!["Nothing found.".into()] } else { noise }),
        ),
    ];
    let blocks = sections
        .into_iter()
        .flat_map(|(heading, block)| [Block::Heading(heading.into()), block])
        .collect();
    output::print(report::text::render(&Document { title: "waitbench doctor".into(), blocks }))
}

/// Finds out by a real trial, and gives the reason for each that is missing.
fn counters(local: &mut Local, site: &Site<'_>) -> Result<Vec<(Metric, Option<String>)>> {
    let selection = Selection {
        scenarios: Vec::from_iter(Scenario::named("uncontended")),
        primitives: vec![Primitive::Poll],
        settings: Vec::new(),
    };
    let case = selection.cases(std::slice::from_ref(site)).map_err(Error::msg)?.swap_remove(0);
    let (duration, timeout) = (Duration::from_millis(5), Duration::from_secs(10));
    let outcome =
        local.launch(&Request { case, cpus: None, duration, timeout, counting: true, seed: 0 })?;
    let lack = |metric: Metric| match &outcome {
        Outcome::Measured(measured) => measured.absent.get(&metric.to_string()).cloned(),
        Outcome::Skipped(reason) | Outcome::Spoiled(reason) | Outcome::Failed { reason, .. } => {
            Some(reason.clone())
        }
    };
    Ok(Event::VARIANTS.iter().map(|&event| (event.into(), lack(event.into()))).collect())
}

/// How many CPUs other programs keep busy.
fn load(host: &Host) -> Option<f64> {
    let before = usage::cpu_times(&host.machine.allowed_cpus)?;
    std::thread::sleep(LOAD_WATCH);
    Some(
        usage::cpu_times(&host.machine.allowed_cpus)?
            .busy
            .saturating_sub(before.busy)
            .div_duration_f64(LOAD_WATCH),
    )
}

fn noise(host: &Host) -> Vec<String> {
    let (machine, cpus) = (&host.machine, &host.machine.topology.cpus);
    let has_siblings = cpus.iter().any(|cpu| cpu.core.is_some_and(|core| core.0 != cpu.id));
    let is_slow_clock = |source: &&String| {
        ["hpet", "acpi_pm", "jiffies", "acpi-", "i8254"]
            .iter()
            .any(|slow| source.to_lowercase().contains(slow))
    };
    let findings = [
        host.build.debug.then(|| Warning::DebugBuild.text(false)),
        machine.emulated.then(|| Warning::Emulated.text(false)),
        machine.cpu_quota.map(|_| Warning::Quota.text(false)),
        load(host).filter(|&load| load > 0.15).map(|load| format!("Other programs keep {load:.1} CPUs busy. Stop them, or choose quiet CPUs with --cpus.")),
        machine.hypervisor.as_ref().filter(|&name| name != "none").map(|_| "This is a guest. Waking another CPU goes through the hypervisor, which hides the differences between primitives. Compare with placement=same-cpu, or on bare metal.".into()),
        machine.governor.as_ref().filter(|&governor| governor != "performance").map(|governor| format!("The {governor} governor changes the frequency with the load. Try: cpupower frequency-set -g performance")),
        machine.idle_driver.as_ref().filter(|&driver| driver != "none" && driver != "haltpoll").map(|driver| format!("Leaving a deep idle state of {driver} is part of a wakeup across CPUs. To leave that out, try: cpupower idle-set -D 2")),
        machine.clock_source.as_ref().filter(is_slow_clock).map(|source| format!("The {source} clock is slow to read, which adds to every latency. Try booting with clocksource=tsc.")),
        has_siblings.then(|| "Threads of one core slow each other. Keep the siblings of the CPUs in use idle.".into()),
        cpus.iter().any(|cpu| cpu.capacity != cpus[0].capacity).then(|| "The cores are of several types, and unpinned workers may move between them. Choose one type with --cpus.".into()),
    ];
    findings.into_iter().flatten().collect()
}
