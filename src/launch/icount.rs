//! Under QEMU's `-icount`, a guest's nanosecond is one instruction.

use crate::model::details::Details;
use crate::model::metric::{Kind, Metric, Unit};
use crate::model::outcome::{Measurement, Outcome};
use crate::model::request::{Request, TrialKind};
use crate::scenario;

/// The clock also runs while the CPU idles, or works for others.
const MIN_BUSY_SHARE: f64 = 0.95;

/// Leaves nothing that could be taken for a time, except how late a timeout is. An idle CPU skips
/// straight to its next timer, so that is exact.
pub fn in_instructions(mut measured: Box<Measurement>, request: &Request) -> Outcome {
    let is_about_lateness = scenario::is_about_lateness(&request.case);
    // The rate is exact where ops straddle the ends of the timed part.
    measured.exact_ops =
        measured.metrics.get(Metric::OpsPerS).map(|rate| rate * measured.elapsed_ns as f64 / 1e9);
    let per_op = measured.elapsed_ns as f64 / measured.op_count();
    let is_a_probe = request.extras.wants_machine;
    if request.kind == TrialKind::Timing && !is_about_lateness && !is_a_probe {
        let cpu = measured.metrics.get(Metric::CpuNsPerOp);
        if cpu.is_some_and(|cpu| cpu >= MIN_BUSY_SHARE * per_op) {
            measured.set(Metric::InstructionsPerOp, per_op);
        } else if measured.faults.is_empty() {
            return Outcome::Skipped(
                "instructions can be counted only if the measured workers keep the CPU busy".into(),
            );
        }
    }
    let is_timeless = |metric: Metric| {
        matches!(metric.unit(), Unit::Count | Unit::Fraction | Unit::Bytes)
            || (is_about_lateness && metric.kind() == Kind::Percentile)
    };
    measured.metrics.retain(is_timeless);
    measured.absent.retain(|name, _| Metric::built_in(name).is_some_and(is_timeless));
    measured.details = Details {
        calls: measured.details.calls,
        sleeps_per_op: measured.details.sleeps_per_op,
        ..Details::default()
    };
    Outcome::Measured(measured)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_busy_cpu_gives_instructions_and_no_time_and_an_idle_one_nothing() {
        let convert = |cpu| {
            let mut measured = Measurement { ops: 10, elapsed_ns: 1000, ..Measurement::default() };
            measured.set(Metric::CpuNsPerOp, cpu);
            in_instructions(measured.into(), &Request::probe(Duration::ZERO, Default::default()))
        };
        let Outcome::Measured(busy) = convert(99.0) else { panic!("it was skipped") };
        assert!(busy.metrics.iter().eq([(Metric::InstructionsPerOp, 100.0)]));
        assert!(matches!(convert(60.0), Outcome::Skipped(_)));
    }
}
