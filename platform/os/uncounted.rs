//! Where there are no perf events, each count is absent.

use nix::unistd::Pid;
use strum::EnumCount;

use crate::counters::{Calls, Counts, Event, Instrument, Uncounted};

pub fn prepare_counters() {}

pub fn call_name(number: u32) -> String {
    number.to_string()
}

pub struct Counters(());

impl Counters {
    pub fn open(_: Instrument, _thread: Option<Pid>) -> Self {
        Self(())
    }

    pub fn of_programs(_: Instrument) -> Self {
        Self(())
    }

    pub fn start(&mut self) {}

    pub fn calls(&self) -> Option<Calls> {
        None
    }

    pub fn stop(&mut self, _clock_reads: u64) -> Counts {
        [Err(Uncounted::NotLinux); Event::COUNT]
    }
}

pub enum TaskClock {}

impl TaskClock {
    pub fn of_programs() -> Option<Self> {
        None
    }

    pub fn read(&mut self) -> Option<std::time::Duration> {
        match *self {}
    }
}

pub fn name_as_load() {}

pub enum Recording {}

impl Recording {
    pub fn start(_: &crate::cpu::CpuSet) -> crate::Result<Self> {
        Err(crate::Error::Unavailable("it needs Linux's tracepoints".into()))
    }

    pub fn finish(self) -> Vec<crate::trace::Record> {
        match self {}
    }
}
