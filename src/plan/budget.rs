//! What a run will do with its time: how long it has, how long its trials are, and what each is asked.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use platform::cpu::CpuSet;

use super::length::{self, Round};
use super::selection::Aliases;
use super::{Budget, Environment, Options, UsableCpus};
use crate::model::case::CaseId;
use crate::model::request::{Extras, Meeting, Request, Rung, TrialKind};
use crate::model::{MIN_SAMPLES, MIN_WATCH, group_by};
use crate::scenario;
use crate::trial::Lengths;
use crate::workload::command::COMMAND;

/// The bounds of the usual budget of our own scenarios, for each variant.
const OWN_TIME: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(50)];
const TIME_FOR_KERNELS: Duration = Duration::from_secs(165);
const TIME_TO_COUNT_INSTRUCTIONS: Duration = Duration::from_secs(270);
const MIN_TIME_TO_EXPLAIN: Duration = Duration::from_secs(60);
/// The usual budget has room for the first number of rounds, and goes on until it has had the second.
const USUAL_ROUNDS: [u32; 2] = [12, 8];
pub(super) const PROFILED_ROUNDS: u32 = 6;

/// An instrument needs no more of a workload's window.
const MAX_WINDOW_WITH_AN_INSTRUMENT: Duration = Duration::from_millis(500);
/// Long trials grow once their share of the budget would pay for this many rounds of them.
const LONG_ROUNDS: u32 = 20;
/// That of long trials which nothing asks for, where they are dear.
const LOW_WEIGHT: f64 = 0.125;

/// One trial: positions in the plan's cases and the run's variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PlannedTrial {
    pub case: usize,
    pub variant: usize,
    pub kind: TrialKind,
}

/// The plan of one workload, or of all our own scenarios. So neither changes the other's trials.
pub struct Plan {
    pub cases: Vec<CaseId>,
    /// Their positions. Commands that are each other's sides stand together, and any other case alone.
    pub groups: Vec<Vec<usize>>,
    pub variants: usize,
    pub options: Options,
    pub budget: Budget,
    /// Its part of the whole run's time.
    pub share: f64,
    /// It makes this many, whatever the budget.
    pub min_rounds: u32,
    pub lengths: Lengths,
    /// How many usual trials each case has in a turn.
    pub trials_per_turn: u32,
    /// The time that long trials get when no result asks for them, over that of the short ones.
    pub long_weight: f64,
    pub first_rung: Rung,
    pub timeout: Duration,
    /// The cases whose usual trials take short turns, so that only their long ones are whole.
    pub turns: BTreeMap<usize, Meeting>,
    /// The contents of the files that cases name.
    pub files: BTreeMap<String, String>,
    pub aliases: Aliases,
}

fn usual_time(round: &Round<'_>) -> Duration {
    let options = round.options;
    let tempo = round.tempo();
    let mut per_variant =
        options.time_per_case.unwrap_or(tempo.time_per_case) * round.cases.len() as u32;
    let mut lengths = round.lengths(None);
    if round.workload.is_none() {
        per_variant = per_variant.clamp(OWN_TIME[0], OWN_TIME[1]);
        lengths = round.obey(tempo.shortest);
    }
    let usual = match options.environment {
        Environment::InstructionCounter => TIME_TO_COUNT_INSTRUCTIONS,
        Environment::Guest | Environment::Emulator => TIME_FOR_KERNELS,
        Environment::Machine | Environment::Switched => per_variant * round.variants,
    };
    // Looking again and again costs power.
    let rounds = USUAL_ROUNDS[0] * if options.until_settled { 2 } else { 1 };
    let mut time = usual.max(rounds * (round.time(lengths) - options.boot_time));
    if options.counters && options.environment == Environment::Machine {
        time *= 3;
    }
    time += PROFILED_ROUNDS * round.time_to_profile(lengths.warm_up);
    if options.explain { MIN_TIME_TO_EXPLAIN.max(2 * time) } else { time }
}

