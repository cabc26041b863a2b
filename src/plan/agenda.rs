//! Decides which trial comes next, and when the run is over.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::Duration;

use itertools::Itertools;

use super::rounds::Shares;
use super::{Budget, Plan, PlannedTrial};
use crate::model::case::CaseId;
use crate::model::request::TrialKind;
use crate::model::{Standing, group_by};
use crate::scenario;

/// Looking whether cases are settled takes time, so it is done ever more rarely.
const FIRST_LOOK: u32 = 6;
const LOOKS_PER_DOUBLING: u32 = 12;

/// The long trials' share of the time, before and after the short ones have had enough of it
/// for narrow intervals. Following up a suspicion may take half as much again.
const EARLY_LONG_SHARE: f64 = 1.0 / 9.0;
const LATE_LONG_SHARE: f64 = 0.5;
const ENOUGH_FOR_A_CASE: Duration = Duration::from_millis(800);
const FOLLOW_UP: f64 = 1.5;
/// A suspicion that lasts through this many follow-ups falls on the other cases of its primitive too.
const LASTING: u32 = 5;

/// A round is followed by up to so many glimpses of each case, as far as their share of the time allows.
const GLIMPSES_PER_ROUND: u32 = 12;
const GLIMPSES_SHARE: f64 = 1.0 / 3.0;

/// So many rounds of each instrument explain a case. A verdict on its counts needs the most.
const EXPLANATION: [(TrialKind, usize); 3] =
    [(TrialKind::Profiling, 4), (TrialKind::Counting, 7), (TrialKind::Tracing, 3)];
/// The share of the budget that is kept for writing the review.
const FOR_THE_REVIEW: f64 = 0.02;

/// What the trials so far say.
pub trait Findings {
    fn standings(&self) -> HashMap<CaseId, Standing>;
    /// How much the long trials of a case need following up, or zero.
    fn suspicion(&self, case: &CaseId) -> f64;

    /// The most telling first. Cases that are compared with each other come together.
    fn worth_explaining(&self) -> Vec<Vec<CaseId>>;
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub trial: PlannedTrial,
    /// As the file has it. Long trials are a round of their own.
    pub round: u32,
}

/// Trials that stand or fall together: the variants of a case, or all that one boot of each serves.
pub type Batch = Vec<Step>;

/// What the long trials of one case have come to.
#[derive(Clone, Copy, Default)]
struct LongLooks {
    count: u32,
    follow_ups: u32,
    suspicion: f64,
    /// Whether they are all that the case still needs.
    is_awaited: bool,
}

pub struct Agenda<'a> {
    plan: &'a Plan,
    /// The rest of the present round.
    queue: VecDeque<Batch>,
    batches_in_round: usize,
    /// Those that have begun, without the long ones.
    rounds: u32,
    next_number: u32,
    next_look: u32,
    /// Trials that are not worth another try.
    dropped: HashSet<PlannedTrial>,
    shares: Shares,
    /// What the last batch of each kind took.
    pace: HashMap<TrialKind, Duration>,
    looks: Vec<LongLooks>,
    last_looked_at: Option<usize>,
    spent_on_long: Duration,
    spent_on_glimpses: Duration,
    spent_on_instruments: Duration,
    /// What is left to explain, once the rounds are over.
    explanations: Option<VecDeque<Batch>>,
    /// Whether each trial with an instrument that was planned has ever been made.
    was_made: BTreeMap<PlannedTrial, bool>,
}

impl<'a> Agenda<'a> {
    /// A run may go on in a file that has rounds already.
    pub fn new(plan: &'a Plan, first_round: u32) -> Self {
        Self {
            plan,
            queue: VecDeque::new(),
            batches_in_round: 0,
            rounds: 0,
            next_number: first_round,
            next_look: FIRST_LOOK,
            dropped: HashSet::new(),
            shares: Shares::new(plan.cases.len()),
            pace: HashMap::new(),
            looks: vec![LongLooks::default(); plan.cases.len()],
            last_looked_at: None,
            spent_on_long: Duration::ZERO,
            spent_on_glimpses: Duration::ZERO,
            spent_on_instruments: Duration::ZERO,
            explanations: None,
            was_made: BTreeMap::new(),
        }
    }

