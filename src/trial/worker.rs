//! One worker's course: pin, prepare, warm up, measure, and check that nothing interfered.
//!
//! Only ops may count. Barriers keep all workers in one phase, and no leader begins before
//! every follower waits. But a follower must read its own accounts before its first wait, and
//! cannot do so again until it has been dismissed. So each trial also has a phase with no op
//! in it, and what that costs is taken off.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::yield_now;
use std::time::Duration;

use platform::clock::{self, Timestamp};
use platform::counters::{Counters, Instrument};
use platform::cpu::CpuSet;
use platform::marker::{BEGIN, END, mark};
use platform::memory::Memory;
use platform::policy::Policy;
use platform::scheduling::{Queueing, this_thread};
use platform::shared::Shared;
use platform::usage::{self, Usage};
use platform::workers::Workers;
use platform::{Error, NameCall, Result, affinity};
use signal_hook::consts::SIGCONT;

use super::accounts::{Account, MachineAccount, PhaseAccount};
use super::barrier::Barrier;
use super::load::Load;
use super::pace::take_expiries;
use super::{Pace, Phase, Position, Role, Window, Work};

/// The warm-up takes this part of the trial's duration, and no less than a short trial needs.
const WARM_UP_DIVISOR: u32 = 40;
const MIN_WARM_UP: Duration = Duration::from_micros(300);
/// A steady trial's must outlast the rush at its start.
const STEADY_WARM_UP_DIVISOR: u32 = 10;

const PHASES: [Phase; 3] = [Phase::WarmUp, Phase::Empty, Phase::Timed];

type PhaseWork<'a> = &'a mut dyn FnMut(&mut Pace) -> Result<Work>;

#[derive(Default)]
struct Start {
    ready: AtomicUsize,
    /// When the leaders may begin, or 0.
    time: AtomicU64,
}

platform::plain!(Start { ready, time });

/// What the workers of one trial have in common.
pub(super) struct Crew {
    size: usize,
    cpus: CpuSet,
    duration: Duration,
    instrument: Option<Instrument>,
    policy: Policy,
    kind: Workers,
    pub load: Load,
    /// One before each phase, and one after the last.
    barriers: Vec<Barrier>,
    starts: Shared<Start>,
    /// Where the leaders of a crowd wait for each phase's start.
    start_barriers: Vec<Barrier>,
    /// Each forked worker has its own copy.
    resumed: Arc<AtomicBool>,
}

impl Crew {
    pub(super) fn new(
        positions: &[Position],
        cpus: CpuSet,
        duration: Duration,
        instrument: Option<Instrument>,
        policy: Policy,
        kind: Workers,
        load: Load,
    ) -> Result<Self> {
        let resumed = Arc::default();
        let size = positions.len();
        let starts = Shared::new(PHASES.len())?;
        signal_hook::flag::register(SIGCONT, Arc::clone(&resumed)).in_call("sigaction")?;
        let barriers = |count, size| (0..count).map(|_| Barrier::new(size)).collect::<Result<_>>();
        let leaders = positions.iter().filter(|position| position.role == Role::Leader).count();
        let start_barriers =
            barriers(if leaders > cpus.len() { PHASES.len() } else { 0 }, leaders)?;
        let barriers = barriers(PHASES.len() + 1, size)?;
        Ok(Self {
            size,
            cpus,
            duration,
            instrument,
            policy,
            kind,
            load,
            barriers,
            starts,
            start_barriers,
            resumed,
        })
    }

