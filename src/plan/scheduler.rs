//! Decides which trials come next, and when the run is over.
//!
//! Each round of the usual trials is followed by what the other streams have earned by their
//! weights. Results change only which cases a stream takes.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use itertools::Itertools;

use super::budget::PROFILED_ROUNDS;
use super::streams::{Cases, MAX_FOLLOW_UPS, Stream};
use super::{Budget, Environment, Plan, PlannedTrial};
use crate::model::case::CaseId;
use crate::model::needs::{Needs, Prospect, Together};
use crate::model::request::TrialKind;
use crate::model::{MIN_SAMPLES, group_by};
use crate::scenario;

/// Every case has this many rounds before a slow one has to sit any out.
const ROUNDS_FOR_ALL: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub trial: PlannedTrial,
    /// As the file has it. Each stream's rounds have numbers of their own.
    pub round: u32,
}

/// How far a stream has come.
#[derive(Default)]
struct Account {
    round: u32,
    /// The rest of that round. Cases that are the sides stand together.
    queue: VecDeque<Vec<usize>>,
    rounds_by_case: Vec<u32>,
    spent: Duration,
    /// What its last batch took.
    pace: Duration,
}

pub struct Scheduler<'a> {
    pub plan: &'a Plan,
    places: HashMap<&'a CaseId, usize>,
    streams: Vec<Stream>,
    accounts: Vec<Account>,
    needs: Needs,
    /// Trials that are not worth another try.
    dropped: HashSet<PlannedTrial>,
    random: fastrand::Rng,
    /// The plan's part of the run's time so far, and what the usual trials of each case took of that.
    spent: Duration,
    spent_by_case: Vec<Duration>,
    rounds: u32,
    batches: u32,
    next_look: u32,
    next_number: u32,
}

impl<'a> Scheduler<'a> {
    /// A run may go on in a file that has rounds already.
    pub fn new(plan: &'a Plan, first_round: u32, spent: Duration) -> Self {
        let streams = plan.streams();
        let account =
            |_| Account { rounds_by_case: vec![0; plan.cases.len()], ..Account::default() };
        Self {
            plan,
            places: plan.cases.iter().zip(0..).collect(),
            accounts: streams.iter().map(account).collect(),
            streams,
            needs: Needs::default(),
            dropped: HashSet::new(),
            random: fastrand::Rng::with_seed(plan.options.seed),
            spent,
            spent_by_case: vec![Duration::ZERO; plan.cases.len()],
            rounds: 0,
            batches: 0,
            next_look: MIN_SAMPLES as u32,
            next_number: first_round,
        }
    }

    /// Trials that stand or fall together: the sides of a case, or all that one turn of each side
    /// serves. There are none at the end. It fails if the first round shows the budget to be too small.
    pub fn next(&mut self, judge: impl Fn() -> Needs) -> Result<Vec<Step>, String> {
        if self.rounds == 1 && self.accounts[0].queue.is_empty() {
            self.plan.check_room(self.spent, self.accounts[0].spent, 1)?;
        }
        // The user was told how many switches there would be.
        if self.plan.options.environment == Environment::Switched
            && matches!(self.plan.budget, Budget::Rounds(rounds) if self.batches == rounds)
        {
            return Ok(Vec::new());
        }
        self.batches += 1;
        // What the other streams have earned is not worth a boot of its own.
        let mut batch = if self.has_turns() { Vec::new() } else { self.take(true) };
        if batch.is_empty() {
            if self.rounds >= self.next_look {
                self.look(&judge);
            }
            self.begin_rounds();
            batch = self.take(true);
        }
        // The usual trials are over, so no weight holds the others back.
        if batch.is_empty() {
            self.look(&judge);
            self.begin_rounds();
            batch = self.take(false);
        }
        Ok(batch)
    }

