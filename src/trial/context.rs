//! What a scenario sees of its trial.

use std::path::{Path, PathBuf};
use std::time::Duration;

use platform::counters::Instrument;
use platform::cpu::CpuSet;
use platform::workers::{self, ForkPermit, Workers};
use platform::{
    Channel, Drain, Error, Layout, Result, Scope, Sharing, Trigger, clock, futex_hash, limits,
    usage,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::load::Load;
use super::worker::Crew;
use super::{Position, Totals, Worker};
use crate::model::outcome::{MIN_CLOCK_STEPS, Outcome, coarse_clock};
use crate::model::param::{
    BUCKETS, CHANNEL, DRAIN, INSTANCE, LOAD, PLACEMENT, POLICY, Param, SCOPE, SETS, STRIDE,
    TRIGGER, WORKERS,
};
use crate::model::placement::{Pinning, Placement};
use crate::model::primitive::Primitive;
use crate::model::request::{Extras, Request};

/// Workers that share a CPU get about this long each at the least. In less
/// than a time slice, the one that started first would be all that is measured.
pub const MIN_SHARE: Duration = Duration::from_millis(2);
/// Beside each busy worker, a trial lasts several time slices.
const MIN_UNDER_LOAD: Duration = Duration::from_millis(25);
/// A trial lasts this many steps of the clock at the least, so that rounding is within 1%.
const CLOCK_STEPS: u32 = 100;

/// A request with what its launcher has worked out, so that a trial starts quickly.
#[derive(Debug, Serialize, Deserialize)]
pub struct Orders {
    pub request: Request,
    /// Absent if a profiler stands between the launcher and the trial.
    pub parent: Option<i32>,
    /// The launcher's own mask when the run began.
    pub inherited: CpuSet,
    pub cpus: CpuSet,
    pub pinning: Pinning,
    pub cacheline_bytes: Option<usize>,
    pub clock: clock::Quality,
    /// After this long, the launcher takes the trial for stuck.
    pub patience: Duration,
    /// A private directory that lasts as long as the run, for a case that needs one.
    pub scratch: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub instrument: Option<Instrument>,
    /// What was asked for, unless the scenario has changed it.
    pub duration: Duration,
    orders: &'a Orders,
    pinning: &'a Pinning,
}

pub fn unknown_case() -> Error {
    Error::Unavailable(format!("waitbench {} has no such case", env!("CARGO_PKG_VERSION")))
}

/// Writes one line in one call and without a lock, since several failing workers may do so at once.
pub fn reply(outcome: &Outcome) {
    let line = serde_json::to_string(outcome).expect("an outcome is plain data") + "\n";
    let mut rest = line.as_bytes();
    // If the launcher has gone, there is nobody to tell.
    while let Ok(written @ 1..) =
        platform::retry_eintr(|| nix::unistd::write(std::io::stdout(), rest))
    {
        rest = &rest[written..];
    }
}

impl<'a> Trial<'a> {
    pub fn new(orders: &'a Orders) -> Self {
        Self {
            instrument: None,
            duration: orders.request.duration,
            orders,
            pinning: &orders.pinning,
        }
    }

    pub fn primitive(&self) -> Result<Primitive> {
        self.orders.request.case.primitive().parse().map_err(|_| unknown_case())
    }

    /// What the user has chosen for the case's workload.
    pub fn choice<T: DeserializeOwned + Default>(&self) -> Result<T> {
        match self.extras().choices.get(self.orders.request.case.primitive()) {
            Some(choice) => T::deserialize(choice).map_err(|_| unknown_case()),
            None => Ok(T::default()),
        }
    }

    /// For a case that names its own CPUs.
    pub fn pinned<'p>(&self, pinning: &'p Pinning) -> Trial<'p>
    where
        'a: 'p,
    {
        Trial { pinning, ..*self }
    }

    pub fn lasting(&self, duration: Duration) -> Self {
        Self { duration, ..*self }
    }

    pub fn get_if_present<T>(&self, param: Param<T>) -> Result<Option<T>> {
        match self.orders.request.case.get(param.spec.key).or(param.spec.default) {
            Some(text) => Ok(Some(param.read(text).ok_or_else(unknown_case)?)),
            None => Ok(None),
        }
    }

    pub fn get<T>(&self, param: Param<T>) -> Result<T> {
        self.get_if_present(param)?.ok_or_else(unknown_case)
    }

    /// A scenario without the parameter is about processes.
    fn workers(&self) -> Result<Workers> {
        Ok(self.get_if_present(WORKERS)?.unwrap_or(Workers::Processes))
    }

    pub fn layout(&self) -> Result<Layout> {
        let mut layout = Layout::default();
        layout.channel = self.get_if_present(CHANNEL)?.unwrap_or_default();
        layout.stride = self.get_if_present(STRIDE)?.unwrap_or_default();
        layout.sets = self.get_if_present(SETS)?.unwrap_or_default();
        layout.scope = self.get_if_present(SCOPE)?.unwrap_or_default();
        layout.trigger = self.get(TRIGGER)?;
        layout.sharing = self.get(INSTANCE)?;
        layout.drain = self.get(DRAIN)?;
        let is_undrained = layout.drain == Drain::No;
        if is_undrained && layout.trigger == Trigger::Level {
            layout.trigger = Trigger::Edge;
        }
        let has_processes = self.workers()? == Workers::Processes;
        let is_shared = layout.sharing == Sharing::Shared;
        let reason = match layout.channel {
            _ if layout.scope == Scope::Private && has_processes => {
                "a private futex cannot reach another process; try: --set workers=threads"
            }
            _ if is_shared && has_processes && self.primitive()? == Primitive::Kqueue => {
                "a kqueue cannot reach another process; try: --set workers=threads"
            }
            _ if is_undrained && layout.trigger == Trigger::Oneshot => {
                "what is never read needs an edge trigger; try: --set trigger=edge"
            }
            Channel::Pipe if is_undrained => {
                "a pipe that is never read fills up; try: --set channel=eventfd"
            }
            Channel::User if has_processes => {
                "EVFILT_USER cannot reach another process; try: --set workers=threads"
            }
            Channel::User if layout.trigger != Trigger::Level || is_shared => {
                "EVFILT_USER has no choice of trigger or instance"
            }
            _ => return Ok(layout),
        };
        Err(Error::Unavailable(reason.into()))
    }

    /// Whether it asks for what only [`platform::waitset::Pooled`] can do.
    pub fn is_pooled(&self) -> Result<bool> {
        let layout = self.layout()?;
        let is_special = layout.sharing == Sharing::Shared
            || layout.drain == Drain::No
            || layout.trigger == Trigger::Oneshot;
        Ok(is_special && self.primitive()?.has_instance())
    }

    /// Call it once, before any worker starts.
    pub fn size_the_futex_hash(&self) -> Result<()> {
        let Some(buckets) = self.get(BUCKETS)? else { return Ok(()) };
        match self.layout()?.scope {
            Scope::Private => futex_hash::resize(buckets),
            _ => Err(Error::Unavailable(
                "only private futexes use the private hash; try: --set scope=private".into(),
            )),
        }
    }

    /// Makes room for descriptors that the workers will open for themselves.
    pub fn need_descriptors(&self, in_all: usize, most_in_one: usize) -> Result<()> {
        limits::need_descriptors(match self.workers()? {
            Workers::Threads => in_all,
            Workers::Processes => most_in_one,
        })
    }

    pub fn case(&self) -> &crate::model::case::CaseId {
        &self.orders.request.case
    }

    pub fn extras(&self) -> &Extras {
        &self.orders.request.extras
    }

    pub fn scratch(&self) -> Result<&Path> {
        self.orders.scratch.as_deref().ok_or_else(unknown_case)
    }

    /// For how long it may go on for the sake of a percentile, or wait for a server.
    pub fn spare_time(&self) -> Duration {
        self.orders.patience / 2
    }

    pub fn seed(&self) -> u64 {
        self.orders.request.seed
    }

    pub fn clock(&self) -> clock::Quality {
        self.orders.clock
    }

    /// Fails if the clock is too coarse to tell when this much time has passed.
    pub fn need_to_time(&self, time: Duration) -> Result<Duration> {
        let step = self.clock().resolution;
        if time.is_zero() || time >= MIN_CLOCK_STEPS * step {
            Ok(time)
        } else {
            Err(Error::Unavailable(coarse_clock(step)))
        }
    }

    /// Where the system does not tell, the smallest in use.
    pub fn cacheline_bytes(&self) -> usize {
        self.orders.cacheline_bytes.unwrap_or(64)
    }

    pub fn cpus_of(&self, index: usize, position: Position) -> CpuSet {
        let cpu = match self.pinning {
            Pinning::Unpinned => return self.orders.cpus.clone(),
            Pinning::Lanes(lanes) => lanes[position.lane % lanes.len()][position.role as usize],
            Pinning::Spread(cpus) => cpus[index % cpus.len()],
        };
        CpuSet::from_iter([cpu])
    }

    /// All that the run may use.
    pub fn cpus_allowed(&self) -> CpuSet {
        self.orders.cpus.clone()
    }

    /// All the CPUs that these workers may run on.
    pub fn cpus_for(&self, positions: &[Position]) -> CpuSet {
        if *self.pinning == Pinning::Unpinned {
            return self.orders.cpus.clone();
        }
        let each = positions.iter().enumerate().map(|(index, &at)| self.cpus_of(index, at));
        each.filter_map(|cpus| cpus.first()).collect()
    }

    /// The time that these workers are given.
    pub fn duration_for(&self, positions: &[Position]) -> Duration {
        let per_cpu = match positions.len() {
            ..=2 => 0,
            workers => workers.div_ceil(self.cpus_for(positions).len()),
        };
        let shares =
            MIN_SHARE * per_cpu as u32 + MIN_UNDER_LOAD * self.get(LOAD).unwrap_or(0) as u32;
        self.duration.max(shares).max(CLOCK_STEPS * self.clock().resolution)
    }

    /// Starts one worker per position, each of which must measure once. The first must lead.
    pub fn run(
        &self,
        positions: Vec<Position>,
        work: impl Fn(&mut Worker<'_>) -> Result<()> + Sync,
    ) -> Result<Totals> {
        self.run_workers(positions, &work)
    }

    /// Not generic, so that the program holds one copy and not one per case.
    fn run_workers(
        &self,
        positions: Vec<Position>,
        work: &(dyn Fn(&mut Worker<'_>) -> Result<()> + Sync),
    ) -> Result<Totals> {
        let placement = self.get(PLACEMENT)?;
        let suits_one =
            matches!(placement, Placement::SameCpu | Placement::Unpinned | Placement::Spread);
        if positions.len() == 1 && !suits_one {
            return Err(Error::Unavailable(format!("a lone worker cannot be placed {placement}")));
        }
        let kind = self.workers()?;
        let count = positions.len();
        let cpus = self.cpus_for(&positions);
        self.get(POLICY)?.check_room(count.min(cpus.len()))?;
        let load = Load::new(self.get(LOAD)?, &cpus, *self.pinning != Pinning::Unpinned, count)?;
        let crew = Crew::new(
            &positions,
            cpus.clone(),
            self.duration_for(&positions),
            self.instrument,
            self.get(POLICY)?,
            kind,
            load,
        )?;
        let load = &crew.load;
        if load.workers() > 0 && kind == Workers::Threads && !usage::switches_are_per_thread() {
            let reason =
                "this system would count the load's switches too; try: --set workers=processes";
            return Err(Error::Unavailable(reason.into()));
        }
        // The load starts first, so that it is there from the first op.
        let body = |number: usize| {
            let Some(index) = number.checked_sub(load.workers()) else {
                return load.keep_busy(number).map(|()| None);
            };
            let account =
                crew.work(index, positions[index], &self.cpus_of(index, positions[index]), work)?;
            load.one_has_finished();
            Ok(Some(account))
        };
        let fail = |error: &Error| reply(&error.clone().into());
        let accounts =
            workers::run(kind, ForkPermit::if_alone(), load.workers() + count, body, fail)?;
        let accounts = accounts.into_iter().flatten().collect();
        crew.check_unbroken()?;
        Ok(Totals::new(&positions, accounts, kind, cpus, load.progress()))
    }
}