    pub fn next(&mut self, spent: Duration, findings: &impl Findings) -> Option<Batch> {
        if self.explanations.is_none() {
            let batch = self.next_of_the_rounds(spent, findings);
            if batch.is_some() || !self.plan.explains_afterwards {
                return batch;
            }
            self.explanations = Some(self.plan_explanations(findings));
        }
        let batch = self.explanations.as_mut()?.pop_front()?;
        let end = spent + self.pace.get(&batch[0].trial.kind).copied().unwrap_or_default();
        let is_too_late = matches!(self.plan.budget, Budget::Time(time) if end > time.mul_f64(1.0 - FOR_THE_REVIEW));
        (!is_too_late).then_some(batch)
    }

    /// One case after another, so that those which the time suffices for are explained in full.
    fn plan_explanations(&mut self, findings: &impl Findings) -> VecDeque<Batch> {
        let plan = self.plan;
        let mut dice = fastrand::Rng::with_seed(plan.schedule.seed);
        let mut batches = VecDeque::new();
        for cases in findings.worth_explaining() {
            let mut steps = Vec::new();
            for (kind, rounds) in EXPLANATION {
                if kind == TrialKind::Tracing && !scenario::TRACEABLE.contains(&cases[0].scenario())
                {
                    continue;
                }
                let places = plan.cases.iter().positions(|case| cases.contains(case));
                let trials = places
                    .cartesian_product(0..plan.schedule.variants)
                    .map(|(case, variant)| PlannedTrial { case, variant, kind });
                let mut trials = trials.collect_vec();
                for _ in 0..rounds {
                    dice.shuffle(&mut trials);
                    steps.push(self.numbered(trials.clone()));
                }
            }
            if plan.schedule.variants_take_turns {
                steps = vec![group_by(steps.concat(), |step| step.trial.variant).concat()];
            }
            batches.extend(steps);
        }
        batches
    }

    fn next_of_the_rounds(&mut self, spent: Duration, findings: &impl Findings) -> Option<Batch> {
        while self.queue.front().is_some_and(|batch| self.has_had_its_share(batch, spent)) {
            self.queue.pop_front();
        }
        if self.queue.is_empty() {
            if matches!(self.plan.budget, Budget::Rounds(rounds) if self.rounds == rounds) {
                return None;
            }
            self.begin_round(spent, findings);
        }
        let kind = self.queue.front()?[0].trial.kind;
        let is_owed = self.pace.is_empty() || self.rounds <= self.plan.least_rounds;
        if !is_owed && !self.has_time_for(spent + self.pace.get(&kind).copied().unwrap_or_default())
        {
            return None;
        }
        self.queue.pop_front()
    }

    fn has_had_its_share(&self, batch: &Batch, spent: Duration) -> bool {
        match batch[0].trial.kind {
            TrialKind::Timing | TrialKind::Long => false,
            TrialKind::Glimpse => self.spent_on_glimpses > spent.mul_f64(GLIMPSES_SHARE),
            _ => self.spent_on_instruments >= self.plan.for_instruments,
        }
    }

    pub fn has_done(&mut self, batch: &Batch, taken: Duration) {
        let PlannedTrial { case, kind, .. } = batch[0].trial;
        // Whether there is time for a long one is known beforehand.
        self.pace.insert(kind, if kind == TrialKind::Long { Duration::ZERO } else { taken });
        match kind {
            TrialKind::Long => {}
            TrialKind::Glimpse => self.spent_on_glimpses += taken,
            _ => self.shares.charge(case, taken),
        }
        if kind.has_instrument() {
            self.spent_on_instruments += taken;
        }
        for step in batch.iter().filter(|step| step.trial.kind.has_instrument()) {
            self.was_made.insert(step.trial, true);
        }
    }