    /// A boot counts as part of the usual trials. Long ones were charged in advance.
    pub fn has_done(&mut self, batch: &[Step], taken: Duration) {
        let PlannedTrial { case, kind, .. } = batch[0].trial;
        self.spent += taken;
        let long = batch.iter().map(|step| step.trial.kind).filter(|kind| kind.is_long());
        let charged = long.map(|kind| self.plan.duration_of(kind)).sum();
        if kind == TrialKind::Timing {
            self.spent_by_case[case] += taken;
        }
        for (stream, account) in self.streams.iter().zip(&mut self.accounts) {
            if stream.kind == kind && !kind.is_long() {
                account.spent += taken.saturating_sub(charged);
                account.pace = taken;
            }
        }
    }

    pub fn give_up(&mut self, trial: PlannedTrial) {
        self.dropped.insert(trial);
    }

    /// Without its timing, a case gets no trial of any other kind either.
    pub fn is_given_up(&self, trial: PlannedTrial) -> bool {
        let timing = PlannedTrial { kind: TrialKind::Timing, ..trial };
        self.dropped.contains(&trial) || self.dropped.contains(&timing)
    }

    /// Those that there was no time for even once.
    pub fn never_tried(&self) -> Vec<PlannedTrial> {
        let mut trials = Vec::new();
        for (index, stream) in self.streams.iter().enumerate() {
            for case in self.wanted(index).concat() {
                if self.accounts[index].rounds_by_case[case] == 0 && !stream.kind.is_long() {
                    trials.extend(self.trials(case, stream.kind));
                }
            }
        }
        trials
    }

    /// The present round, and the share of the plan that is done.
    pub fn progress(&self) -> (u32, f64) {
        let left = self.accounts[0].queue.len() as f64 / self.plan.groups.len() as f64;
        let done = match self.plan.budget {
            Budget::Rounds(all) => (f64::from(self.rounds) - left) / f64::from(all),
            Budget::Time(all) => self.spent.div_duration_f64(all),
        };
        (self.rounds, done)
    }

    /// Judging takes time, so it is done ever more rarely, and after each long trial.
    fn look(&mut self, judge: impl Fn() -> Needs) {
        let options = self.plan.options;
        self.next_look = self.rounds + self.rounds.div_ceil(8);
        if options.has_sides || options.until_settled {
            self.needs = judge();
        }
        for (stream, account) in self.streams.iter().zip(&mut self.accounts) {
            if options.has_sides && stream.kind.is_long() {
                account.queue.clear();
            }
        }
    }

    /// In each stream that has finished its last.
    fn begin_rounds(&mut self) {
        for index in 0..self.streams.len() {
            if !self.accounts[index].queue.is_empty() {
                continue;
            }
            let mut cases = self.wanted(index);
            if index == 0 {
                self.ration(&mut cases);
                self.rounds += u32::from(!cases.is_empty());
            }
            match self.streams[index].cases {
                Cases::Open => self.random.shuffle(&mut cases),
                Cases::Changed if !self.has_turns() => cases.truncate(1),
                Cases::Changed | Cases::Awaited | Cases::InTurn => {}
            }
            self.accounts[index].round = self.next_number;
            self.next_number += u32::from(!cases.is_empty());
            self.accounts[index].queue = cases.into();
        }
    }

    /// The cases that a stream has yet to take.
    fn wanted(&self, index: usize) -> Vec<Vec<usize>> {
        let Stream { kind, cases, rounds: [_, max_rounds], .. } = self.streams[index];
        let had = &self.accounts[index].rounds_by_case;
        let is_open = |case: usize| {
            let is_settled = self.needs.settled.contains(&self.plan.cases[case]);
            !(self.plan.options.until_settled && is_settled)
                || (kind.has_instrument() && had[case] < PROFILED_ROUNDS)
        };
        let mut open = self.plan.groups.clone();
        open.retain(|cases| cases.iter().any(|&case| is_open(case)));
        let mut wanted = match cases {
            Cases::Open => open,
            Cases::Awaited => self.to_watch(true),
            Cases::InTurn => {
                let mut wanted = self.to_watch(false);
                wanted.retain(|cases| had[cases[0]] < MAX_FOLLOW_UPS);
                if wanted.is_empty() { self.in_turn(open.concat(), had) } else { wanted }
            }
            Cases::Changed => {
                let mut wanted = self.find(&self.needs.to_explain);
                let is_traceable =
                    |cases: &Vec<usize>| scenario::is_traceable(&self.plan.cases[cases[0]]);
                wanted.retain(|cases| kind != TrialKind::Tracing || is_traceable(cases));
                wanted
            }
        };
        wanted.retain(|cases| {
            cases
                .iter()
                .any(|&case| had[case] < max_rounds && self.trials(case, kind).next().is_some())
        });
        wanted
    }

