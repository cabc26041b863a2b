//! Splits wakeups into their parts, by what the scheduler has recorded.

use std::collections::{BTreeMap, HashMap};

use platform::clock::Timestamp;
use platform::cpu::CpuId;
use platform::trace::{Happening, Occupant, Record, ThreadId};
use strum::VariantArray;

use crate::model::details::{Breakdown, Part, PartTimes};
use crate::model::metric::Unit;
use crate::model::outcome::percentile;

const MIN_WAKEUPS: usize = 5;
/// One wakeup in so many is called slow.
const SLOW: usize = 100;

/// From just before a wake until its wait had returned.
#[derive(Clone, Copy)]
pub struct Wakeup {
    pub waiter: ThreadId,
    pub woken: Timestamp,
    pub returned: Timestamp,
}

/// A wakeup whose waiter really slept.
struct Chain {
    /// The beginning of each part, and the end of the last.
    times: [Timestamp; 5],
    wakers_cpu: CpuId,
    waiters_cpu: CpuId,
}

impl Chain {
    fn nanoseconds(&self, part: Part) -> f64 {
        let [first, last] =
            if part == Part::Whole { [0, 4] } else { [part as usize, part as usize + 1] };
        (self.times[last] - self.times[first]).as_nanos() as f64
    }
}

