//! What the user has asked of a run. The plan fills in the rest.

use std::time::Duration;

/// When a run ends.
#[derive(Clone, Copy, Debug)]
pub enum Budget {
    Rounds(u32),
    Time(Duration),
}

/// What the trials run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Environment {
    #[default]
    Machine,
    /// A machine that a command of the user's changes before each turn of a side.
    Switched,
    /// A guest on real CPUs. As every guest, it is booted anew for each round.
    Guest,
    /// A guest in which only counts mean anything.
    Emulator,
    /// A guest whose clock counts instructions.
    InstructionCounter,
}

impl Environment {
    /// Whether going from one side to the next is dear, so that each has a whole round in one piece.
    pub fn has_turns(self) -> bool {
        self != Self::Machine
    }

    pub fn is_emulated(self) -> bool {
        matches!(self, Self::Emulator | Self::InstructionCounter)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub budget: Option<Budget>,
    /// In place of the usual one, where there is no budget.
    pub time_per_case: Option<Duration>,
    pub trial_time: Option<Duration>,
    pub warm_up: Option<Duration>,
    pub timeout: Option<Duration>,
    pub until_settled: bool,
    pub gate: bool,
    pub counters: bool,
    pub profile: bool,
    pub trace: bool,
    pub explain: bool,
    /// Whether the run compares variants or commands.
    pub has_sides: bool,
    pub environment: Environment,
    /// What booting each guest, or switching to each side, once has taken.
    pub boot_time: Duration,
    pub seed: u64,
}