    /// Without its timing, a case gets no trial of any other kind either.
    pub fn give_up(&mut self, trial: PlannedTrial) {
        self.dropped.insert(trial);
        if trial.kind == TrialKind::Timing {
            self.dropped.extend(TrialKind::ALL.map(|kind| PlannedTrial { kind, ..trial }));
        }
    }

    pub fn is_given_up(&self, trial: PlannedTrial) -> bool {
        self.dropped.contains(&trial)
    }

    /// Those that there was no time for even once.
    pub fn never_tried(&self) -> Vec<PlannedTrial> {
        let rest = self.queue.iter().flatten().map(|step| step.trial);
        let timed = rest.filter(|trial| self.rounds == 1 && trial.kind.is_timed());
        let instruments =
            self.was_made.iter().filter(|(_, was_made)| !**was_made).map(|(&trial, _)| trial);
        timed.chain(instruments).filter(|&trial| !self.is_given_up(trial)).collect()
    }

    /// The present round, and the share of the run that is done.
    pub fn progress(&self, spent: Duration) -> (u32, f64) {
        let rounds =
            f64::from(self.rounds) - self.queue.len() as f64 / self.batches_in_round as f64;
        let done = match self.plan.budget {
            Budget::Rounds(all) => rounds / f64::from(all),
            Budget::Time(all) => spent.div_duration_f64(all).min(rounds),
        };
        (self.rounds, done)
    }

    fn has_time_for(&self, in_all: Duration) -> bool {
        !matches!(self.plan.budget.for_rounds(self.plan.explains_afterwards), Budget::Time(time) if in_all > time)
    }

    fn begin_round(&mut self, spent: Duration, findings: &impl Findings) {
        let schedule = self.plan.schedule;
        let mut trials = schedule.round(self.rounds);
        if self.plan.until_settled && self.rounds >= self.next_look {
            self.look(&trials, findings);
        }
        trials.retain(|trial| !self.dropped.contains(trial));
        let long = self.long_trials(&trials, spent, findings);
        trials.retain(|trial| !self.looks[trial.case].is_awaited);
        // Without variants, it is the cases of one round that are paired.
        if schedule.variants > 1
            && !schedule.variants_take_turns
            && matches!(self.plan.budget, Budget::Time(_))
        {
            self.shares.ration(&mut trials);
        }
        let mut steps = self.numbered(long);
        if schedule.variants_take_turns {
            steps.splice(..0, self.numbered(trials));
            steps = group_by(steps, |step| step.trial.variant).concat();
        } else {
            steps.extend(self.numbered(trials.clone()));
            steps.extend(self.glimpses(&trials));
        }
        let belong_together = |a: &Step, b: &Step| {
            schedule.variants_take_turns
                || (a.round, a.trial.case, a.trial.kind) == (b.round, b.trial.case, b.trial.kind)
        };
        self.queue = steps.chunk_by(belong_together).map(Vec::from).collect();
        self.batches_in_round = self.queue.len();
        self.rounds += 1;
    }

    /// Those that follow a round of these trials. Each pair is a round of its own in the file.
    fn glimpses(&mut self, open: &[PlannedTrial]) -> Vec<Step> {
        let mut steps = Vec::new();
        if self.plan.glimpse.is_none() {
            return steps;
        }
        for _ in 0..GLIMPSES_PER_ROUND {
            let mut trials = Vec::new();
            for trial in self.plan.schedule.round(self.next_number) {
                let is_workload = scenario::workload_of(&self.plan.cases[trial.case]).is_some();
                if trial.kind == TrialKind::Timing && is_workload && open.contains(&trial) {
                    trials.push(PlannedTrial { kind: TrialKind::Glimpse, ..trial });
                }
            }
            steps.extend(self.numbered(trials));
        }
        steps
    }

