//! Does a case's primitive keep the contract of [`WaitSet`]? Nothing here is timed.
//!
//! Two workers pass a number back and forth. Each writes it before its wake, so a wait that ends
//! too soon finds the old one. A wake that is lost hangs the trial, and the launcher reports that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::yield_now;
use std::time::Duration;

use platform::shared::Shared;
use platform::{Error, Result, Slot, WaitSet};

use super::parts::breaches::Breaches;
use super::parts::wait_set::with_wait_set;
use crate::model::fault::Check;
use crate::model::outcome::Measurement;
use crate::model::primitive::Primitive;
use crate::trial::{Pace, Phase, Position, Role, Trial, Work};

/// It makes the first number of round trips in any case, and goes on to the second if it has the time.
const ROUND_TRIPS: [u64; 2] = [10, 5000];
/// Whole milliseconds go to other calls than finer timeouts do.
const TIMEOUTS: [Duration; 2] = [Duration::from_millis(1), Duration::from_micros(200)];
const DISMISSAL: u64 = u64::MAX;
const LEADER: Slot = Slot(0);
const FOLLOWER: Slot = Slot(1);

pub fn check(trial: &Trial<'_>) -> Result<Measurement> {
    with_wait_set!(run, trial)
}

fn run<W: WaitSet>(trial: &Trial<'_>) -> Result<Measurement> {
    let pair = Pair {
        set: W::create(2, trial.layout()?)?,
        numbers: Shared::new(2)?,
        breaches: Breaches::new(trial)?,
    };
    let totals = trial.run(Position::pairs(1), |worker| {
        let role = worker.position.role;
        let mut waiter = pair.set.attach(Slot(worker.index))?;
        worker.measure(|pace| match role {
            _ if pace.phase != Phase::Timed => Ok(Work::default()),
            Role::Leader => pair.lead(pace, &mut waiter),
            Role::Follower => pair.follow(&mut waiter),
        })
    })?;
    let mut measured = Measurement { ops: totals.work().ops, ..Measurement::default() };
    measured.checked.push(Check::Contract);
    pair.breaches.add_to(measured)
}

struct Pair<W> {
    set: W,
    /// The last that was sent to each slot.
    numbers: Shared<AtomicU64>,
    breaches: Breaches,
}

impl<W: WaitSet> Pair<W> {
    fn send(&self, slot: Slot, number: u64) -> Result<()> {
        self.numbers[slot.0].store(number, Relaxed);
        self.set.wake(slot)
    }

    fn receive(&self, slot: Slot, waiter: &mut W::Waiter<'_>) -> Result<u64> {
        self.set.wait(waiter)?;
        Ok(self.numbers[slot.0].load(Relaxed))
    }

    fn lead(&self, pace: &mut Pace, waiter: &mut W::Waiter<'_>) -> Result<Work> {
        // A wake that comes before its wait is kept, and ends no further one.
        self.set.wake(LEADER)?;
        self.set.wait(waiter)?;
        for timeout in TIMEOUTS {
            let began = pace.now();
            match self.set.wait_for(waiter, timeout) {
                Err(Error::Unavailable(_)) => {}
                waited => self.breaches.expect_expiry(waited?, timeout, pace.now() - began),
            }
        }
        let [least, most] = ROUND_TRIPS;
        let mut ops = 0;
        let mut now = pace.now();
        while ops < least || (ops < most && !pace.is_past(now)) {
            ops += 1;
            self.send(FOLLOWER, ops)?;
            if self.receive(LEADER, waiter)? != ops {
                self.breaches.note_no_wake();
                break;
            }
            now = pace.now();
        }
        self.send(FOLLOWER, DISMISSAL)?;
        Ok(Work { ops, ..Work::default() })
    }

    fn follow(&self, waiter: &mut W::Waiter<'_>) -> Result<Work> {
        let mut last = 0;
        loop {
            let number = self.receive(FOLLOWER, waiter)?;
            if number == DISMISSAL {
                return Ok(Work::default());
            }
            if number == last {
                self.breaches.note_no_wake();
                yield_now();
            } else {
                last = number;
                self.send(LEADER, number)?;
            }
        }
    }
}
