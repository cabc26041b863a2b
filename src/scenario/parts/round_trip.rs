//! Two workers that wake each other in turn.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use platform::shared::{Padded, Shared};
use platform::{Result, Slot, WaitSet};

use super::alarm::Alarm;
use crate::trial::{Pace, Role, Work, Worker};

/// How a leader tells its followers that a phase is over. It has a cacheline
/// to itself and is written once, so watching it costs nothing. The wake that
/// follows orders it.
#[derive(Default)]
pub struct Finish {
    phase: Padded<AtomicU8>,
}

platform::plain!(Finish { phase });

impl Finish {
    pub fn for_lanes(lanes: usize) -> Result<Shared<Self>> {
        Shared::new(lanes)
    }

    pub fn declare(&self, pace: &Pace) {
        self.phase.0.store(pace.phase as u8, Relaxed);
    }

    #[inline]
    pub fn is_declared(&self, pace: &Pace) -> bool {
        self.phase.0.load(Relaxed) == pace.phase as u8
    }
}

/// Plays one role for one phase. `wake` wakes the other role.
#[inline]
pub fn play(
    role: Role,
    pace: &mut Pace,
    finish: &Finish,
    wake: impl Fn() -> Result<()>,
    mut wait: impl FnMut() -> Result<()>,
) -> Result<Work> {
    match role {
        Role::Leader => {
            let ops = pace.repeat_blocking(|| {
                wake()?;
                wait()
            })?;
            finish.declare(pace);
            wake()?;
            Ok(Work { ops, waits: ops, ..Work::default() })
        }
        Role::Follower => {
            let mut waits = 1;
            wait()?;
            while !finish.is_declared(pace) {
                wake()?;
                wait()?;
                waits += 1;
            }
            Ok(Work { waits, ..Work::default() })
        }
    }
}

/// Plays through a wait set, in which each worker has the slot of its index.
pub fn through<W: WaitSet>(
    set: &W,
    alarm: &Alarm,
    finish: &[Finish],
    worker: &mut Worker<'_>,
) -> Result<()> {
    let position = worker.position;
    let partner = Slot(worker.index ^ 1);
    let mut waiter = set.attach(Slot(worker.index))?;
    worker.measure(|pace| {
        play(
            position.role,
            pace,
            &finish[position.lane],
            || set.wake(partner),
            || alarm.wait(set, &mut waiter),
        )
    })
}