/// The time that long trials get over that of the short ones, and their length.
fn long_trials(round: &Round<'_>, time: Duration) -> (f64, Rung) {
    let per_case = time / round.variants / round.cases.len().max(1) as u32;
    let mut rung = Rung::LOWEST;
    // A run that stops early does not know its budget.
    let highest = if round.options.until_settled { rung.next() } else { Rung::HIGHEST };
    while rung < highest && 2 * LONG_ROUNDS * rung.next().length() <= per_case {
        rung = rung.next();
    }
    // They get half of the time if that pays for one in every case.
    (if per_case >= 2 * rung.length() { 1.0 } else { LOW_WEIGHT }, rung)
}

impl Plan {
    pub const TIMEOUT: Duration = Duration::from_secs(10);

    /// `machines` has one for each variant. It refuses a budget that is too small.
    pub fn all(
        cases: Vec<CaseId>,
        machines: &[UsableCpus<'_>],
        options: &Options,
    ) -> Result<Vec<Self>, String> {
        // Under emulation the rounds bring every count and profile that there is, and dropping a case saves no boot.
        let is_real = !options.environment.is_emulated();
        let options = &Options {
            counters: options.counters || options.environment == Environment::Emulator,
            profile: options.profile && options.environment != Environment::InstructionCounter,
            explain: options.explain && is_real,
            until_settled: options.until_settled || (options.explain && is_real),
            ..*options
        };
        let can_run = |case: &&CaseId| {
            machines.iter().any(|usable| !usable.host.lacks.contains_key(case.primitive()))
        };
        let parts = group_by(cases, |case| scenario::workload_of(case).map(|one| one.name()));
        let runnable: Vec<Vec<&CaseId>> =
            parts.iter().map(|cases| cases.iter().filter(can_run).collect()).collect();
        let mut rounds = Vec::new();
        for (all, cases) in parts.iter().zip(&runnable) {
            let workload = scenario::workload_of(&all[0]);
            let variants = machines.len() as u32;
            rounds.push(Round { workload, cases, cpus: machines[0].cpus.len(), variants, options });
        }
        let whole: Duration = rounds.iter().map(usual_time).sum();
        let mut plans = Vec::new();
        for (cases, round) in parts.iter().zip(&rounds) {
            let plan = Self::new(cases.clone(), round, usual_time(round).div_duration_f64(whole));
            let once = round.time_to_profile(plan.lengths.warm_up);
            plan.check_room(options.boot_time + once, round.time(plan.lengths), 0)?;
            plans.push(plan);
        }
        Ok(plans)
    }

    fn new(cases: Vec<CaseId>, round: &Round<'_>, share: f64) -> Self {
        let options = *round.options;
        let (budget, min_rounds) = match options.budget {
            None => (Budget::Time(usual_time(round)), USUAL_ROUNDS[1]),
            Some(Budget::Rounds(rounds)) => (Budget::Rounds(rounds), rounds),
            Some(Budget::Time(time)) => (
                Budget::Time(time.mul_f64(share)),
                if options.has_sides { MIN_SAMPLES as u32 } else { 0 },
            ),
        };
        let are_commands_sides = options.has_sides && round.variants == 1;
        let groups = group_by(0..cases.len(), |&case| {
            let differs =
                |&(key, _): &(&str, &str)| !(are_commands_sides && key == COMMAND.spec.key);
            (cases[case].scenario(), cases[case].axes().filter(differs).collect::<Vec<_>>())
        });
        let mut plan = Self {
            cases,
            groups,
            variants: round.variants as usize,
            options,
            budget,
            share,
            min_rounds,
            lengths: round.lengths(None),
            trials_per_turn: 1,
            long_weight: 0.0,
            first_rung: Rung::LOWEST,
            timeout: options.timeout.unwrap_or(round.tempo().timeout),
            turns: BTreeMap::new(),
            files: BTreeMap::new(),
            aliases: Aliases::new(),
        };
        if let Budget::Time(time) = budget {
            let for_profiles = PROFILED_ROUNDS * round.time_to_profile(plan.lengths.warm_up);
            let parts = (1 + u32::from(options.explain)) * (1 + u32::from(options.counters));
            let time = time.saturating_sub(for_profiles) / parts;
            // A workload's trials are whole as they are.
            if round.workload.is_none() && plan.can_be_longer() {
                (plan.long_weight, plan.first_rung) = long_trials(round, time);
            }
            if options.budget.is_some() || round.workload.is_none() {
                plan.lengths = round.lengths(Some(time.div_f64(1.0 + plan.long_weight)));
            }
        }
        if options.environment == Environment::Switched && round.workload.is_none() {
            plan.trials_per_turn = round.trials_per_turn(plan.lengths, budget);
            // Long trials go along from the start, since later they would need switches of their own.
            plan.long_weight = f64::from(plan.can_be_longer());
        }
        plan
    }

    pub fn take_turns(&mut self, case: usize, socket: PathBuf) {
        self.turns.insert(case, Meeting { socket, sides: self.variants as u32 });
        while self.first_rung < Rung::HIGHEST && self.first_rung.length() < self.lengths.timed {
            self.first_rung = self.first_rung.next();
        }
        if matches!(self.budget, Budget::Time(_)) {
            self.long_weight = LOW_WEIGHT;
        }
    }

    /// Whether a long trial would show more than the usual ones. An emulator's times say nothing.
    pub fn can_be_longer(&self) -> bool {
        self.lengths.timed < Rung::LOWEST.length() && !self.options.environment.is_emulated()
    }

    /// Refuses a `--time` without room for the rounds that a verdict needs, or for one where there
    /// are no sides. `rounds` of them are part of what was `spent`.
    pub fn check_room(&self, spent: Duration, round: Duration, rounds: u32) -> Result<(), String> {
        let Some(Budget::Time(time)) = self.options.budget else { return Ok(()) };
        let left = self.min_rounds.max(1).saturating_sub(rounds);
        let needed = (spent + round * left).div_f64(self.share);
        if left == 0 || needed <= time {
            return Ok(());
        }
        let what = match self.min_rounds {
            0 => "one round".into(),
            rounds => format!("a verdict needs {rounds} rounds, and that"),
        };
        Err(format!(
            "{what} does not fit in {}\n  try: --time {}s at the least, or fewer cases",
            humantime::format_duration(time),
            (2.0 * needed.as_secs_f64()).ceil(),
        ))
    }

    /// Whether it has the time to watch one case, without which only `worse` can come.
    pub fn can_watch(&self) -> bool {
        let rounds_suffice =
            |rounds: u32| !self.can_be_longer() && self.lengths.timed * rounds >= MIN_WATCH;
        match self.options.budget {
            _ if self.options.environment.is_emulated() => true,
            Some(Budget::Time(time)) => {
                time.mul_f64(self.share) > MIN_WATCH * self.variants.max(2) as u32
            }
            Some(Budget::Rounds(rounds)) => {
                self.awaits_a_pass() || self.long_weight > 0.0 || rounds_suffice(rounds)
            }
            None => true,
        }
    }

    /// Whether `same` is worth the time that watching takes, and not only `better`.
    pub fn awaits_a_pass(&self) -> bool {
        self.options.until_settled || self.options.gate || !self.turns.is_empty()
    }

    pub fn duration_of(&self, kind: TrialKind) -> Duration {
        let is_workload = scenario::workload_of(&self.cases[0]).is_some();
        let most = if is_workload { MAX_WINDOW_WITH_AN_INSTRUMENT } else { Duration::MAX };
        match kind {
            TrialKind::Timing | TrialKind::Glimpse => self.lengths.timed,
            TrialKind::Long(rung) => rung.length(),
            TrialKind::Checking => self.time_of_a_check(),
            // A turn has only one of these.
            TrialKind::Counting => (self.lengths.timed * self.trials_per_turn).min(most),
            TrialKind::Profiling | TrialKind::Tracing => {
                self.lengths.timed.clamp(length::PROFILED, most)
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
        let warm_up = scenario::workload_of(case).map(|_| self.lengths.warm_up);
        let params = case.params().map(|(key, value)| {
            (key, self.aliases.get(&[key.into(), value.into()]).map_or(value, String::as_str))
        });
        Request {
            case: CaseId::new(case.scenario(), case.primitive(), params),
            cpus,
            duration: self.duration_of(trial.kind),
            timeout: self.timeout,
            kind: trial.kind,
            extras: Extras { file, warm_up, ..extras.clone() },
            seed: self.options.seed.wrapping_add(u64::from(round) << 32),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::plan::synthetic_host;

    const SERVERS: [&str; 2] = ["pgbench/postgres/clients=1", "pgbench/postgres/clients=8"];

    /// Those of two variants.
    pub fn plans(cases: &[impl AsRef<str>], options: Options) -> Result<Vec<Plan>, String> {
        let host = synthetic_host(1, 1, 2, 1);
        let machines = [(); 2].map(|()| UsableCpus::new(&host, None).unwrap());
        let cases = cases.iter().map(|case| case.as_ref().parse().unwrap()).collect();
        Plan::all(cases, &machines, &Options { has_sides: true, ..options })
    }

    pub fn within(seconds: u64) -> Options {
        Options { budget: Some(Budget::Time(Duration::from_secs(seconds))), ..Options::default() }
    }

    /// The warm-up and the window in milliseconds, and the budget in seconds.
    fn outline(plan: &Plan) -> (u128, u128, u64) {
        let Budget::Time(time) = plan.budget else { panic!("it has no time") };
        (plan.lengths.warm_up.as_millis(), plan.lengths.timed.as_millis(), time.as_secs())
    }

    #[test]
    fn servers_run_for_seconds_unless_the_budget_has_no_room_and_the_usual_budget_follows_them() {
        let outline = |options| outline(&plans(&SERVERS, options).unwrap()[0]);
        assert_eq!(outline(Options::default()), (1500, 2000, 172));
        let warm_up = Some(Duration::from_secs(10));
        assert_eq!(outline(Options { warm_up, ..Options::default() }), (10_000, 2000, 580));
        assert_eq!(outline(within(60)), (600, 800, 60));
        assert_eq!(outline(within(6)), (40, 100, 6));
    }

    #[test]
    fn a_workload_leaves_the_trials_of_the_other_cases_alone() {
        let alone = &plans(&["other/poll"], Options::default()).unwrap()[0];
        let beside = &plans(&["other/poll", SERVERS[0]], Options::default()).unwrap()[0];
        assert_eq!((outline(beside), beside.long_weight), (outline(alone), 1.0));
    }

    #[test]
    fn a_budget_without_room_for_a_verdict_is_refused_and_the_advised_one_is_not() {
        let guests = |seconds| Options {
            environment: Environment::InstructionCounter,
            boot_time: Duration::from_secs(27),
            ..within(seconds)
        };
        let refusal = plans(&["other/poll"], guests(145)).err().unwrap();
        assert!(refusal.contains("needs 5 rounds") && refusal.contains("--time 325s"), "{refusal}");
        assert!(plans(&["other/poll"], guests(325)).is_ok());
        assert!(plans(&SERVERS, within(2)).is_err());
    }

    #[test]
    fn long_trials_grow_with_the_budget() {
        let length =
            |seconds| plans(&["other/poll"], within(seconds)).unwrap()[0].first_rung.length();
        assert_eq!(
            [10, 80, 600, 86_400].map(|seconds| length(seconds).as_millis()),
            [500, 1000, 4000, 64_000]
        );
    }
}