    fn look(&mut self, trials: &[PlannedTrial], findings: &impl Findings) {
        let standings = findings.standings();
        for &trial in trials {
            let standing = standings.get(&self.plan.cases[trial.case]);
            if standing == Some(&Standing::Settled) {
                self.dropped.insert(trial);
            }
            let can_be_long = self.plan.long_trial_time.is_some()
                && !self.dropped.contains(&PlannedTrial { kind: TrialKind::Long, ..trial });
            self.looks[trial.case].is_awaited =
                standing == Some(&Standing::NeedsWatching) && can_be_long;
        }
        self.next_look = self.rounds + self.rounds.div_ceil(LOOKS_PER_DOUBLING);
    }

    fn numbered(&mut self, trials: Vec<PlannedTrial>) -> Vec<Step> {
        for &trial in trials.iter().filter(|trial| trial.kind.has_instrument()) {
            self.was_made.entry(trial).or_default();
        }
        let round = self.next_number;
        self.next_number += u32::from(!trials.is_empty());
        trials.into_iter().map(|trial| Step { trial, round }).collect()
    }

    /// One in each variant of one case, if they are due. `open` are the round's other trials.
    fn long_trials(
        &mut self,
        open: &[PlannedTrial],
        spent: Duration,
        findings: &impl Findings,
    ) -> Vec<PlannedTrial> {
        let Some(length) = self.plan.long_trial_time.filter(|_| self.rounds > 0) else {
            return Vec::new();
        };
        if let Some(case) = self.last_looked_at.take() {
            self.looks[case].suspicion = findings.suspicion(&self.plan.cases[case]);
        }
        let mut trials = Vec::new();
        for &trial in open.iter().filter(|trial| trial.kind == TrialKind::Timing) {
            trials.push(PlannedTrial { kind: TrialKind::Long, ..trial });
        }
        trials.retain(|trial| !self.dropped.contains(trial));
        let Some(case) = self.most_in_need(&trials) else { return Vec::new() };

        let share = self.share_for(case, &trials, spent);
        let cost = length * self.plan.schedule.variants as u32;
        if self.spent_on_long + cost > (spent + cost).mul_f64(share)
            || !self.has_time_for(spent + cost)
        {
            return Vec::new();
        }
        self.spent_on_long += cost;
        self.looks[case].count += 1;
        self.looks[case].follow_ups += u32::from(self.looks[case].suspicion > 0.0);
        self.last_looked_at = Some(case);
        if self.looks[case].is_awaited {
            self.next_look = self.rounds;
        }
        trials.retain(|trial| trial.case == case);
        trials
    }

    /// How much of the time so far may have gone to long trials, if this case is to get the next.
    fn share_for(&self, case: usize, open: &[PlannedTrial], spent: Duration) -> f64 {
        if open.iter().all(|trial| self.looks[trial.case].is_awaited) {
            return 1.0;
        }
        let open_cases = open.len().div_ceil(self.plan.schedule.variants) as u32;
        let is_early = spent.saturating_sub(self.spent_on_long) < ENOUGH_FOR_A_CASE * open_cases;
        let share = if is_early && !self.looks[case].is_awaited {
            EARLY_LONG_SHARE
        } else {
            LATE_LONG_SHARE
        };
        if self.looks[case].suspicion > 0.0 { FOLLOW_UP * share } else { share }
    }

