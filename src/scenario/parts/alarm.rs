//! The parameter `timeout` of a wait that is meant to be woken in time.

use std::time::Duration;

use platform::latch::Sleep;

use platform::waitset::WakeFd;
use platform::{Multiplexer, Result, WaitSet, Waited};

use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::TIMEOUT;
use crate::trial::{Totals, Trial, count_expiry};

/// Arms each wait, if the case has a timeout. A wait that expires all the same is counted, and made again.
pub struct Alarm {
    pub timeout: Option<Duration>,
}

impl Alarm {
    pub fn of(trial: &Trial<'_>) -> Result<Self> {
        let timeout = trial.get(TIMEOUT)?;
        Ok(Self { timeout })
    }

    #[inline(always)]
    fn until_woken(&self, mut wait: impl FnMut() -> Result<Waited>) -> Result<()> {
        while wait()? == Waited::Expired {
            count_expiry();
        }
        Ok(())
    }

    #[inline(always)]
    pub fn wait<W: WaitSet>(&self, set: &W, waiter: &mut W::Waiter<'_>) -> Result<()> {
        let Some(timeout) = self.timeout else { return set.wait(waiter) };
        self.until_woken(|| set.wait_for(waiter, timeout))
    }

    #[inline(always)]
    pub fn wait_in<M: Multiplexer>(&self, wake_fd: &WakeFd, set: &mut M::Set<'_>) -> Result<()> {
        let Some(timeout) = self.timeout else { return wake_fd.wait_in::<M>(set) };
        self.until_woken(|| wake_fd.wait_in_for::<M>(set, timeout))
    }

    #[inline(always)]
    pub fn sleep(&self, sleep: &mut impl Sleep) -> Result<()> {
        self.until_woken(|| sleep.sleep(self.timeout))
    }

    pub fn add_expiries(&self, totals: &Totals, mut measured: Measurement) -> Measurement {
        if self.timeout.is_some() {
            measured.set_per_op(Metric::ExpiriesPerOp, totals.expiries());
        }
        measured
    }
}
