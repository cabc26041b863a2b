//! Amounts by name, such as the CPU time of each function: their means over each side's trials, and
//! which of them differ by more than noise.

use indexmap::IndexMap;

use crate::model::details::{Entries, IN_KERNEL};
use crate::stats::{Mean, Sorted};

/// A smaller share of the sum is a stray sample, or a timer tick.
const MIN_SHARE: f64 = 2e-4;
/// If each side has more names than this to itself, most were only renamed or inlined.
const MAX_LONE_NAMES: usize = 4;
/// How the kernel's functions for entry and exit begin, on x86 and arm64.
const GLUE: &str = "entry_ do_syscall_ x64_sys_call syscall_ exit_to_user irqentry_ asm_ ret_from el0 do_el0 invoke_syscall srso_";

/// The ways to share out the time of stacks.
#[derive(Clone, Copy)]
pub enum Grouping {
    None,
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
            Self::None => stack,
            Self::Function => stack.rsplit(';').next().unwrap_or(stack).trim_end_matches(IN_KERNEL),
            Self::KernelEntry if kernel.peek().is_none() => "(user space)",
            Self::KernelEntry => kernel
                .find(|name| !GLUE.split(' ').any(|glue| name.starts_with(glue)))
                .unwrap_or("(entry and exit)"),
        }
    }
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub name: &'a str,
    /// One for each side.
    pub amounts: Vec<f64>,
    /// Whether two sides differ by no more than their trials scatter.
    pub is_noise: bool,
}

impl<'a> Entry<'a> {
    /// What has changed, or of a lone side how much there is.
    pub fn change(&self) -> f64 {
        self.amounts.get(1).map_or(self.amounts[0], |new| new - self.amounts[0])
    }

    pub fn sum(name: &'a str, entries: &[Self], sides: usize) -> Self {
        let of = |side: usize| entries.iter().fold(0.0, |sum, entry| sum + entry.amounts[side]);
        Self { name, amounts: (0..sides).map(of).collect(), is_noise: false }
    }

    /// It goes by logarithms, since a large amount scatters more. `error` is that of the sides' scales.
    fn of(name: &'a str, trials: &[Vec<f64>], floor: f64, error: Option<f64>) -> Self {
        let mean = |trials: &[f64], scale: &dyn Fn(f64) -> f64| {
            Mean::trimmed(
                &Sorted::new(trials.iter().map(|&one| scale(one))).expect("there is a trial"),
            )
        };
        let amounts = trials.iter().map(|side| mean(side, &|amount| amount).value).collect();
        let mut entry = Self { name, amounts, is_noise: trials.len() > 1 };
        if let ([base, new], Some(error)) = (trials, error)
            && entry.change().abs() > floor
        {
            let log = |amount: f64| (amount + 10.0 * floor).ln();
            let change = mean(new, &log).minus(mean(base, &log));
            entry.is_noise = change
                .reach(Ledger::RISK)
                .is_none_or(|reach| change.value.abs() <= reach.hypot(error));
        }
        entry
    }
}

pub struct Ledger<'a> {
    /// In the order in which the trials name them.
    pub entries: Vec<Entry<'a>>,
    pub sum: Entry<'a>,
}

impl<'a> Ledger<'a> {
    /// The chance that one entry of noise is taken for a change.
    pub const RISK: f64 = 0.01;

