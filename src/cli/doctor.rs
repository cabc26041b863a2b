//! `waitbench doctor`

use std::time::Duration;

use anyhow::{Error, Result};
use itertools::Itertools;
use nix::unistd::{AccessFlags, access};
use platform::counters::Event;
use platform::usage;
use strum::VariantArray;

use super::output;
use crate::analysis::{noise, properties};
use crate::launch::{Guest, Launcher, Local, signals};
use crate::model::host::Host;
use crate::model::metric::Metric;
use crate::model::outcome::Outcome;
use crate::model::placement::Placement;
use crate::model::primitive::Primitive;
use crate::model::request::Request;
use crate::model::request::TrialKind;
use crate::plan::{Selection, UsableCpus};
use crate::report::{self, Block, Document};
use crate::scenario;

const LOAD_WATCH: Duration = Duration::from_millis(300);

pub fn main() -> Result<()> {
    signals::watch()?;
    let mut local = Local::new()?;
    let host = local.host().clone();
    let usable = UsableCpus::new(&host, None).map_err(Error::msg)?;
    let answer = |name: String, lack: Option<String>| {
        (name, lack.map_or("yes".into(), |reason| format!("no: {reason}")))
    };
    let primitives = Primitive::WAIT_SETS.iter().map(|primitive| {
        answer(primitive.to_string(), host.lacks.get(&primitive.to_string()).cloned())
    });
    let placements = Placement::VARIANTS
        .iter()
        .map(|&placement| answer(placement.to_string(), usable.pinning(placement).err()));
    let counters = counters(&mut local, &usable)?
        .into_iter()
        .map(|(metric, lack)| answer(metric.short_name().into(), lack));
    let noise = noise::findings(&host.machine, &host.build, load(&host));
    let sections = [
        ("Machine", report::properties_block(&properties::of_host(&host.machine, &host.build))),
        ("Primitives", Block::Properties(primitives.collect())),
        ("Placements", Block::Properties(placements.collect())),
        ("Counters (time and switches need no privilege)", Block::Properties(counters.collect())),
        ("Guests", Block::Properties(guests())),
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

/// What `--kernel` and the review of a kernel need.
fn guests() -> Vec<(String, String)> {
    let tools = Guest::check_tools().map_or_else(
        |error| format!("no: {error}").replace("\n ", ";"),
        |version| format!("yes, {version}"),
    );
    let kvm = match access("/dev/kvm", AccessFlags::R_OK | AccessFlags::W_OK) {
        Ok(()) => "yes".into(),
        Err(error) => format!("no: /dev/kvm: {}", error.desc()),
    };
    let files =
        std::fs::read_dir("/boot").into_iter().flatten().flatten().map(|entry| entry.path());
    let images = files
        .filter(|file| Guest::check_image(file).is_ok())
        .sorted()
        .map(|file| file.display().to_string())
        .join(", ");
    let images = if images.is_empty() { "none that can be read in /boot".into() } else { images };
    vec![("QEMU".into(), tools), ("--accel kvm".into(), kvm), ("images".into(), images)]
}

/// Finds out by a real trial, and gives the reason for each that is missing.
fn counters(local: &mut Local, usable: &UsableCpus<'_>) -> Result<Vec<(Metric, Option<String>)>> {
    let selection = Selection {
        scenarios: Vec::from_iter(scenario::named("uncontended")),
        primitives: vec![Primitive::Poll],
        ..Selection::default()
    };
    let case = selection.cases(std::slice::from_ref(usable)).map_err(Error::msg)?.swap_remove(0);
    let duration = Duration::from_millis(5);
    let timeout = Duration::from_secs(10);
    let outcome = local.launch(&Request {
        case,
        cpus: None,
        duration,
        timeout,
        kind: TrialKind::Counting,
        seed: 0,
        extras: Default::default(),
    })?;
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
