//! One worker's course: pin, prepare, warm up, measure, and check that nothing
//! interfered. Gates keep all workers in the same phase, so that every op and
//! every switch between the last two is accounted for.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use platform::counters::Counters;
use platform::cpu::CpuSet;
use platform::usage::{self, Switches};
use platform::{Called, Error, Result, affinity, clock};
use signal_hook::consts::SIGCONT;

use super::gate::Gate;
use super::tally::Account;
use super::{Pace, Phase, Work};

/// The warm-up takes this part of the trial's duration.
const WARM_UP_DIVISOR: u32 = 40;

/// Which of a lane's two CPUs a worker gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Leader,
    Follower,
}

/// A worker's place. A lane is one pair of CPUs of the case's placement.
#[derive(Clone, Copy, Debug)]
pub struct Seat {
    pub lane: usize,
    pub side: Side,
}

impl Seat {
    pub fn alone() -> Vec<Self> {
        Self::crowd(1, 0)
    }

    /// Workers 2n and 2n + 1 are partners, in lane n.
    pub fn pairs(pairs: usize) -> Vec<Self> {
        let pair = |lane| [Side::Leader, Side::Follower].map(|side| Self { lane, side });
        (0..pairs).flat_map(pair).collect()
    }

    /// Leaders and then followers, all in one lane.
    pub fn crowd(leaders: usize, followers: usize) -> Vec<Self> {
        let seats = |side, count| std::iter::repeat_n(Self { lane: 0, side }, count);
        seats(Side::Leader, leaders).chain(seats(Side::Follower, followers)).collect()
    }
}

/// What the workers of one trial have in common.
pub(super) struct Crew {
    size: usize,
    duration: Duration,
    counting: bool,
    prepared: Gate,
    warm: Gate,
    finished: Gate,
    /// Each forked worker has its own copy.
    resumed: Arc<AtomicBool>,
}

impl Crew {
    pub(super) fn new(size: usize, duration: Duration, counting: bool) -> Result<Self> {
        let resumed = Arc::default();
        signal_hook::flag::register(SIGCONT, Arc::clone(&resumed)).called("sigaction")?;
        let (prepared, warm, finished) = (Gate::new(size)?, Gate::new(size)?, Gate::new(size)?);
        Ok(Self { size, duration, counting, prepared, warm, finished, resumed })
    }

    pub(super) fn work(
        &self,
        index: usize,
        seat: Seat,
        cpus: &CpuSet,
        work: impl Fn(&mut Worker<'_>) -> Result<()>,
    ) -> Result<Account> {
        if affinity::allowed()? != *cpus {
            affinity::pin(cpus)?;
        }
        let mut worker = Worker { index, seat, crew: self, account: None };
        work(&mut worker)?;
        affinity::verify(cpus)?;
        self.check_unbroken()?;
        worker.account.ok_or_else(|| Error::Failed("a worker measured nothing".into()))
    }

    pub(super) fn check_unbroken(&self) -> Result<()> {
        match self.resumed.load(SeqCst) {
            true => Err(Error::Disturbed("a worker was stopped and resumed".into())),
            false => Ok(()),
        }
    }

    /// The machine's switch count, which says nothing about a lone worker.
    fn system_switches(&self) -> Option<u64> {
        (self.size > 1).then(usage::system_switches).flatten()
    }
}

pub struct Worker<'crew> {
    pub index: usize,
    pub seat: Seat,
    crew: &'crew Crew,
    account: Option<Account>,
}

impl Worker<'_> {
    /// Calls `phase` twice: to warm up, and to be measured.
    pub fn measure(&mut self, mut phase: impl FnMut(&mut Pace) -> Result<Work>) -> Result<()> {
        self.run_phases(&mut phase)
    }

    /// Not generic, so that the program holds one copy and not one per case.
    fn run_phases(&mut self, phase: &mut dyn FnMut(&mut Pace) -> Result<Work>) -> Result<()> {
        let crew = self.crew;
        let mut counters = crew.counting.then(Counters::open);
        let opened = crew.prepared.pass(|| ())?;
        let warm_up =
            phase(&mut Pace::new(Phase::WarmUp, opened + crew.duration / WARM_UP_DIVISOR))?;

        let mut system_switches = [None; 2];
        let opened = crew.warm.pass(|| system_switches[0] = crew.system_switches())?;
        let mut pace = Pace::new(Phase::Timed, opened + crew.duration);
        let (switches_before, cpu_before) = (Switches::now()?, clock::thread_cpu_time()?);
        counters.iter_mut().for_each(Counters::start);
        let began = pace.now();
        let work = phase(&mut pace)?;
        let ended = pace.now();
        let counts = counters.as_mut().map(|counters| counters.stop(pace.clock_reads));
        let (cpu_after, switches_after) = (clock::thread_cpu_time()?, Switches::now()?);
        crew.finished.pass(|| system_switches[1] = crew.system_switches())?;

        self.account = Some(Account {
            side: self.seat.side,
            work,
            warm_up_ops: warm_up.ops,
            span: [began, ended],
            cpu_time: cpu_after - cpu_before,
            switches: [switches_before, switches_after],
            system_switches,
            counts,
        });
        Ok(())
    }
}