    pub(super) fn work(
        &self,
        index: usize,
        position: Position,
        cpus: &CpuSet,
        work: impl Fn(&mut Worker<'_>) -> Result<()>,
    ) -> Result<Account> {
        affinity::confine(cpus)?;
        self.policy.adopt()?;
        let counters = self.instrument.map(|instrument| Counters::open(instrument, None));
        let mut worker = Worker { index, position, crew: self, counters, account: None };
        work(&mut worker)?;
        affinity::verify(cpus)?;
        self.check_unbroken()?;
        let thread =
            self.instrument.is_some_and(Instrument::needs_thread_ids).then(this_thread).flatten();
        let account =
            worker.account.ok_or_else(|| Error::Failed("a worker measured nothing".into()))?;
        Ok(Account { thread, ..account })
    }

    pub(super) fn check_unbroken(&self) -> Result<()> {
        if self.resumed.load(SeqCst) {
            return Err(Error::Disturbed("a worker was stopped and resumed".into()));
        }
        Ok(())
    }

    fn length(&self, phase: Phase) -> Duration {
        match phase {
            Phase::WarmUp => MIN_WARM_UP.max(self.duration / WARM_UP_DIVISOR),
            Phase::Empty => Duration::ZERO,
            Phase::Timed => self.duration,
        }
    }

    fn machine_account(&self, phase: Phase) -> MachineAccount {
        match phase {
            Phase::WarmUp => MachineAccount::default(),
            _ => MachineAccount::now(self.size, self.instrument, &self.cpus),
        }
    }
}

pub struct Worker<'crew> {
    pub index: usize,
    pub position: Position,
    crew: &'crew Crew,
    counters: Option<Counters>,
    account: Option<Account>,
}

