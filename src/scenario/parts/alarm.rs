//! The parameter `timeout` of a wait that is meant to be woken in time.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use platform::latch::Sleep;
use platform::shared::Shared;
use platform::waitset::WakeFd;
use platform::{Multiplexer, Result, WaitSet, Waited};

use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::model::param::TIMEOUT;
use crate::trial::Trial;

/// Arms each wait, if the case has a timeout. A wait that expires all the same is counted, and made again.
pub struct Alarm {
    pub timeout: Option<Duration>,
    expiries: Shared<AtomicU64>,
}

impl Alarm {
    pub fn of(trial: &Trial<'_>) -> Result<Self> {
        let timeout =
            trial.get(TIMEOUT)?.0.map(|microseconds| Duration::from_micros(microseconds as u64));
        Ok(Self { timeout, expiries: Shared::new(1)? })
    }

    #[inline(always)]
    fn until_woken(&self, mut wait: impl FnMut() -> Result<Waited>) -> Result<()> {
        while wait()? == Waited::Expired {
            self.expiries[0].fetch_add(1, Relaxed);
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

    /// The count includes the warm-up.
    pub fn add_expiries(&self, mut measured: Measurement) -> Measurement {
        if self.timeout.is_some() {
            let ops = measured.ops + measured.warm_up_ops;
            measured.set(Metric::ExpiriesPerOp, self.expiries[0].load(Relaxed) as f64 / ops as f64);
        }
        measured
    }
}
