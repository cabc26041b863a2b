//! CPU time per op by function, and how two sides differ in it.
//!
//! Sampling slows a trial, so a profile gives only shares. They are applied to the CPU time of
//! the timed trials.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::causes::Side;
use super::{Contrast, Figure};
use crate::model::details::{Amounts, IN_KERNEL};
use crate::model::metric::Metric;

/// The chance that one row of noise is taken for a change.
const RISK: f64 = 0.01;
const LEAST_CHANGE: f64 = 0.01;
/// How the kernel's functions for entry and exit begin, on x86 and arm64.
const GLUE: [&str; 12] = [
    "entry_",
    "do_syscall_",
    "x64_sys_call",
    "syscall_",
    "exit_to_user",
    "irqentry_",
    "asm_",
    "ret_from",
    "el0",
    "do_el0",
    "invoke_syscall",
    "srso_",
];

/// Two ways to share out the time.
#[derive(Clone, Copy)]
pub enum Grouping {
    /// By the function that was running.
    Function,
    /// By what the kernel was entered for, with all that it calls.
    KernelEntry,
}

impl Grouping {
    fn name(self, stack: &str) -> &str {
        let mut kernel =
            stack.split(';').filter_map(|frame| frame.strip_suffix(IN_KERNEL)).peekable();
        match self {
            Self::Function => stack.rsplit(';').next().unwrap_or(stack).trim_end_matches(IN_KERNEL),
            Self::KernelEntry if kernel.peek().is_none() => "(user space)",
            Self::KernelEntry => kernel
                .find(|name| !GLUE.iter().any(|glue| name.starts_with(glue)))
                .unwrap_or("(entry and exit)"),
        }
    }
}

pub struct Profile<'a> {
    trials: Vec<&'a Amounts>,
    pub cpu_ns: f64,
}

/// Nanoseconds per op, and the variance of that mean.
#[derive(Clone, Copy, Default)]
struct Cost {
    ns: f64,
    variance: f64,
}

impl<'a> Profile<'a> {
    pub fn of(side: Side<'_, 'a>) -> Option<Self> {
        let trials = side.details().flat_map(|details| &details.stacks).collect_vec();
        trials.first()?;
        Some(Self {
            trials,
            cpu_ns: Figure::of(side.group, side.case, Metric::CpuNsPerOp)?.median.value,
        })
    }

    fn costs(&self, name: impl Fn(&'a str) -> &'a str) -> BTreeMap<&'a str, Cost> {
        let count = self.trials.len() as f64;
        let mut sums = BTreeMap::<&str, (f64, f64)>::new();
        for trial in &self.trials {
            let shares = trial.iter().map(|(stack, &share)| (name(stack), f64::from(share)));
            for (name, share) in shares.into_grouping_map().sum() {
                let (sum, squares) = sums.entry(name).or_default();
                *sum += share * self.cpu_ns;
                *squares += (share * self.cpu_ns).powi(2);
            }
        }
        let cost = |(sum, squares): (f64, f64)| Cost {
            ns: sum / count,
            variance: (squares - sum * sum / count).max(0.0) / (count - 1.0) / count,
        };
        sums.into_iter().map(|(name, sums)| (name, cost(sums))).collect()
    }

    /// Nanoseconds per op.
    pub fn stacks(&self) -> BTreeMap<&'a str, f64> {
        self.costs(|stack| stack).into_iter().map(|(stack, cost)| (stack, cost.ns)).collect()
    }

    /// Nanoseconds per op, the most first.
    pub fn rows(&self, grouping: Grouping) -> Vec<(&'a str, f64)> {
        let rows = self
            .costs(|stack| grouping.name(stack))
            .into_iter()
            .map(|(name, cost)| (name, cost.ns));
        rows.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
    }
}

pub struct Difference<'a> {
    pub sides: [Profile<'a>; 2],
    /// How far the ratio of their CPU times may be off, as a share, if that is known.
    scale_error: Option<f64>,
    /// The change in the time of an op.
    pub time_ns: Option<f64>,
}

pub struct DifferenceRow<'a> {
    pub name: &'a str,
    pub base: f64,
    pub new: f64,
    pub is_noise: bool,
}