impl Worker<'_> {
    /// Calls `work` once for each [`Phase`]. A leader's must end its followers' too.
    pub fn measure(&mut self, mut work: impl FnMut(&mut Pace) -> Result<Work>) -> Result<()> {
        self.run_phases(self.position.role, &mut work)
    }

    /// The same for a worker that makes ops of its own, whatever its position.
    pub fn lead(&mut self, mut work: impl FnMut(&mut Pace) -> Result<Work>) -> Result<()> {
        self.run_phases(Role::Leader, &mut work)
    }

    /// For workers that queue behind each other, so that the queue's filling and draining
    /// would outweigh the ops. The warm-up runs on into the timed phase, and the ops that
    /// count are those begun within it.
    pub fn measure_steady(
        &mut self,
        mut work: impl FnMut(&mut Pace, &mut Window) -> Result<Work>,
    ) -> Result<()> {
        self.run_steady(&mut work)
    }

    /// Not generic, so that the program holds one copy and not one per case.
    fn run_phases(&mut self, role: Role, work: PhaseWork<'_>) -> Result<()> {
        let crew = self.crew;
        let mut accounts = [PhaseAccount::default(); PHASES.len()];
        let mut queueing = Queueing::default();
        let mut memory = [None; 2];
        let began = crew.barriers[0].pass(|| ())?;
        let mut ended = began;
        for (number, phase) in PHASES.into_iter().enumerate() {
            let account = &mut accounts[number];
            *account = match role {
                Role::Leader => self.lead_phase(number, phase, work)?,
                Role::Follower => {
                    let announce = || _ = crew.starts[number].ready.fetch_add(1, SeqCst);
                    self.account_for(Pace::new(phase, Timestamp(u64::MAX)), announce, work)?
                }
            };
            ended = crew.barriers[number + 1]
                .pass(|| account.machine[1] = crew.machine_account(phase))?;
            if phase != Phase::WarmUp {
                memory = [memory[1], self.private_memory()];
            }
            account.queueing = [queueing, Queueing::now()];
            queueing = account.queueing[1];
        }
        let [warm_up, empty, timed] = accounts;
        self.account = Some(Account {
            thread: None,
            warm_up_ops: warm_up.work.ops,
            lifetime: Some((ended - began).saturating_sub(usage::stalled_time())),
            empty: Some(empty),
            timed,
            memory_growth: growth(memory),
        });
        Ok(())
    }

    fn private_memory(&self) -> Option<u64> {
        if self.crew.kind == Workers::Threads && self.index > 0 {
            return Some(0);
        }
        Some(Memory::of("self")?.private)
    }

    /// The first leader gives the start, once everyone is ready.
    fn lead_phase(
        &mut self,
        number: usize,
        phase: Phase,
        work: PhaseWork<'_>,
    ) -> Result<PhaseAccount> {
        let crew = self.crew;
        let start = &crew.starts[number];
        let mut machine_before = MachineAccount::default();
        start.ready.fetch_add(1, SeqCst);
        if self.index == 0 {
            yield_until(|| start.ready.load(SeqCst) == crew.size);
            machine_before = crew.machine_account(phase);
            start.time.store(clock::now().0, SeqCst);
        }
        if let Some(barrier) = crew.start_barriers.get(number) {
            barrier.pass(|| ())?;
        }
        yield_until(|| start.time.load(SeqCst) != 0);
        let deadline = Timestamp(start.time.load(SeqCst)) + crew.length(phase);
        let tells_the_load = self.index == 0 && phase == Phase::Timed;
        if tells_the_load {
            crew.load.mark(0);
        }
        let mut marked_work = |pace: &mut Pace| {
            if phase != Phase::Timed {
                return work(pace);
            }
            mark::<BEGIN>();
            let done = work(pace);
            mark::<END>();
            done
        };
        let mut account = self.account_for(Pace::new(phase, deadline), || (), &mut marked_work)?;
        if tells_the_load {
            crew.load.mark(1);
        }
        account.machine[0] = machine_before;
        Ok(account)
    }

    fn run_steady(
        &mut self,
        work: &mut dyn FnMut(&mut Pace, &mut Window) -> Result<Work>,
    ) -> Result<()> {
        let crew = self.crew;
        let queueing = Queueing::now();
        let began = crew.barriers[0].pass(|| ())?;
        let memory_before = self.private_memory();
        let opening = began + MIN_WARM_UP.max(crew.duration / STEADY_WARM_UP_DIVISOR);
        let mut timed =
            PhaseAccount { span: [opening, opening + crew.duration], ..PhaseAccount::default() };
        let mut window = Window::new(timed.span, self.counters.take());
        let mut warm_up_ops = 0;
        for (edge, phase) in [Phase::WarmUp, Phase::Timed].into_iter().enumerate() {
            let mut pace = Pace::new(phase, timed.span[edge]);
            pace.may_miss = true;
            warm_up_ops = timed.work.ops;
            timed.work = work(&mut pace, &mut window)?;
            timed.pauses = pace.pauses;
            window.clock_reads += pace.clock_reads;
            window.look()?;
            let is_first = crew.starts[edge].ready.fetch_add(1, SeqCst) == 0;
            if is_first {
                if phase == Phase::WarmUp {
                    mark::<BEGIN>()
                } else {
                    mark::<END>()
                }
                crew.load.mark(edge);
                timed.machine[edge] = crew.machine_account(Phase::Timed);
            }
        }
        let ended = crew.barriers[1].pass(|| ())?;
        let memory_growth = growth([memory_before, self.private_memory()]);
        timed.usage = [window.usage[0], window.usage[1]];
        timed.counts = window.counts;
        timed.queueing = [queueing, Queueing::now()];
        timed.calls = window.counters.as_ref().and_then(Counters::calls);
        self.account = Some(Account {
            thread: None,
            warm_up_ops,
            lifetime: Some(ended - began),
            empty: None,
            timed,
            memory_growth,
        });
        Ok(())
    }

    fn account_for(
        &mut self,
        mut pace: Pace,
        announce: impl FnOnce(),
        work: PhaseWork<'_>,
    ) -> Result<PhaseAccount> {
        let before = Usage::now()?;
        if let Some(counters) = &mut self.counters {
            counters.start();
        }
        announce();
        let began = pace.now();
        let work = work(&mut pace)?;
        let counts = self.counters.as_mut().map(|counters| counters.stop(pace.clock_reads));
        Ok(PhaseAccount {
            usage: [before, Usage::now()?],
            work,
            expiries: take_expiries(),
            pauses: pace.pauses,
            span: [began + pace.stalled(), pace.latest],
            counts,
            calls: self.counters.as_ref().and_then(Counters::calls),
            ..PhaseAccount::default()
        })
    }
}

fn growth([before, after]: [Option<u64>; 2]) -> Option<u64> {
    Some(after?.saturating_sub(before?))
}

/// Leaders with a CPU each do not sleep at the start, so that all can begin at once.
fn yield_until(has_happened: impl Fn() -> bool) {
    while !has_happened() {
        yield_now();
    }
}
