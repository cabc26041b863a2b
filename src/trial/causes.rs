//! The figures that may explain a time: calls by name, and what the scheduler did.

use std::collections::BTreeMap;
use std::time::Duration;

use platform::counters::call_name;
use platform::scheduling::{CpuActivity, Queueing, idle_state_name};

use super::Totals;
use crate::model::details::Amounts;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;

/// A call that is rarer than this is the rounding of a start and a dismissal.
const RAREST_CALL_PER_OP: f64 = 0.001;

const CALLS_ARE_SCALED: &str = "Calls by name are scaled up from the first 1,600 or so of each worker in a trial, \
                                so later ones of another kind are missed. Their total is exact";
/// The kernel adds a sleep to its state when the CPU wakes. So a sleep that began before the
/// trial counts in full, and one that outlasts it not at all.
const MIN_FOR_IDLE_STATES: Duration = Duration::from_millis(100);

/// Nanoseconds per op, from each state's name and its growth in nanoseconds.
fn idle_per_op(
    states: Vec<(String, u64)>,
    measured: &Measurement,
) -> Result<Amounts, &'static str> {
    if states.is_empty() {
        return Err("only a cpuidle driver of Linux tells");
    }
    if Duration::from_nanos(measured.elapsed_ns) < MIN_FOR_IDLE_STATES {
        return Err(
            "the kernel's counters are too coarse for so short a trial; try: --trial-time 100ms",
        );
    }
    Ok(states
        .into_iter()
        .map(|(name, time)| (name, (time as f64 / measured.op_count()) as f32))
        .collect())
}

impl Totals {
    pub(super) fn add_causes(&self, measured: &mut Measurement) {
        self.add_queueing(measured);
        self.add_cpu_activity(measured);
        self.add_calls(measured);
    }

    fn add_queueing(&self, measured: &mut Measurement) {
        // A steady trial has no pause after its warm-up in which these could be read.
        let is_steady = self.phases()[1].is_empty();
        let ops = measured.op_count() + if is_steady { measured.warm_up_ops as f64 } else { 0.0 };
        let mut set = |metric, of: fn(Queueing) -> Option<u64>| match self
            .net_sum(|account| of(account.queueing[1])?.checked_sub(of(account.queueing[0])?))
        {
            Some(total) => measured.set(metric, total as f64 / ops),
            None => measured.set_absent(
                metric,
                "it needs a Linux with CONFIG_SCHED_DEBUG and CONFIG_SCHED_INFO",
            ),
        };
        set(Metric::MigrationsPerOp, |queueing| queueing.migrations);
        set(Metric::RunnableNsPerOp, |queueing| queueing.runnable_ns);
    }

    pub fn add_cpu_activity(&self, measured: &mut Measurement) {
        if self.machine_growth(|machine| machine.activity.map(|_| 0)).is_none() {
            return;
        }
        let growth = |of: &dyn Fn(CpuActivity) -> Option<u64>| {
            self.machine_growth(|machine| of(machine.activity?))
        };
        let untold = "this system does not tell it in /proc/interrupts";
        measured.set_per_op_or_absent(
            Metric::ReschedulingInterruptsPerOp,
            growth(&|cpus| cpus.rescheduling_interrupts).ok_or(untold),
        );
        measured.set_per_op_or_absent(
            Metric::CallInterruptsPerOp,
            growth(&|cpus| cpus.call_interrupts).ok_or(untold),
        );
        let residency = |state: usize| {
            let name = idle_state_name(measured.cpus.first()?, state)?;
            Some((name, growth(&|cpus| *cpus.idle_ns.get(state)?)?))
        };
        match idle_per_op((0..).map_while(residency).collect(), measured) {
            Ok(idle) => measured.details.idle = idle,
            Err(reason) => _ = measured.absent.insert("idle states".into(), reason.into()),
        }
    }

    fn add_calls(&self, measured: &mut Measurement) {
        let mut net = BTreeMap::<u32, f64>::new();
        for (accounts, sign) in self.phases().into_iter().zip([1.0, -1.0]) {
            for (_, account) in accounts {
                let Some(calls) = account.calls else {
                    if measured.metrics.get(Metric::SyscallsPerOp).is_some() {
                        measured.absent.insert(
                            "calls by name".into(),
                            "their log could not be mapped; try: raising ulimit -l".into(),
                        );
                    }
                    return;
                };
                if calls.are_scaled {
                    measured.note = Some(CALLS_ARE_SCALED.into());
                }
                for (number, count) in calls.iter() {
                    *net.entry(number).or_default() += sign * count / measured.op_count();
                }
            }
        }
        net.retain(|_, per_op| *per_op >= RAREST_CALL_PER_OP);
        measured.details.calls =
            net.into_iter().map(|(number, per_op)| (call_name(number), per_op as f32)).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_states_are_given_only_for_a_trial_that_is_long_enough() {
        let idle = |elapsed_ns| {
            idle_per_op(
                vec![("C1".into(), 4_000_000)],
                &Measurement { elapsed_ns, ops: 1000, ..Measurement::default() },
            )
        };
        assert!(idle(5_000_000).unwrap_err().contains("--trial-time 100ms"));
        assert_eq!(idle(100_000_000).unwrap()["C1"], 4000.0);
    }
}
