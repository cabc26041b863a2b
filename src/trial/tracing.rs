//! A trial beside the scheduler's tracepoints, in which each waiter notes its wakeups.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use platform::clock::Timestamp;
use platform::cpu::CpuSet;
use platform::shared::Shared;
use platform::trace::{Recording, ThreadId};
use platform::{Error, Result};

use super::wakeups::{Timeline, Wakeup};
use crate::model::outcome::Measurement;

const MAX_WAKEUPS: usize = 1 << 18;

/// Their number, and then three words for each. It is there before any worker is forked.
static NOTES: OnceLock<Shared<AtomicU64>> = OnceLock::new();

pub fn note_wakeup(Wakeup { waiter, woken, returned }: Wakeup) {
    let Some(notes) = NOTES.get() else { return };
    let start = 1 + 3 * notes[0].fetch_add(1, Relaxed) as usize;
    for (word, value) in
        notes.get(start..).unwrap_or_default().iter().zip([waiter.into(), woken.0, returned.0])
    {
        word.store(value, Relaxed);
    }
}

/// Adds the parts of the wakeups to what `run` measures. Call it once.
pub fn trace(cpus: &CpuSet, run: impl FnOnce() -> Result<Measurement>) -> Result<Measurement> {
    let room = Shared::new(1 + 3 * MAX_WAKEUPS)?;
    let notes = NOTES.get_or_init(|| room);
    let recording = Recording::start(cpus)?;
    let mut measured = run()?;
    let records = recording.finish();
    let timed = measured
        .timed_part
        .take()
        .ok_or_else(|| Error::Unavailable("the workers' ids cannot be read from /proc".into()))?;
    let mut wakeups = Vec::new();
    for words in notes[1..].chunks(3).take(notes[0].load(Relaxed) as usize) {
        let [waiter, woken, returned] = [0, 1, 2].map(|index| words[index].load(Relaxed));
        if (timed.span_ns[0]..timed.span_ns[1]).contains(&woken) {
            wakeups.push(Wakeup {
                waiter: waiter as ThreadId,
                woken: Timestamp(woken),
                returned: Timestamp(returned),
            });
        }
    }
    let too_few = || Error::Disturbed("too few waits slept while the scheduler was traced".into());
    let (parts, holders) =
        Timeline::of(&records, &timed.all_threads).explain(&wakeups).ok_or_else(too_few)?;
    measured.details.parts = parts;
    measured.details.breakdowns.push(holders);
    Ok(measured)
}
