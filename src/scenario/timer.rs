//! How late does a wait return when its timeout expires?
//!
//! One op is a wait that nobody ends. Its latency is what it takes beyond the timeout.

use std::time::Duration;

use platform::{Error, Result, Slot, WaitSet};

use super::parts::alarm::Alarm;
use super::parts::breaches::Breaches;
use super::parts::wait_set::with_wait_set;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{CHANNEL, LOAD, NEAR, POLICY, SCOPE, Spec, TIMEOUT, WORKERS};
use crate::model::primitive::Primitive;
use crate::trial::{Latencies, Phase, Position, Scenario, Subject, Trial, Work};

pub const SCENARIO: Scenario = Scenario {
    name: "timer",
    op: "a wait that expires (p50 and p99 are how late it returns)",
    headline: Metric::LatencyP50Ns,
    params: &[
        WORKERS.spec,
        NEAR,
        CHANNEL.spec,
        SCOPE.spec,
        Spec {
            default: None,
            about: "microseconds after which a wait gives up",
            ..TIMEOUT.spec.preset("100us").allowing(Duration::from_micros(12))
        },
        LOAD.spec,
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: |primitive| primitive != Primitive::Read,
        usual: Primitive::COMMON,
        run: |trial| with_wait_set!(run, trial),
    },
};

/// A trial goes on for the 99th percentile if that takes no longer than this.
const PATIENCE: Duration = Duration::from_millis(20);

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let no_timeout =
        || Error::Unavailable("a timer needs a timeout; try: --set timeout=1ms".into());
    let timeout = Alarm::of(trial)?.timeout.ok_or_else(no_timeout)?;
    let least = (PATIENCE.div_duration_f64(timeout) as u64).clamp(2, 100);
    let set = W::create(1, trial.layout()?)?;
    let latencies = Latencies::new(trial, 1, &Position::alone())?;
    let breaches = Breaches::new(trial)?;
    let totals = trial.run(Position::alone(), |worker| {
        let mut waiter = set.attach(Slot(0))?;
        worker.measure(|pace| {
            let least = if pace.phase == Phase::Timed { least } else { 0 };
            let mut log = latencies.log(0, pace);
            let mut ops = 0;
            let mut began = pace.now();
            while !pace.is_past(began) || ops < least {
                let waited = set.wait_for(&mut waiter, timeout)?;
                let ended = pace.now();
                breaches.expect_expiry(waited, timeout, ended - began);
                log.record((ended - began).saturating_sub(timeout));
                ops += 1;
                began = ended;
            }
            Ok(Work { ops, waits: ops, ..Work::default() })
        })
    })?;
    let mut measured = totals.blocking(1);
    measured.set_distribution(&latencies.collect().sorted, trial.clock().resolution);
    breaches.add_to(measured)
}
