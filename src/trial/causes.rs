//! The figures that may explain a time: calls by name, and what the scheduler did.

use std::collections::BTreeMap;

use platform::counters::call_name;
use platform::scheduling::{CpuActivity, Queueing, idle_state_name};

use super::Totals;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;

/// A call that is rarer than this is the rounding of a start and a dismissal.
const RAREST_CALL_PER_OP: f64 = 0.001;

impl Totals {
    pub(super) fn add_causes(&self, measured: &mut Measurement) {
        self.add_queueing(measured);
        self.add_cpu_activity(measured);
        self.add_calls(measured);
    }

    fn add_queueing(&self, measured: &mut Measurement) {
        // A steady trial has no pause after its warm-up in which these could be read.
        let is_steady = self.phases()[1].is_empty();
        let ops = measured.ops + if is_steady { measured.warm_up_ops } else { 0 };
        let mut set = |metric, of: fn(Queueing) -> Option<u64>| match self
            .net_sum(|account| of(account.queueing[1])?.checked_sub(of(account.queueing[0])?))
        {
            Some(total) => measured.set(metric, total as f64 / ops as f64),
            None => measured.set_absent(
                metric,
                "only Linux tells, with CONFIG_SCHED_DEBUG and CONFIG_SCHED_INFO",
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
        let untold = "only Linux tells, in /proc/interrupts";
        measured.set_per_op_or_absent(
            Metric::ReschedulingInterruptsPerOp,
            growth(&|cpus| cpus.rescheduling_interrupts).ok_or(untold),
        );
        measured.set_per_op_or_absent(
            Metric::CallInterruptsPerOp,
            growth(&|cpus| cpus.call_interrupts).ok_or(untold),
        );
        let residency = |state: usize| {
            let (name, time) = (
                idle_state_name(measured.cpus.first()?, state)?,
                growth(&|cpus| *cpus.idle_ns.get(state)?)?,
            );
            Some((name, time as f32 / measured.ops as f32))
        };
        measured.details.idle = (0..).map_while(residency).collect();
        if measured.details.idle.is_empty() {
            measured
                .absent
                .insert("idle states".into(), "only a cpuidle driver of Linux tells".into());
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
                calls.iter().for_each(|(number, count)| {
                    *net.entry(number).or_default() += sign * count / measured.ops as f64
                });
            }
        }
        net.retain(|_, per_op| *per_op >= RAREST_CALL_PER_OP);
        measured.details.calls =
            net.into_iter().map(|(number, per_op)| (call_name(number), per_op as f32)).collect();
    }
}
