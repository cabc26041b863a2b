//! What a run will do with its time: how long it has, how long its trials are, and what each is asked.

use std::collections::BTreeMap;
use std::time::Duration;

use platform::cpu::CpuSet;

use super::length::{self, Round};
use super::{PlannedTrial, Schedule, UsableCpus};
use crate::model::case::CaseId;
use crate::model::request::{Extras, Request, TrialKind};
use crate::scenario;
use crate::trial::Lengths;

const TIME_PER_CASE: Duration = Duration::from_millis(400);
const TIME_PER_VARIANT: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(50)];

const LEAST_TIME_TO_EXPLAIN: Duration = Duration::from_secs(60);
/// Of a budget that the user has chosen.
const SHARE_OF_INSTRUMENTS: f64 = 2.0 / 3.0;
const TIME_FOR_KERNELS: Duration = Duration::from_secs(165);
const TIME_TO_COUNT_INSTRUCTIONS: Duration = Duration::from_secs(270);
/// A run that stops early says `same` only once each side has had this much.
pub const LEAST_WATCH: Duration = Duration::from_secs(2);
const LEAST_LONG_TRIALS: usize = 2;

/// When a run ends at the latest.
#[derive(Clone, Copy, Debug)]
pub enum Budget {
    Rounds(u32),
    Time(Duration),
}

impl Budget {
    /// The part within which the rounds must end.
    pub fn for_rounds(self, explains_afterwards: bool) -> Self {
        match self {
            Self::Time(time) if explains_afterwards => Self::Time(time / 2),
            whole => whole,
        }
    }
}

/// What the trials run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Venue {
    #[default]
    Machine,
    /// A guest on real CPUs. As every guest, it is booted anew for each round.
    Guest,
    /// A guest in which only counts mean anything.
    Emulator,
    /// A guest whose clock counts instructions.
    InstructionCounter,
}

impl Venue {
    pub fn is_emulated(self) -> bool {
        matches!(self, Self::Emulator | Self::InstructionCounter)
    }
}

/// What the user has asked for. The plan fills in the rest.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub budget: Option<Budget>,
    pub trial_time: Option<Duration>,
    pub warm_up: Option<Duration>,
    pub timeout: Option<Duration>,
    pub until_settled: bool,
    pub counters: bool,
    pub profile: bool,
    pub trace: bool,
    pub explain: bool,
    pub venue: Venue,
    pub seed: u64,
}

pub struct Plan {
    pub cases: Vec<CaseId>,
    pub schedule: Schedule,
    pub budget: Budget,
    /// It makes this many, whatever the budget.
    pub least_rounds: u32,
    pub until_settled: bool,
    /// Whether the cases that have changed get every instrument.
    pub explains: bool,
    /// Whether that needs trials after the rounds.
    pub explains_afterwards: bool,
    /// The most that instruments may take in the rounds, so that enough is left for timing.
    pub for_instruments: Duration,
    pub trial_time: Duration,
    /// If the run has workloads.
    pub warm_up: Option<Duration>,
    /// If the run makes long trials too.
    pub long_trial_time: Option<Duration>,
    /// If it has short windows of its workloads too.
    pub glimpse: Option<Lengths>,
    pub timeout: Duration,
    /// The contents of the files that cases name.
    pub files: BTreeMap<String, String>,
}

impl Wishes {
    fn counts(&self) -> bool {
        self.counters || self.venue == Venue::Emulator
    }

    /// Where instructions are counted, the timed trials bring their own profile.
    fn samples(&self) -> bool {
        self.profile && self.venue != Venue::InstructionCounter
    }

    /// With the traces.
    fn time_to_profile(&self, round: &Round<'_>) -> Duration {
        round.time_to_profile() * self.samples().into() + round.time_to_trace() * self.trace.into()
    }

    /// Under emulation, the rounds bring all that there is.
    fn explains_afterwards(&self) -> bool {
        self.explain && !self.venue.is_emulated()
    }

    fn for_rounds(&self, budget: Budget) -> Budget {
        budget.for_rounds(self.explains_afterwards())
    }

