//! The whole life of a trial's process.

use nix::unistd::Pid;
use platform::counters::{self, Counters, Event, Instrument};
use platform::{Error, Result, affinity, process};
use strum::VariantArray;

use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::TrialKind;
use crate::scenario::{self, Scenario};
use crate::trial::{Orders, Trial, reply};

pub fn main(orders: &str) -> anyhow::Result<()> {
    let outcome = perform(&serde_json::from_str(orders)?);
    reply(&outcome.map_or_else(Outcome::from, |measured| Outcome::Measured(measured.into())));
    Ok(())
}

fn perform(orders: &Orders) -> Result<Measurement> {
    process::die_with_parent(Pid::from_raw(orders.parent))?;
    let allowed = affinity::allowed()?;
    if orders.cpus.iter().any(|cpu| orders.inherited.contains(cpu) && !allowed.contains(cpu)) {
        let reason = format!("the allowed CPUs shrank from {} to {allowed}", orders.inherited);
        return Err(Error::Disturbed(reason));
    }
    let (scenario, primitive) = scenario::of(&orders.request.case)?;
    let trial = Trial::new(orders, primitive);
    match orders.request.kind {
        TrialKind::Timing => (scenario.run)(&trial),
        TrialKind::Counting => count(scenario, trial),
    }
}

/// Runs the case once for each instrument. Counting slows it, so only the counts are kept.
fn count(scenario: &Scenario, mut trial: Trial<'_>) -> Result<Measurement> {
    counters::prepare();
    let mut counted = Measurement::default();
    for &instrument in Instrument::VARIANTS {
        let events =
            || Event::VARIANTS.iter().filter(move |event| event.instrument() == instrument);
        // It stays open, because the kernel is slow to let go of a tracepoint's last user.
        let mut probe = Counters::open(instrument, None);
        let refusals = probe.stop(0);
        if events().all(|&event| refusals[event as usize].is_err()) {
            for &event in events() {
                refusals[event as usize]
                    .inspect_err(|why| counted.set_absent(event.into(), why))
                    .ok();
            }
            continue;
        }
        trial.instrument = Some(instrument);
        let pass = (scenario.run)(&trial)?;
        events().for_each(|&event| counted.adopt(event.into(), &pass));
        // A model's client counts its own calls, in the timing trials.
        if scenario.needs_postgres() {
            counted.adopt(Metric::ClientSyscallsPerOp, &pass);
        }
        counted = Measurement { metrics: counted.metrics, absent: counted.absent, ..pass };
    }
    Ok(counted)
}