    /// Each side has its trials, and a factor for their amounts.
    pub(super) fn new(
        sides: &[(Vec<&'a Entries>, f64)],
        grouping: Grouping,
        error: Option<f64>,
    ) -> Option<Self> {
        let zeros = || sides.iter().map(|(trials, _)| vec![0.0; trials.len()]).collect::<Vec<_>>();
        let mut by_name = IndexMap::<&str, Vec<Vec<f64>>>::new();
        let mut sums = zeros();
        for (side, (trials, factor)) in sides.iter().enumerate() {
            trials.first()?;
            for (trial, entries) in trials.iter().enumerate() {
                for (name, amount) in *entries {
                    let amount = factor * f64::from(*amount);
                    by_name.entry(grouping.name(name)).or_insert_with(zeros)[side][trial] += amount;
                    sums[side][trial] += amount;
                }
            }
        }
        let floor = MIN_SHARE * Sorted::new(sums.concat())?.median();
        let entries = by_name.iter().map(|(name, trials)| Entry::of(name, trials, floor, error));
        Some(Self { entries: entries.collect(), sum: Entry::of("(all)", &sums, floor, error) })
    }

    pub fn amounts(&self, name: &str) -> Option<&[f64]> {
        Some(&self.entries.iter().find(|entry| entry.name == name)?.amounts)
    }

    /// The largest change first.
    pub fn ranked(mut self) -> Self {
        self.entries.sort_by(|a, b| b.change().abs().total_cmp(&a.change().abs()));
        self
    }

    /// Where both sides have many functions of their own, no single one of those says anything.
    pub fn with_renames_pooled(mut self) -> Self {
        let lacks = |entry: &Entry<'_>, side: usize| {
            entry.amounts.get(side) == Some(&0.0) && !entry.is_noise
        };
        let lone = |side| self.entries.iter().filter(|entry| lacks(entry, side)).count();
        if lone(0).min(lone(1)) > MAX_LONE_NAMES {
            let renamed: Vec<_> =
                self.entries.extract_if(.., |one| lacks(one, 0) || lacks(one, 1)).collect();
            self.entries.push(Entry::sum("(renamed or inlined)", &renamed, 2));
        }
        self.ranked()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIGNAL: &str = "kill;entry_SYSCALL_64_[k];do_syscall_64_[k];arch_do_signal_or_restart_[k];copy_fpstate_[k]";

    /// The names of what has changed, the most first.
    fn changed(sides: [Vec<Entries>; 2], factors: [f64; 2], error: f64) -> Vec<String> {
        let sides = [0, 1].map(|side| (sides[side].iter().collect(), factors[side]));
        let Ledger { entries, sum } =
            Ledger::new(&sides, Grouping::None, Some(error)).unwrap().with_renames_pooled();
        entries
            .iter()
            .chain([&sum])
            .filter(|entry| !entry.is_noise)
            .map(|entry| entry.name.into())
            .collect()
    }

    fn entries<const N: usize>(all: [(&str, f32); N]) -> Entries {
        all.map(|(name, amount)| (name.into(), amount)).into()
    }

    #[test]
    fn a_stack_is_charged_to_its_last_function_or_to_why_the_kernel_was_entered() {
        assert_eq!(Grouping::Function.name(SIGNAL), "copy_fpstate");
        let entries = [SIGNAL, "main;sem_post", "poll;do_syscall_64_[k]"]
            .map(|stack| Grouping::KernelEntry.name(stack));
        assert_eq!(entries, ["arch_do_signal_or_restart", "(user space)", "(entry and exit)"]);
    }

    #[test]
    fn a_planted_function_is_the_only_change_and_the_sum_is_one_only_if_the_scale_is_known() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut trials = |planted: f32| {
            let trial = |_| {
                let busy = 60.0 + 4.0 * (random.f32() - 0.5);
                let all = [("busy", busy), ("rest", 100.0 - busy), ("planted", planted)];
                entries(all.map(|(name, ns)| (name, ns / (100.0 + planted))))
            };
            (0..6).map(trial).collect::<Vec<_>>()
        };
        let sides = [trials(0.0), trials(5.0)];
        assert_eq!(changed(sides.clone(), [100.0, 105.0], 0.005), ["planted", "(all)"]);
        assert_eq!(changed(sides, [100.0, 105.0], 0.06), ["planted"]);
    }

    #[test]
    fn four_profiles_show_a_function_that_has_grown_however_much_it_scatters() {
        let trials = |shares: [f32; 4]| {
            shares.map(|share| entries([("grown", share), ("rest", 1.0 - share)])).into()
        };
        let sides = [trials([0.004, 0.005, 0.006, 0.005]), trials([0.26, 0.8, 0.3, 0.6])];
        assert_eq!(changed(sides, [1.0, 2.0], 0.3)[0], "grown");
    }

    #[test]
    fn names_are_pooled_only_where_both_sides_have_many_of_their_own() {
        let side = |prefix: &str, names: u8| {
            let own = (1..=names).map(|number| (format!("{prefix}{number}"), f32::from(number)));
            vec![own.chain([("shared".into(), 9.0)]).collect::<Entries>(); 3]
        };
        assert_eq!(changed([side("old", 0), side("new", 9)], [1.0; 2], 0.0)[0], "new9");
        assert_eq!(
            changed([side("old", 5), side("new", 9)], [1.0; 2], 0.0),
            ["(renamed or inlined)", "(all)"]
        );
    }
}
