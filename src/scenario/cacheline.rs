//! Do semaphores that share a cacheline slow each other, and does it still
//! matter once workers sleep?
//!
//! One op is that of `uncontended`, made by two neighbours at once, or that of
//! `pingpong` between them.

use platform::{Error, Result, Semaphores, Slot, Stride};

use super::parts::alarm::Alarm;
use super::parts::round_trip::{self, Finish};
use super::uncontended;
use crate::model::metric::Metric;
use crate::model::param::{APART, PATH, POLICY, Path, SCOPE, STRIDE, WORKERS};

use crate::model::outcome::Measurement;
use crate::model::primitive::{Primitive, dispatch};
use crate::trial::{Position, Scenario, Subject, Trial, unknown_case};

pub const SCENARIO: Scenario = Scenario {
    name: "cacheline",
    op: "an op of uncontended or of pingpong (blocking), by neighbours on different CPUs",
    headline: Metric::NsPerOp,
    params: &[
        WORKERS.spec,
        APART,
        SCOPE.spec,
        PATH.spec.preset("uncontended,blocking"),
        STRIDE.spec.preset("128,64,packed"),
        POLICY.spec,
    ],
    subject: Subject::Primitives {
        takes: Primitive::lives_in_user_memory,
        usual: Primitive::WAIT_SETS,
        run: |trial| dispatch!(trial.primitive()?, M => Err(unknown_case()), S => run::<S>(trial)),
    },
};

fn run<S: Semaphores>(trial: &Trial<'_>) -> Result<Measurement> {
    if trial.cpus_for(&Position::pairs(1)).len() < 2 {
        return Err(Error::Unavailable("cacheline needs two different CPUs".into()));
    }
    let set = S::create(2, trial.layout()?)?;
    check_layout(&set, trial)?;
    let alarm = Alarm::of(trial)?;
    let finish = Finish::for_lanes(1)?;
    Ok(match trial.get(PATH)? {
        Path::Uncontended => trial
            .run(Position::pairs(1), |worker| uncontended::wake_self(&set, worker))?
            .uncontended(),
        Path::Blocking => trial
            .run(Position::pairs(1), |worker| round_trip::through(&set, &alarm, &finish, worker))?
            .blocking(1),
    })
}

/// Packed neighbours that straddle two lines would show no effect.
fn check_layout<S: Semaphores>(set: &S, trial: &Trial<'_>) -> Result<()> {
    let line = trial.cacheline_bytes();
    let (first, second) = set.extent(Slot(0)).zip(set.extent(Slot(1))).ok_or_else(unknown_case)?;
    let together = first.start / line == (second.end - 1) / line;
    match trial.get(STRIDE)? {
        Stride::Packed if !together => Err(Error::Unavailable(format!(
            "two packed semaphores do not fit a {line}-byte cacheline"
        ))),
        Stride::Bytes128 if together => {
            Err(Error::Unavailable(format!("128 bytes do not leave a {line}-byte cacheline")))
        }
        _ => Ok(()),
    }
}