pub struct Timeline<'a> {
    workers: &'a [ThreadId],
    /// For each thread: when it was found asleep, when it was enqueued, and when it got a CPU.
    steps: HashMap<ThreadId, [Vec<&'a Record>; 3]>,
    /// For each CPU: who had it, and until when.
    turns: HashMap<CpuId, Vec<(Timestamp, &'a Occupant)>>,
}

impl<'a> Timeline<'a> {
    /// The records are in the order of time.
    pub fn of(records: &'a [Record], workers: &'a [ThreadId]) -> Self {
        let mut timeline = Self { workers, steps: HashMap::new(), turns: HashMap::new() };
        for record in records {
            let (thread, step) = match &record.happening {
                Happening::Waking(thread) => (Some(*thread), 0),
                Happening::Enqueued(thread) => (Some(*thread), 1),
                Happening::Switch { from, to } => {
                    timeline.turns.entry(record.cpu).or_default().push((record.time, from));
                    (*to, 2)
                }
            };
            if let Some(thread) = thread {
                timeline.steps.entry(thread).or_default()[step].push(record);
            }
        }
        timeline
    }

    fn chain(&self, wakeup: &Wakeup) -> Option<Chain> {
        let [wakings, enqueuings, arrivals] = self.steps.get(&wakeup.waiter)?;
        let first_from = |records: &[&'a Record], time: Timestamp| {
            let found = records.get(records.partition_point(|record| record.time < time))?;
            (found.time <= wakeup.returned).then_some(*found)
        };
        let waking = first_from(wakings, wakeup.woken)?;
        let enqueued = first_from(enqueuings, waking.time)?;
        let arrival = first_from(arrivals, enqueued.time)?;
        Some(Chain {
            times: [wakeup.woken, waking.time, enqueued.time, arrival.time, wakeup.returned],
            wakers_cpu: waking.cpu,
            waiters_cpu: arrival.cpu,
        })
    }

    fn name(&self, occupant: &Occupant) -> String {
        match occupant {
            Occupant::Idle => "nobody: it was leaving idle".into(),
            Occupant::Load => "our load".into(),
            Occupant::KernelThread(name) => format!("the kernel's {name}"),
            Occupant::Thread(Some(thread)) if self.workers.contains(thread) => "a worker".into(),
            Occupant::Thread(_) => "another program".into(),
        }
    }

    /// Charges a stretch of one CPU's time to those who had it. It must end in a worker's turn.
    fn charge(
        &self,
        cpu: CpuId,
        mut from: Timestamp,
        until: Timestamp,
        accounts: &mut BTreeMap<String, f64>,
    ) {
        let turns = self.turns.get(&cpu).map_or(&[][..], Vec::as_slice);
        for &(end, occupant) in &turns[turns.partition_point(|&(end, _)| end <= from)..] {
            if end > until {
                break;
            }
            *accounts.entry(self.name(occupant)).or_default() += (end - from).as_nanos() as f64;
            from = end;
        }
        *accounts.entry("a worker".into()).or_default() += (until - from).as_nanos() as f64;
    }

    /// The times of the parts, and who had the CPU during the slow wakeups.
    pub fn explain(&self, wakeups: &[Wakeup]) -> Option<(Vec<PartTimes>, Breakdown)> {
        let mut chains: Vec<Chain> =
            wakeups.iter().filter_map(|wakeup| self.chain(wakeup)).collect();
        if chains.len() < MIN_WAKEUPS {
            return None;
        }
        let mut parts = Vec::new();
        for &part in Part::VARIANTS {
            let mut times: Vec<f64> = chains.iter().map(|chain| chain.nanoseconds(part)).collect();
            times.sort_unstable_by(f64::total_cmp);
            parts.push(PartTimes {
                part,
                p50_ns: percentile(&times, 2),
                p99_ns: (times.len() >= 100).then(|| percentile(&times, 100)),
                mean_ns: (times.iter().sum::<f64>() / times.len() as f64).round(),
            });
        }
        chains.sort_unstable_by(|a, b| {
            b.nanoseconds(Part::Whole).total_cmp(&a.nanoseconds(Part::Whole))
        });
        chains.truncate(chains.len().div_ceil(SLOW));
        let mut accounts = BTreeMap::new();
        for Chain { times, wakers_cpu, waiters_cpu } in &chains {
            self.charge(*wakers_cpu, times[0], times[1], &mut accounts);
            self.charge(*waiters_cpu, times[1], times[4], &mut accounts);
        }
        let rows = accounts.into_iter().map(|(name, time)| (name, time / chains.len() as f64));
        Some((
            parts,
            Breakdown::new("who had the CPU, in the slowest 1%", Unit::Nanoseconds, rows).ranked(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAITER: ThreadId = 7;

    /// The parts take 1, 2, `runnable` and 4 us. Until the waiter runs, `holder` has its CPU.
    fn wake(at: u64, runnable: u64, holder: Occupant, records: &mut Vec<Record>) -> Wakeup {
        let time = |micros| Timestamp(1000 * (at + micros));
        records.extend([
            Record { time: time(1), cpu: CpuId(0), happening: Happening::Waking(WAITER) },
            Record { time: time(3), cpu: CpuId(1), happening: Happening::Enqueued(WAITER) },
            Record {
                time: time(3 + runnable),
                cpu: CpuId(1),
                happening: Happening::Switch { from: holder, to: Some(WAITER) },
            },
        ]);
        Wakeup { waiter: WAITER, woken: time(0), returned: time(7 + runnable) }
    }

    #[test]
    fn the_parts_add_up_and_the_slowest_wakeup_is_charged_to_who_had_the_cpu() {
        for (holder, name) in
            [(Occupant::Load, "our load"), (Occupant::Thread(Some(99)), "another program")]
        {
            let mut records = Vec::new();
            let mut wakeups: Vec<_> =
                (0..99).map(|number| wake(100 * number, 3, Occupant::Idle, &mut records)).collect();
            wakeups.push(wake(10_000, 3003, holder, &mut records));
            // This one never slept.
            wakeups.push(Wakeup {
                waiter: WAITER,
                woken: Timestamp(50_000),
                returned: Timestamp(50_100),
            });
            let (parts, holders) = Timeline::of(&records, &[WAITER]).explain(&wakeups).unwrap();
            assert!(parts.iter().map(|part| part.p50_ns).eq([1e3, 2e3, 3e3, 4e3, 10e3]));
            assert!(parts.iter().map(|part| part.mean_ns).eq([1e3, 2e3, 33e3, 4e3, 40e3]));
            assert_eq!(holders.rows, [(name.into(), 3005e3), ("a worker".into(), 5e3)]);
        }
    }
}
