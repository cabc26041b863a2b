//! Where workers note that a wait has broken its contract. They go on, so that the trial has its figures.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use platform::shared::Shared;
use platform::{Error, Result, Waited};

use crate::model::fault::{Fault, FaultKind};
use crate::model::outcome::Measurement;
use crate::trial::Trial;

/// A timeout may go by another clock than ours, and be rounded to its steps.
const MIN_SHARE_OF_TIMEOUT: f64 = 0.98;
const MAX_CLOCK_DIFFERENCE: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Flags {
    no_wake: AtomicBool,
    early_timeout: AtomicBool,
}

platform::plain!(Flags { no_wake, early_timeout });

pub struct Breaches {
    flags: Shared<Flags>,
    clock_step: Duration,
    began: (Instant, SystemTime),
}

pub fn no_wake() -> Fault {
    Fault::new(FaultKind::NoWake, "a wait ended without a wake")
}

impl Breaches {
    pub fn new(trial: &Trial<'_>) -> Result<Self> {
        let began = (Instant::now(), SystemTime::now());
        Ok(Self { flags: Shared::new(1)?, clock_step: trial.clock().resolution, began })
    }

    pub fn note_no_wake(&self) {
        self.flags[0].no_wake.store(true, Relaxed);
    }

    /// For a wait that nobody has woken.
    #[inline]
    pub fn expect_expiry(&self, waited: Waited, timeout: Duration, taken: Duration) {
        let taken = taken + self.clock_step;
        if waited == Waited::Woken {
            self.note_no_wake();
        } else if taken < timeout && taken < timeout.mul_f64(MIN_SHARE_OF_TIMEOUT) {
            self.flags[0].early_timeout.store(true, Relaxed);
        }
    }

    pub fn add_to(&self, mut measured: Measurement) -> Result<Measurement> {
        if self.flags[0].no_wake.load(Relaxed) {
            measured.faults.push(no_wake());
        }
        if self.flags[0].early_timeout.load(Relaxed) {
            // POSIX's timeouts go by the time of day.
            let by_the_day = self.began.1.elapsed().unwrap_or_default();
            if by_the_day > self.began.0.elapsed() + MAX_CLOCK_DIFFERENCE {
                return Err(Error::Disturbed("the clock was put forward".into()));
            }
            let fault = Fault::new(FaultKind::EarlyTimeout, "a wait expired before its timeout");
            measured.faults.push(fault);
        }
        Ok(measured)
    }
}