    fn usual_time(&self, round: &Round<'_>) -> Duration {
        let [least, most] = TIME_PER_VARIANT;
        let per_variant = (TIME_PER_CASE * round.cases.len() as u32).clamp(least, most);
        let per_variant = per_variant.max(round.tempos().map(|tempo| tempo.time_per_case).sum());
        let usual = match self.venue {
            Venue::InstructionCounter => TIME_TO_COUNT_INSTRUCTIONS,
            Venue::Guest | Venue::Emulator => TIME_FOR_KERNELS,
            Venue::Machine if self.counters => 3 * per_variant * round.variants,
            Venue::Machine => per_variant * round.variants,
        };
        let mut rounds = if self.trial_time.is_some() { length::ROUNDS_TO_DESCRIBE } else { 2 };
        let mut trial_time = self.trial_time.unwrap_or(length::LONGEST);
        if let Some(lengths) =
            self.lengths_of_workloads(round, None).filter(|_| self.venue == Venue::Machine)
        {
            // Looking again and again costs power, and glimpses cost time.
            rounds = length::ROUNDS_OF_A_WORKLOAD * if self.until_settled { 2 } else { 1 };
            trial_time = lengths.timed;
        }
        let time = usual.max(rounds * round.time(trial_time)) + self.time_to_profile(round);
        if self.explains_afterwards() { LEAST_TIME_TO_EXPLAIN.max(2 * time) } else { time }
    }

    fn lengths_of_workloads(&self, round: &Round<'_>, budget: Option<Budget>) -> Option<Lengths> {
        let obey = |own: Lengths| Lengths {
            warm_up: self.warm_up.unwrap_or(own.warm_up),
            timed: self.trial_time.unwrap_or(own.timed),
        };
        match (self.venue, budget) {
            (Venue::InstructionCounter, _) => round.lengths(|tempo| tempo.shortest).map(obey),
            (_, Some(Budget::Time(time))) => {
                round.lengths_within(time.saturating_sub(self.time_to_profile(round)), obey)
            }
            _ => round.lengths(|tempo| tempo.usual).map(obey),
        }
    }

    fn trial_time(&self, round: &Round<'_>, budget: Budget) -> Duration {
        if let Some(chosen) = self.trial_time {
            return chosen;
        }
        match (self.venue, budget) {
            (Venue::InstructionCounter, _) => length::USUAL,
            (Venue::Machine, Budget::Time(time)) => {
                round.trial_time(time.saturating_sub(self.time_to_profile(round)))
            }
            // In a guest the boot is the sample, and takes far longer than its trials.
            _ => length::LONGEST,
        }
    }

    /// There are none where times get no verdict, where the user has fixed the trials, or with a
    /// workload, whose trials are whole anyway. A run
    /// that stops early needs them all the same, before it may say `same`.
    fn long_trial_time(&self, round: &Round<'_>, budget: Budget) -> Option<Duration> {
        let is_fixed =
            self.trial_time.is_some_and(|time| !self.until_settled || time >= length::LEAST_LONG);
        if round.variants < 2
            || is_fixed
            || round.tempos().next().is_some()
            || self.venue.is_emulated()
        {
            return None;
        }
        match budget {
            Budget::Time(time) => round.long_trial_time(time, self.until_settled),
            Budget::Rounds(_) => self.until_settled.then_some(length::LEAST_LONG),
        }
    }

    /// They are worth it only if they save a warm-up, and several fit in the time of one trial.
    fn glimpse(&self, round: &Round<'_>, usual: Lengths) -> Option<Lengths> {
        let shortest = round.lengths(|tempo| tempo.shortest)?;
        let is_wanted = self.until_settled && round.variants > 1 && self.venue == Venue::Machine;
        let is_cheap = shortest.warm_up < usual.warm_up
            && 4 * (shortest.warm_up + shortest.timed) <= usual.warm_up + usual.timed;
        (is_wanted && is_cheap).then_some(shortest)
    }

    fn refuse_too_little(
        &self,
        round: &Round<'_>,
        time: Duration,
        trial_time: Duration,
    ) -> Result<(), String> {
        let least = round.time(trial_time) + self.time_to_profile(round) / length::PROFILED_ROUNDS;
        if least <= time {
            return Ok(());
        }
        Err(format!(
            "one round of these {} cases does not fit in {}\n  try: --time {}s at the least, or fewer cases",
            round.cases.len(),
            humantime::format_duration(time),
            (2.0 * least.as_secs_f64()).ceil(),
        ))
    }
}

impl Plan {
    pub const TIMEOUT: Duration = Duration::from_secs(10);