impl<'a> Difference<'a> {
    pub fn of(contrast: &Contrast<'a>, sides: [Side<'_, 'a>; 2]) -> Option<Self> {
        let base = Profile::of(sides[0])?;
        let mut new = Profile::of(sides[1])?;
        // Paired rounds give the ratio far better than two medians do.
        let change = |metric| contrast.lone_change(sides.map(|side| side.case), metric, RISK);
        let cpu = change(Metric::CpuNsPerOp)?.percent()?;
        new.cpu_ns = base.cpu_ns * (1.0 + cpu.value / 100.0);
        let scale_error =
            cpu.interval.map(|interval| (interval.high - interval.low) / 2.0 / (100.0 + cpu.value));
        let time_ns = change(Metric::NsPerOp)
            .and_then(|time| Some(time.view().base * time.percent()?.value / 100.0));
        Some(Self { sides: [base, new], scale_error, time_ns })
    }

    /// Only then does a function's share of that change mean anything.
    pub fn has_cpu_time_changed(&self) -> bool {
        let [base, new] = self.sides.each_ref().map(|side| side.cpu_ns);
        (new - base).abs() >= LEAST_CHANGE.max(self.scale_error.unwrap_or_default()) * new
    }

    /// The largest difference first.
    pub fn rows(&self, grouping: Grouping) -> Vec<DifferenceRow<'a>> {
        let costs = self.sides.each_ref().map(|side| side.costs(|stack| grouping.name(stack)));
        let freedom = self.sides[0].trials.len().min(self.sides[1].trials.len()) as f64 - 1.0;
        let deviations = StudentsT::new(0.0, 1.0, freedom)
            .ok()
            .map(|spread| spread.inverse_cdf(1.0 - RISK / 2.0));
        let row = |name: &'a str| {
            let [base, new] =
                costs.each_ref().map(|side| side.get(name).copied().unwrap_or_default());
            let errors = deviations.zip(self.scale_error);
            let noise = errors.map(|(deviations, scale)| {
                (deviations * (base.variance + new.variance).sqrt()).hypot(scale * new.ns)
            });
            DifferenceRow {
                name,
                base: base.ns,
                new: new.ns,
                is_noise: noise.is_none_or(|noise| (new.ns - base.ns).abs() <= noise),
            }
        };
        let names: BTreeSet<&str> = costs.iter().flat_map(BTreeMap::keys).copied().collect();
        names
            .into_iter()
            .map(row)
            .sorted_by(|a, b| (b.new - b.base).abs().total_cmp(&(a.new - a.base).abs()))
            .collect()
    }

    /// Each stack's nanoseconds per op on both sides.
    pub fn stacks(&self) -> BTreeMap<&'a str, [f64; 2]> {
        let mut both = BTreeMap::<_, [f64; 2]>::new();
        for (index, side) in self.sides.iter().enumerate() {
            for (stack, ns) in side.stacks() {
                both.entry(stack).or_default()[index] = ns;
            }
        }
        both
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNAL: &str = "kill;entry_SYSCALL_64_[k];do_syscall_64_[k];arch_do_signal_or_restart_[k];copy_fpstate_[k]";

    #[test]
    fn a_stack_is_charged_to_its_last_function_or_to_why_the_kernel_was_entered() {
        assert_eq!(Grouping::Function.name(SIGNAL), "copy_fpstate");
        let entries = [SIGNAL, "main;sem_post", "poll;do_syscall_64_[k]"]
            .map(|stack| Grouping::KernelEntry.name(stack));
        assert_eq!(entries, ["arch_do_signal_or_restart", "(user space)", "(entry and exit)"]);
    }

    #[test]
    fn a_planted_function_comes_first_and_the_others_are_noise() {
        let mut dice = fastrand::Rng::with_seed(3);
        let mut trials = |planted: f32| {
            let trial = |_| {
                let busy = 60.0 + 4.0 * (dice.f32() - 0.5);
                [("busy", busy), ("rest", 100.0 - busy), ("planted", planted)]
                    .map(|(name, ns)| (name.to_owned(), ns / (100.0 + planted)))
                    .into()
            };
            (0..6).map(trial).collect::<Vec<Amounts>>()
        };
        let base = trials(0.0);
        let new = trials(5.0);
        let sides = [(&base, 100.0), (&new, 105.0)]
            .map(|(trials, cpu_ns)| Profile { trials: trials.iter().collect(), cpu_ns });
        let mut difference = Difference { sides, scale_error: Some(0.005), time_ns: None };
        let rows = difference.rows(Grouping::Function);
        assert_eq!((rows[0].name, rows[0].new.round()), ("planted", 5.0));
        assert_eq!(rows.iter().map(|row| row.is_noise).collect_vec(), [false, true, true]);
        assert!(difference.has_cpu_time_changed());
        difference.scale_error = Some(0.06);
        assert!(!difference.has_cpu_time_changed());
    }
}
