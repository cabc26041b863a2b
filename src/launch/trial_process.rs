//! The whole life of a trial's process.

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use platform::counters::{self, Counters, Event, Instrument};
use platform::{Error, Result, affinity, process, usage};
use strum::VariantArray;

use crate::model::details::Details;
use crate::model::metric::Metric;
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::TrialKind;
use crate::scenario;
use crate::trial::{Orders, Scenario, Trial, reply, trace};

/// `orders` are JSON, or the path of a file of that.
pub fn main(orders: &str) -> anyhow::Result<()> {
    let text =
        if orders.starts_with('{') { orders.into() } else { std::fs::read_to_string(orders)? };
    let outcome = perform(&serde_json::from_str(&text)?);
    reply(&outcome.map_or_else(Outcome::from, |measured| Outcome::Measured(measured.into())));
    Ok(())
}

fn perform(orders: &Orders) -> Result<Measurement> {
    // A workload may have processes to end first.
    let last_signal = if orders.scratch.is_some() { Signal::SIGTERM } else { Signal::SIGKILL };
    process::signal_when_orphaned(
        orders.parent.map_or_else(Pid::parent, Pid::from_raw),
        last_signal,
    )?;
    let allowed = affinity::allowed()?;
    if orders.cpus.iter().any(|cpu| orders.inherited.contains(cpu) && !allowed.contains(cpu)) {
        let reason = format!("the allowed CPUs shrank from {} to {allowed}", orders.inherited);
        return Err(Error::Disturbed(reason));
    }
    let scenario = scenario::of(&orders.request.case)?;
    let mut trial = Trial::new(orders);
    if let Some(workload) = scenario.workload()
        && orders.request.extras.prepares
    {
        return Ok(Measurement {
            preparation: Some(workload.prepare(&trial)?),
            ..Measurement::default()
        });
    }
    trial.size_the_futex_hash()?;
    match orders.request.kind {
        TrialKind::Timing if orders.request.extras.turns.is_some() => {
            let measured = scenario.run(&trial)?;
            let process_cpu_ns = usage::own_cpu_time().map(|time| time.as_nanos() as u64);
            Ok(Measurement { process_cpu_ns, ..measured })
        }
        TrialKind::Timing | TrialKind::Long(_) | TrialKind::Glimpse => scenario.run(&trial),
        TrialKind::Checking => scenario::check_contract(&trial),
        TrialKind::Counting => count(scenario, trial),
        TrialKind::Profiling => {
            trial.instrument = Some(Instrument::Profiler);
            scenario.run(&trial).map(bare)
        }
        TrialKind::Tracing if !scenario::is_traceable(&orders.request.case) => {
            Err(Error::Unavailable(format!(
                "wakeups are traced in {} alone",
                scenario::TRACEABLE.join(", ")
            )))
        }
        TrialKind::Tracing => {
            trial.instrument = Some(Instrument::Scheduler);
            trace(&orders.cpus, || scenario.run(&trial).map(bare))
        }
    }
}

/// An instrument slows the op, so nothing that was measured beside it is kept.
fn bare(pass: Measurement) -> Measurement {
    let details = Details { sleeps_per_op: sleeps(&pass), ..Details::default() };
    Measurement { metrics: Default::default(), absent: Default::default(), details, ..pass }
}

fn sleeps(pass: &Measurement) -> Option<f32> {
    pass.metrics.get(Metric::VoluntarySwitchesPerOp).map(|sleeps| sleeps as f32)
}

/// Runs the case once for each instrument.
fn count(scenario: &Scenario, mut trial: Trial<'_>) -> Result<Measurement> {
    counters::prepare();
    let mut pass = |instrument| {
        trial.instrument = Some(instrument);
        scenario.run(&trial)
    };
    let mut counted = pass(Instrument::CpuActivity)?;
    let is_activity = |metric| {
        matches!(metric, Metric::ReschedulingInterruptsPerOp | Metric::CallInterruptsPerOp)
    };
    counted.metrics.retain(is_activity);
    counted.absent.retain(|name, _| Metric::built_in(name).is_none_or(is_activity));
    counted.details.histogram = None;
    for instrument in [Instrument::Hardware, Instrument::Tracepoint] {
        let events =
            || Event::VARIANTS.iter().filter(move |event| event.instrument() == instrument);
        // It stays open, because the kernel is slow to let go of a tracepoint's last user.
        let mut probe = Counters::open(instrument, None);
        let refusals = probe.stop(0);
        if events().all(|&event| refusals[event as usize].is_err()) {
            for &event in events() {
                if let Err(why) = refusals[event as usize] {
                    counted.set_absent(event.into(), why);
                }
            }
            continue;
        }
        let mut pass = pass(instrument)?;
        counted.details.sleeps_per_op = sleeps(&pass);
        for &event in events() {
            counted.adopt(event.into(), &pass);
        }
        // A model's client counts its own calls, in the timing trials.
        if scenario.workload().is_some() {
            counted.adopt(Metric::ClientSyscallsPerOp, &pass);
        }
        counted
            .absent
            .extend(pass.absent.into_iter().filter(|(name, _)| Metric::built_in(name).is_none()));
        counted.details.calls.append(&mut pass.details.calls);
        counted.note = pass.note.or(counted.note);
    }
    Ok(counted)
}