    /// `machines` has one for each variant. It refuses a budget that has no room for one round.
    pub fn new(
        cases: Vec<CaseId>,
        machines: &[UsableCpus<'_>],
        wishes: &Wishes,
    ) -> Result<Self, String> {
        let can_run = |case: &&CaseId| {
            machines.iter().any(|usable| !usable.host.lacks.contains_key(case.primitive()))
        };
        let runnable: Vec<&CaseId> = cases.iter().filter(can_run).collect();
        let mut round = Round {
            warm_up: Duration::ZERO,
            cases: &runnable,
            cpus: machines[0].cpus.len(),
            variants: machines.len() as u32,
            counts: wishes.counts(),
            is_judged: machines.len() > 1 || wishes.until_settled,
        };
        let lengths = wishes
            .lengths_of_workloads(&round, wishes.budget.map(|budget| wishes.for_rounds(budget)));
        round.warm_up = lengths.unwrap_or_default().warm_up;
        let budget = wishes.budget.unwrap_or_else(|| Budget::Time(wishes.usual_time(&round)));
        let for_rounds = wishes.for_rounds(budget);
        let for_instruments = match (wishes.budget, for_rounds) {
            (Some(_), Budget::Time(time)) => time.mul_f64(SHARE_OF_INSTRUMENTS),
            _ => Duration::MAX,
        };
        let trial_time =
            lengths.map_or_else(|| wishes.trial_time(&round, for_rounds), |lengths| lengths.timed);
        let is_open_ended =
            lengths.is_some() && wishes.budget.is_none() && wishes.venue == Venue::Machine;
        let usual_timeout =
            round.tempos().map(|tempo| tempo.timeout).max().unwrap_or(Self::TIMEOUT);
        if let Budget::Time(time) = budget {
            wishes.refuse_too_little(&round, time, trial_time)?;
        }
        Ok(Self {
            schedule: Schedule {
                cases: cases.len(),
                variants: machines.len(),
                counters: wishes.counts(),
                profile: wishes.samples(),
                trace: wishes.trace,
                variants_take_turns: wishes.venue != Venue::Machine,
                seed: wishes.seed,
            },
            budget,
            explains: wishes.explain,
            explains_afterwards: wishes.explains_afterwards(),
            for_instruments,
            least_rounds: if is_open_ended { length::LEAST_ROUNDS_OF_A_WORKLOAD } else { 0 },
            until_settled: wishes.until_settled,
            trial_time,
            warm_up: lengths.map(|lengths| lengths.warm_up),
            long_trial_time: wishes.long_trial_time(&round, for_rounds),
            glimpse: lengths.and_then(|usual| wishes.glimpse(&round, usual)),
            timeout: wishes.timeout.unwrap_or(usual_timeout),
            files: BTreeMap::new(),
            cases,
        })
    }

    /// How many long trials each side needs before a run that stops early may say `same`.
    pub fn least_long_trials(&self) -> usize {
        if self.long_trial_time.is_some() { LEAST_LONG_TRIALS } else { 0 }
    }

    /// Whether a run that took this long has broken its word.
    pub fn is_overrun_by(&self, taken: Duration) -> bool {
        self.least_rounds == 0
            && matches!(self.budget, Budget::Time(time) if taken > time.mul_f64(1.2))
    }

    pub fn duration_of(&self, kind: TrialKind) -> Duration {
        let most =
            if self.warm_up.is_some() { length::LONGEST_WITH_AN_INSTRUMENT } else { Duration::MAX };
        match kind {
            TrialKind::Timing => self.trial_time,
            TrialKind::Counting => self.trial_time.min(most),
            TrialKind::Long => self.long_trial_time.unwrap_or(self.trial_time),
            TrialKind::Glimpse => self.glimpse.map_or(self.trial_time, |lengths| lengths.timed),
            TrialKind::Profiling | TrialKind::Tracing => {
                self.trial_time.clamp(length::PROFILED_TRIAL, most)
            }
        }
    }

    pub fn request(
        &self,
        trial: PlannedTrial,
        round: u32,
        cpus: Option<CpuSet>,
        extras: &Extras,
    ) -> Request {
        let case = &self.cases[trial.case];
        let file = case.params().find_map(|(_, value)| self.files.get(value)).cloned();
        let mut warm_up = self.warm_up;
        if trial.kind == TrialKind::Glimpse {
            warm_up = self.glimpse.map(|lengths| lengths.warm_up);
        }
        Request {
            case: case.clone(),
            cpus,
            duration: self.duration_of(trial.kind),
            timeout: self.timeout,
            kind: trial.kind,
            extras: Extras {
                file,
                warm_up: scenario::workload_of(case).and(warm_up),
                ..extras.clone()
            },
            seed: self.schedule.seed.wrapping_add(u64::from(round) << 32),
        }
    }
}
