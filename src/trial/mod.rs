//! Runs one case once, in this process. `launch` starts such processes.

mod gate;
mod latencies;
mod measurement;
mod pace;
mod tally;
mod worker;

use std::io::Write;
use std::str::FromStr;
use std::time::Duration;

pub use latencies::{Latencies, Log};
pub use measurement::{Load, Measurement, Outcome};
use nix::unistd::Pid;
pub use pace::{Pace, Phase};
use platform::cpu::{CpuId, CpuSet};
use platform::workers::{self, Workers};
use platform::{Error, Layout, Result, Scope, affinity, counters, limits, process};
use serde::{Deserialize, Serialize};
pub use tally::{Tally, Work};
pub use worker::{Seat, Side, Worker};

use crate::case::CaseId;
use crate::plan::Placement;
use crate::primitive::Primitive;
use crate::scenario::param::{CHANNEL, PLACEMENT, Param, SCOPE, SETS, STRIDE, WORKERS};
use crate::scenario::{Scenario, unknown_case};

/// Workers that share a CPU get about this long each at the least. In less
/// than a time slice, the one that started first would be all that is measured.
const LEAST_SHARE: Duration = Duration::from_millis(2);

/// A request for one trial. It passes between releases, as part of the protocol.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub case: CaseId,
    /// The CPUs to choose from, if not all that are allowed.
    pub cpus: Option<CpuSet>,
    pub duration: Duration,
    /// How much longer a trial may take before it counts as stuck.
    pub timeout: Duration,
    /// Whether to read counters instead of the time.
    pub counting: bool,
    pub seed: u64,
}

impl Request {
    /// How long to wait for the answer.
    pub fn patience(&self) -> Duration {
        self.timeout + 4 * self.duration + crate::scenario::allowance(&self.case)
    }
}

/// A request with what its launcher has worked out, so that a trial starts quickly.
#[derive(Debug, Serialize, Deserialize)]
pub struct Orders {
    pub request: Request,
    pub parent: i32,
    pub cpus: CpuSet,
    /// The leader's and the follower's CPU in each lane; none if unpinned.
    pub lanes: Vec<[CpuId; 2]>,
    pub cacheline_bytes: Option<usize>,
}

/// What a scenario sees of its trial.
pub struct Trial<'a> {
    pub primitive: Primitive,
    orders: &'a Orders,
}

impl Trial<'_> {
    pub fn get_if_present<T: FromStr>(&self, param: Param<T>) -> Result<Option<T>> {
        let value = self.orders.request.case.get(param.spec.key);
        value.map(|value| value.parse().map_err(|_| unknown_case())).transpose()
    }

    pub fn get<T: FromStr>(&self, param: Param<T>) -> Result<T> {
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
        if layout.scope == Scope::Private && self.workers()? == Workers::Processes {
            let reason = "a private futex cannot reach another process; try: --set workers=threads";
            return Err(Error::Unavailable(reason.into()));
        }
        Ok(layout)
    }

    /// Makes room for descriptors that the workers will open for themselves.
    pub fn need_descriptors(&self, in_all: usize, most_in_one: usize) -> Result<()> {
        limits::need_descriptors(match self.workers()? {
            Workers::Threads => in_all,
            Workers::Processes => most_in_one,
        })
    }

    pub fn is_counting(&self) -> bool {
        self.orders.request.counting
    }

    pub fn seed(&self) -> u64 {
        self.orders.request.seed
    }

    pub fn cpu_count(&self) -> usize {
        self.orders.cpus.len()
    }

    /// Where the system does not tell, the smallest in use.
    pub fn cacheline_bytes(&self) -> usize {
        self.orders.cacheline_bytes.unwrap_or(64)
    }

    /// The time that was asked for.
    pub fn duration(&self) -> Duration {
        self.orders.request.duration
    }

    /// The time that this many workers are given.
    fn duration_for(&self, workers: usize) -> Duration {
        let per_cpu = if workers > 2 { workers.div_ceil(self.cpu_count()) } else { 0 };
        self.duration().max(LEAST_SHARE * per_cpu as u32)
    }

    fn cpus_of(&self, seat: Seat) -> CpuSet {
        match &self.orders.lanes[..] {
            [] => self.orders.cpus.clone(),
            lanes => CpuSet::from_iter([lanes[seat.lane % lanes.len()][seat.side as usize]]),
        }
    }

    /// Starts one worker per seat, each of which must call [`Worker::measure`] once.
    pub fn run(
        &self,
        seats: Vec<Seat>,
        work: impl Fn(&mut Worker<'_>) -> Result<()> + Sync,
    ) -> Result<Tally> {
        let placement = self.get(PLACEMENT)?;
        if seats.len() == 1 && !matches!(placement, Placement::SameCpu | Placement::Unpinned) {
            return Err(Error::Unavailable(format!("a lone worker cannot be placed {placement}")));
        }
        let cpus: Vec<CpuSet> = seats.iter().map(|&seat| self.cpus_of(seat)).collect();
        let kind = self.workers()?;
        let crew =
            worker::Crew::new(seats.len(), self.duration_for(seats.len()), self.is_counting())?;
        let body = |index: usize| crew.work(index, seats[index], &cpus[index], &work);
        let accounts = workers::run(kind, seats.len(), body, |error| reply(&error.clone().into()))?;
        crew.check_unbroken()?;
        Ok(Tally::new(accounts, kind, cpus.iter().flat_map(CpuSet::iter).collect()))
    }
}

fn perform(orders: &Orders) -> Result<Measurement> {
    process::die_with_parent(Pid::from_raw(orders.parent))?;
    let allowed = affinity::allowed()?;
    if !orders.cpus.is_subset(&allowed) {
        let reason = format!("the allowed CPUs shrank from {} to {allowed}", orders.cpus);
        return Err(Error::Disturbed(reason));
    }
    if orders.request.counting {
        counters::prepare();
    }
    let (scenario, primitive) = Scenario::of(&orders.request.case)?;
    let mut measured = (scenario.run)(&Trial { primitive, orders })?;
    if orders.request.counting {
        measured.keep_only_counters();
    }
    Ok(measured)
}

/// Writes one line in one call, since several failing workers may do so at once.
fn reply(outcome: &Outcome) {
    let line = serde_json::to_string(outcome).expect("an outcome is plain data") + "\n";
    // If the launcher has gone, there is nobody to tell.
    let _ = std::io::stdout().write_all(line.as_bytes());
}

/// The whole life of a trial's process.
pub fn main(orders: &str) -> anyhow::Result<()> {
    let outcome = perform(&serde_json::from_str(orders)?);
    reply(&outcome.map_or_else(Outcome::from, |measured| Outcome::Measured(measured.into())));
    Ok(())
}