    /// Each once, and without those of another plan.
    fn find<'n>(&self, all: impl IntoIterator<Item = &'n Together>) -> Vec<Vec<usize>> {
        let places =
            |cases: &Together| cases.iter().map(|case| self.places.get(case).copied()).collect();
        all.into_iter().unique().filter_map(places).collect()
    }

    fn to_watch(&self, is_awaited: bool) -> Vec<Vec<usize>> {
        let waits = |prospect: Prospect| prospect == Prospect::Verdict || self.plan.awaits_a_pass();
        let own = self.needs.to_watch.iter().filter(|(_, prospect)| waits(*prospect) == is_awaited);
        self.find(own.map(|(cases, _)| cases))
    }

    /// Those that have had the fewest first. Where there is no time for all, each primitive gets
    /// its turn, in an order that is the same in every run.
    fn in_turn(&self, cases: Vec<usize>, had: &[u32]) -> Vec<Vec<usize>> {
        let mut ranked = Vec::new();
        for alike in group_by(cases, |&case| self.plan.cases[case].primitive()) {
            ranked.extend(alike.into_iter().enumerate());
        }
        ranked.sort_by_key(|&(rank, _)| rank);
        if self.plan.long_weight >= 1.0 {
            self.random.clone().shuffle(&mut ranked);
        }
        ranked.sort_by_key(|&(_, case)| had[case]);
        ranked.into_iter().map(|(_, case)| vec![case]).collect()
    }

    /// Gives each case about the same time, so that a few slow ones do not starve the others of
    /// rounds. Without variants it is the cases of one round that are paired, so none may sit out.
    fn ration(&self, cases: &mut Vec<Vec<usize>>) {
        let has_time = matches!(self.plan.budget, Budget::Time(_));
        if self.plan.variants > 1 && has_time && !self.has_turns() && self.rounds >= ROUNDS_FOR_ALL
        {
            let spent =
                cases.iter().map(|cases| self.spent_by_case[cases[0]]).sorted().collect_vec();
            let fair = spent.get(spent.len() / 2).copied().unwrap_or_default().mul_f64(1.1);
            cases.retain(|cases| self.spent_by_case[cases[0]] <= fair);
        }
    }

    fn has_turns(&self) -> bool {
        self.plan.options.environment.has_turns()
    }

    fn trials(&self, case: usize, kind: TrialKind) -> impl Iterator<Item = PlannedTrial> {
        let all = (0..self.plan.variants).map(move |variant| PlannedTrial { case, variant, kind });
        let has_a_use =
            !kind.is_long() || self.plan.can_be_longer() || self.plan.turns.contains_key(&case);
        all.filter(move |&trial| has_a_use && !self.is_given_up(trial))
    }

    /// Takes the next cases of the first stream that may go on. A boot is dear, and serves all such.
    fn take(&mut self, by_weight: bool) -> Vec<Step> {
        let mut batch = Vec::new();
        for index in 0..self.streams.len() {
            while (batch.is_empty() || self.has_turns()) && self.may_go_on(index, by_weight) {
                batch.extend(self.pop(index));
            }
        }
        if self.has_turns() {
            let usual = batch.iter().filter(|step| step.trial.kind == TrialKind::Timing);
            let usual = usual.map(|step| step.trial).collect_vec();
            for _ in 1..self.plan.trials_per_turn {
                batch.extend(usual.iter().map(|&trial| Step { trial, round: self.next_number }));
                self.next_number += 1;
            }
            // Each side has its trials in one piece, in the order that the first case gave them.
            batch = group_by(batch, |step| step.trial.variant).concat();
        }
        batch
    }

    fn may_go_on(&self, index: usize, by_weight: bool) -> bool {
        let Stream { weight, rounds: [min_rounds, _], .. } = self.streams[index];
        let [usual, own] = [&self.accounts[0], &self.accounts[index]];
        let Some(cases) = own.queue.front() else { return false };
        let cost = self.forecast(index, cases).1;
        let has_earned = (own.spent + cost).as_secs_f64() / weight <= usual.spent.as_secs_f64();
        let end = self.spent + if self.has_turns() { cost.max(usual.pace) } else { cost };
        let is_late = matches!(self.plan.budget, Budget::Time(time) if end > time);
        let is_owed = usual.spent.is_zero() || own.rounds_by_case[cases[0]] < min_rounds;
        (has_earned || !by_weight) && (is_owed || !is_late)
    }

    /// The kind of trial that these cases get next in a stream, and what that should take.
    fn forecast(&self, index: usize, cases: &[usize]) -> (TrialKind, Duration) {
        let TrialKind::Long(first) = self.streams[index].kind else {
            return (self.streams[index].kind, self.accounts[index].pace);
        };
        let rung = *self.needs.rungs.get(&self.plan.cases[cases[0]]).unwrap_or(&first);
        let length = self.plan.lengths.warm_up + rung.length();
        (TrialKind::Long(rung), length * (cases.len() * self.plan.variants) as u32)
    }

    /// The sides come in random order and next to each other, so that they meet the same conditions.
    fn pop(&mut self, index: usize) -> Vec<Step> {
        let round = self.accounts[index].round;
        let cases = self.accounts[index].queue.pop_front().unwrap_or_default();
        let (kind, cost) = self.forecast(index, &cases);
        if kind.is_long() {
            self.accounts[index].spent += cost;
            self.next_look = self.rounds.max(MIN_SAMPLES as u32);
        }
        let mut steps = Vec::new();
        for case in cases {
            self.accounts[index].rounds_by_case[case] += 1;
            steps.extend(self.trials(case, kind).map(|trial| Step { trial, round }));
        }
        self.random.shuffle(&mut steps);
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::request::Rung;
    use crate::plan::Options;
    use crate::plan::budget::tests::{plans, within};

    const LONG: TrialKind = TrialKind::Long(Rung::LOWEST);

    fn plan(cases: usize, options: Options) -> Plan {
        let cases = (0..cases).map(|number| format!("pingpong/poll/pairs=1/n={number}"));
        plans(&cases.collect_vec(), options).unwrap().swap_remove(0)
    }

    /// Gives the steps, and the time that they took.
    fn rehearse_with(
        plan: &Plan,
        cost: impl Fn(PlannedTrial) -> Duration,
        judge: impl Fn(&[Step]) -> Needs,
    ) -> (Vec<Step>, Duration) {
        let mut scheduler = Scheduler::new(plan, 0, Duration::ZERO);
        let mut steps = Vec::new();
        loop {
            let batch = scheduler.next(|| judge(&steps)).unwrap();
            if batch.is_empty() {
                return (steps, scheduler.spent);
            }
            scheduler.has_done(&batch, batch.iter().map(|step| cost(step.trial)).sum());
            steps.extend(batch);
        }
    }

    /// Each trial takes 3 ms more than it measures.
    fn rehearse(plan: &Plan, judge: impl Fn(&[Step]) -> Needs) -> (Vec<Step>, Duration) {
        rehearse_with(plan, |trial| plan.duration_of(trial.kind) + Duration::from_millis(3), judge)
    }

    fn nothing(_: &[Step]) -> Needs {
        Needs::default()
    }

    /// How many trials of a kind each case has had in the first variant.
    fn counts(plan: &Plan, steps: &[Step], kind: TrialKind) -> Vec<usize> {
        let mut counts = vec![0; plan.cases.len()];
        for Step { trial, .. } in steps {
            counts[trial.case] += usize::from(trial.kind == kind && trial.variant == 0);
        }
        counts
    }

    /// Each of these cases has the prospect until it has had four long trials.
    fn watching(
        plan: &Plan,
        cases: std::ops::Range<usize>,
        prospect: Prospect,
    ) -> impl Fn(&[Step]) -> Needs {
        move |steps| {
            let had = counts(plan, steps, LONG);
            let waiting = cases.clone().filter(|&case| had[case] < 4);
            Needs {
                to_watch: waiting.map(|case| (vec![plan.cases[case].clone()], prospect)).collect(),
                ..Needs::default()
            }
        }
    }

    #[test]
    fn a_lone_case_spends_half_of_its_time_on_long_trials() {
        let plan = plan(1, within(60));
        assert!((29..=30).contains(&counts(&plan, &rehearse(&plan, nothing).0, LONG)[0]));
    }

    #[test]
    fn a_whole_suite_spends_a_ninth_and_no_case_gets_a_second_turn() {
        let plan = plan(174, within(100));
        let counts = counts(&plan, &rehearse(&plan, nothing).0, LONG);
        assert!(
            (10..=11).contains(&counts.iter().sum::<usize>()) && counts.iter().max() == Some(&1)
        );
    }

    #[test]
    fn that_ninth_goes_first_to_the_cases_that_need_it_and_to_one_after_another() {
        let plan = plan(174, within(100));
        let steps = rehearse(&plan, watching(&plan, 100..150, Prospect::NoLoss)).0;
        assert_eq!(counts(&plan, &steps, LONG)[100..102], [4, 4]);
    }

    #[test]
    fn a_budget_of_our_own_choice_lasts_until_every_gain_was_watched_and_the_users_is_kept() {
        let own = plan(174, Options::default());
        let steps = rehearse(&own, watching(&own, 0..174, Prospect::Verdict)).0;
        assert!(counts(&own, &steps, LONG).iter().all(|&count| count >= 4));
        let users = plan(174, within(100));
        assert!(
            rehearse(&users, watching(&users, 0..174, Prospect::Verdict)).1.as_secs_f64() < 100.1
        );
    }

    #[test]
    fn a_gain_that_never_gets_steady_does_not_hold_the_run_for_ever() {
        let plan = plan(1, Options::default());
        let to_watch = vec![(plan.cases.clone(), Prospect::Verdict)];
        let (_, spent) =
            rehearse(&plan, |_| Needs { to_watch: to_watch.clone(), ..Needs::default() });
        assert!((20..30).contains(&spent.as_secs()), "{spent:?}");
    }

    #[test]
    fn fixed_rounds_get_long_trials_only_for_the_gate_and_emulators_get_none() {
        let rounds = Options { budget: Some(Budget::Rounds(50)), ..Options::default() };
        let emulated = Options { environment: Environment::Emulator, ..within(60) };
        for (options, expected) in
            [(rounds, 0), (Options { gate: true, ..rounds }, 4), (emulated, 0)]
        {
            let plan = plan(2, options);
            let steps = rehearse(&plan, watching(&plan, 0..2, Prospect::Verdict)).0;
            assert_eq!(counts(&plan, &steps, LONG), [expected; 2]);
        }
        assert_eq!(rehearse(&plan(3, rounds), nothing).0.len(), 3 * 2 * 50);
    }

    #[test]
    fn neither_variant_is_favoured_nor_predictable() {
        let plan = plan(1, Options { budget: Some(Budget::Rounds(2000)), ..Options::default() });
        let steps = rehearse(&plan, nothing).0;
        let firsts = steps.chunks(2).map(|pair| pair[0].trial.variant).collect_vec();
        assert!((900..1100).contains(&firsts.iter().sum::<usize>()));
        assert!((900..1100).contains(&firsts.windows(2).filter(|two| two[0] == two[1]).count()));
    }

    #[test]
    fn a_slow_case_sits_out_rounds_once_it_has_enough_for_a_verdict() {
        let plan = plan(3, Options { trial_time: Some(Duration::from_secs(1)), ..within(6200) });
        let cost = |trial: PlannedTrial| Duration::from_secs([1, 1, 10][trial.case]);
        let steps = rehearse_with(&plan, cost, nothing).0;
        assert_eq!(counts(&plan, &steps[..400], TrialKind::Timing)[2], 16);
        assert_eq!(counts(&plan, &steps, TrialKind::Timing), [1000, 1000, 110]);
    }

    #[test]
    fn slow_trials_get_the_rounds_of_a_verdict_or_are_refused_after_the_first() {
        let slow = |_| Duration::from_secs(20);
        let own = plan(1, Options::default());
        assert_eq!(counts(&own, &rehearse_with(&own, slow, nothing).0, TrialKind::Timing), [8]);
        let users = plan(1, within(145));
        let mut scheduler = Scheduler::new(&users, 0, Duration::ZERO);
        let batch = scheduler.next(Needs::default).unwrap();
        scheduler.has_done(&batch, Duration::from_secs(40));
        assert!(scheduler.next(Needs::default).unwrap_err().contains("--time 400s"));
    }

    #[test]
    fn only_what_has_changed_is_explained_in_that_order_and_the_rest_of_the_time_is_used() {
        let plan = plan(20, Options { explain: true, ..within(60) });
        let to_explain = [3, 1].map(|case| vec![plan.cases[case].clone()]);
        let (steps, spent) =
            rehearse(&plan, |_| Needs { to_explain: to_explain.to_vec(), ..Needs::default() });
        for (kind, rounds) in
            [(TrialKind::Profiling, 4), (TrialKind::Counting, 7), (TrialKind::Tracing, 3)]
        {
            let cases =
                steps.iter().filter(|step| step.trial.kind == kind).map(|step| step.trial.case);
            assert_eq!(cases.dedup_with_count().collect_vec(), [(2 * rounds, 3), (2 * rounds, 1)]);
        }
        assert!((59.9..=60.1).contains(&spent.as_secs_f64()));
    }

    #[test]
    fn slow_instruments_leave_a_third_of_the_time_and_what_they_missed_is_named() {
        let plan = Plan { long_weight: 0.0, ..plan(100, Options { counters: true, ..within(30) }) };
        let mut scheduler = Scheduler::new(&plan, 0, Duration::ZERO);
        while let batch @ [first, ..] = &scheduler.next(Needs::default).unwrap()[..] {
            let taken = Duration::from_millis(if first.trial.kind.is_timed() { 10 } else { 1000 });
            scheduler.has_done(batch, taken);
        }
        assert_eq!(scheduler.accounts[0].spent, Duration::from_secs(10));
        assert_eq!(scheduler.never_tried().len(), 2 * 80);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 40, ..crate::seeded() })]

        #[test]
        fn every_trial_has_its_partner_in_rising_rounds_and_the_budget_holds(
            cases in 1..12_usize, seconds in 5..20_u64, is_guest: bool, counters: bool, gate: bool,
        ) {
            let environment = if is_guest { Environment::Guest } else { Environment::Machine };
            let plan = plan(cases, Options { environment, counters, gate, ..within(seconds) });
            let (steps, spent) = rehearse(&plan, watching(&plan, 0..1, Prospect::NoLoss));
            assert!(spent.as_secs_f64() <= seconds as f64 + if is_guest { 1.5 } else { 0.1 });
            let mut rounds = HashMap::<_, [Vec<u32>; 2]>::new();
            for Step { trial, round } in steps {
                rounds.entry((trial.case, trial.kind)).or_default()[trial.variant].push(round);
            }
            for [base, new] in rounds.values() {
                assert!(base == new && base.is_sorted_by(|a, b| a < b));
            }
        }
    }
}