    /// The chief suspect, or one that needs nothing else, or one that has had the fewest. Where there is no time for every
    /// case, each primitive gets its turn first.
    fn most_in_need(&self, trials: &[PlannedTrial]) -> Option<usize> {
        let mut by_primitive = HashMap::<&str, u32>::new();
        let mut tainted = HashSet::new();
        for (case, looks) in self.plan.cases.iter().zip(&self.looks) {
            *by_primitive.entry(case.primitive()).or_default() += looks.count;
            if looks.follow_ups >= LASTING {
                tainted.insert(case.primitive());
            }
        }
        let had = |case: usize| {
            let primitive = self.plan.cases[case].primitive();
            (
                !self.looks[case].is_awaited,
                self.looks[case].count,
                !tainted.contains(primitive),
                by_primitive[primitive],
            )
        };
        trials.iter().map(|trial| trial.case).min_by(|&a, &b| {
            self.looks[b].suspicion.total_cmp(&self.looks[a].suspicion).then(had(a).cmp(&had(b)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{UsableCpus, Venue, Wishes, synthetic_host};

    /// Only the case of this number is ever suspected.
    struct Suspect(Option<usize>);

    impl Findings for Suspect {
        fn standings(&self) -> HashMap<CaseId, Standing> {
            HashMap::new()
        }

        fn worth_explaining(&self) -> Vec<Vec<CaseId>> {
            [3, 1].map(|number| vec![format!("other/poll/pairs={number}").parse().unwrap()]).into()
        }

        fn suspicion(&self, case: &CaseId) -> f64 {
            f64::from(self.0.is_some_and(|number| case.number("pairs") == Some(number as u32)))
        }
    }

    fn plan(cases: usize, wishes: Wishes) -> Plan {
        let host = synthetic_host(1, 1, 2, 1);
        let machines = [(); 2].map(|()| UsableCpus::new(&host, None).unwrap());
        let case = |number| format!("other/poll/pairs={number}").parse().unwrap();
        Plan::new((0..cases).map(case).collect(), &machines, &wishes).unwrap()
    }

    #[test]
    fn only_a_workload_that_stops_early_gets_glimpses_and_they_keep_to_their_share() {
        let host = synthetic_host(1, 1, 2, 1);
        let machines = [(); 2].map(|()| UsableCpus::new(&host, None).unwrap());
        for until_settled in [false, true] {
            let case = "pgbench/postgres/clients=1".parse().unwrap();
            let plan = Plan::new(vec![case], &machines, &Wishes { until_settled, ..within(120) });
            let (steps, _) = rehearse(&plan.unwrap(), None);
            let glimpses = steps.iter().filter(|step| step.trial.kind == TrialKind::Glimpse);
            let rounds = glimpses.map(|step| step.round).counts();
            assert!(rounds.values().all(|&trials| trials == 2));
            let expected = if until_settled { 150..=200 } else { 0..=0 };
            assert!(expected.contains(&rounds.len()), "{}", rounds.len());
        }
    }

    fn within(seconds: u64) -> Wishes {
        Wishes { budget: Some(Budget::Time(Duration::from_secs(seconds))), ..Wishes::default() }
    }

    /// Each trial takes 3 ms more than it measures. Gives the steps, and the time that they took.
    fn rehearse(plan: &Plan, suspect: Option<usize>) -> (Vec<Step>, Duration) {
        let mut agenda = Agenda::new(plan, 0);
        let mut steps = Vec::new();
        let mut spent = Duration::ZERO;
        while let Some(batch) = agenda.next(spent, &Suspect(suspect)) {
            let cost = |step: &Step| plan.duration_of(step.trial.kind) + Duration::from_millis(3);
            let taken = batch.iter().map(cost).sum();
            agenda.has_done(&batch, taken);
            spent += taken;
            steps.extend(batch);
        }
        (steps, spent)
    }

    /// How many each case has had in the first variant.
    fn long_trials(plan: &Plan, suspect: Option<usize>) -> Vec<usize> {
        let mut counts = vec![0; plan.cases.len()];
        for Step { trial, .. } in rehearse(plan, suspect).0 {
            counts[trial.case] += usize::from(trial.kind == TrialKind::Long && trial.variant == 0);
        }
        counts
    }

    #[test]
    fn a_lone_case_spends_half_of_its_time_on_long_trials() {
        let plan = plan(1, within(60));
        assert_eq!(plan.long_trial_time, Some(Duration::from_millis(750)));
        assert!((19..=20).contains(&long_trials(&plan, None)[0]));
    }

    #[test]
    fn a_whole_suite_spends_a_ninth_and_no_case_gets_a_second_turn() {
        let counts = long_trials(&plan(174, within(100)), None);
        assert_eq!((counts.iter().sum::<usize>(), counts.iter().max()), (10, Some(&1)));
    }

    #[test]
    fn a_suspect_is_followed_up() {
        for suspect in [0, 7, 21] {
            let counts = long_trials(&plan(22, within(60)), Some(suspect));
            assert!(counts[suspect] >= 12, "{counts:?}");
        }
    }

    #[test]
    fn fixed_trials_and_emulators_get_no_long_ones() {
        let rounds = Wishes { budget: Some(Budget::Rounds(500)), ..Wishes::default() };
        let length = Wishes { trial_time: Some(Duration::from_millis(5)), ..within(60) };
        for wishes in [rounds, length, within(1), Wishes { venue: Venue::Emulator, ..within(60) }] {
            assert_eq!(long_trials(&plan(1, wishes), None), [0]);
        }
        assert_eq!(rehearse(&plan(3, rounds), None).0.len(), 3 * 2 * 500);
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 30, ..crate::seeded() })]

        #[test]
        fn every_trial_has_its_partner_and_the_budget_holds(cases in 1..12_usize, seconds in 2..20_u64, is_guest: bool) {
            let venue = if is_guest { Venue::Guest } else { Venue::Machine };
            let (steps, spent) = rehearse(&plan(cases, Wishes { venue, ..within(seconds) }), Some(1));
            assert!(spent.as_secs_f64() <= seconds as f64 + if is_guest { 1.0 } else { 0.01 });
            let mut partners = HashMap::<_, Vec<usize>>::new();
            for Step { trial, round } in steps {
                partners.entry((trial.case, round)).or_default().push(trial.variant);
            }
            assert!(partners.values().all(|variants| variants == &[0, 1] || variants == &[1, 0]));
        }
    }

    #[test]
    fn only_what_has_changed_is_explained_in_that_order_and_within_the_budget() {
        for (seconds, explained) in [(60, &[3, 1][..]), (4, &[3])] {
            let (steps, spent) =
                rehearse(&plan(20, Wishes { explain: true, ..within(seconds) }), None);
            let first = steps.iter().position(|step| !step.trial.kind.is_timed()).unwrap();
            assert!(steps[first..].iter().all(|step| !step.trial.kind.is_timed()));
            assert_eq!(
                steps[first..].iter().map(|step| step.trial.case).dedup().collect_vec(),
                explained
            );
            assert!(spent <= Duration::from_secs(seconds));
        }
    }

    #[test]
    fn slow_instruments_leave_a_third_of_the_time_and_what_they_missed_is_named() {
        let plan = plan(100, Wishes { counters: true, ..within(30) });
        let mut agenda = Agenda::new(&plan, 0);
        let [mut timing, mut counting] = [Duration::ZERO; 2];
        while let Some(batch) = agenda.next(timing + counting, &Suspect(None)) {
            let is_timed = batch[0].trial.kind.is_timed();
            let taken = Duration::from_millis(if is_timed { 10 } else { 1000 });
            *if is_timed { &mut timing } else { &mut counting } += taken;
            agenda.has_done(&batch, taken);
        }
        assert_eq!([timing, counting], [10, 20].map(Duration::from_secs));
        assert_eq!(agenda.never_tried().len(), 2 * 80);
    }

    #[test]
    fn servers_run_for_seconds_unless_the_budget_has_no_room_and_the_usual_budget_follows_them() {
        let host = synthetic_host(1, 1, 2, 1);
        let machines = [(); 2].map(|()| UsableCpus::new(&host, None).unwrap());
        let plan = |wishes: Wishes| {
            let cases = [1, 8]
                .map(|clients| format!("pgbench/postgres/clients={clients}").parse().unwrap());
            let plan = Plan::new(cases.into(), &machines, &wishes).unwrap();
            let Budget::Time(time) = plan.budget else { panic!() };
            (plan.warm_up.unwrap().as_millis(), plan.trial_time.as_millis(), time.as_secs())
        };
        assert_eq!(plan(Wishes::default()), (1500, 2000, 172));
        assert_eq!(
            plan(Wishes { warm_up: Some(Duration::from_secs(10)), ..Wishes::default() }),
            (10_000, 2000, 580)
        );
        assert_eq!(plan(within(60)), (600, 800, 60));
        assert_eq!(plan(within(2)), (40, 100, 2));
    }
}
