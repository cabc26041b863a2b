//! How far apart are two CPUs?
//!
//! One op is a round trip between them: through a futex, or with both spinning on one cacheline,
//! which is the hardware's floor. `waitbench map` chooses the pairs.

use std::hint::spin_loop;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use platform::cpu::CpuId;
use platform::shared::{Padded, Shared};
use platform::waitset::Futex;
use platform::{Result, WaitSet};

use super::parts::alarm::Alarm;
use super::parts::round_trip::{self, Finish};
use crate::model::cpu_map::{EXCHANGE, Exchange, FROM, NAME, TO};
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::{PLACEMENT, WORKERS};
use crate::model::placement::Pinning;
use crate::model::primitive::Primitive;
use crate::trial::{Position, Role, Scenario, Subject, Trial};

pub const SCENARIO: Scenario = Scenario {
    name: NAME,
    op: "a round trip between two CPUs",
    headline: Metric::NsPerOp,
    params: &[WORKERS.spec, PLACEMENT.spec, EXCHANGE.spec, FROM.spec, TO.spec],
    subject: Subject::Primitives {
        takes: |primitive| primitive == Primitive::Futex,
        usual: &[],
        run,
    },
};

fn run(trial: &Trial<'_>) -> Result<Measurement> {
    let pinning = Pinning::Lanes(vec![[trial.get(FROM)?, trial.get(TO)?].map(CpuId)]);
    let trial = &trial.pinned(&pinning);
    let finish = Finish::for_lanes(1)?;
    if trial.get(EXCHANGE)? == Exchange::Sleeping {
        let set = Futex::create(2, trial.layout()?)?;
        let alarm = Alarm::of(trial)?;
        return Ok(trial
            .run(Position::pairs(1), |worker| round_trip::through(&set, &alarm, &finish, worker))?
            .blocking(1));
    }
    // It is odd while the follower has the turn. A dismissal leaves it so.
    let turn = Shared::<Padded<AtomicU64>>::new(1)?;
    let turn = &turn[0].0;
    let totals = trial.run(Position::pairs(1), |worker| {
        let role = worker.position.role;
        let own = u64::from(role == Role::Follower);
        let pass = || {
            turn.store(own ^ 1, Release);
            Ok(())
        };
        let wait = || {
            while turn.load(Acquire) != own {
                spin_loop();
            }
            Ok(())
        };
        worker.measure(|pace| {
            let work = round_trip::play(role, pace, &finish[0], pass, wait)?;
            if role == Role::Follower {
                pass()?;
            }
            Ok(work)
        })
    })?;
    Ok(totals.concurrent(1))
}
