//! Samples every `sched_waking`, `sched_wakeup` and `sched_switch` of some CPUs.

use std::collections::HashMap;
use std::ffi::CStr;

use nix::unistd::Pid;
use perf_event::{Builder, Counter};

use super::ring_buffer::{RingBuffer, bytes_at};
use super::tracefs::{PERF_SAMPLE_RAW, PERF_TYPE_TRACEPOINT, Tracepoint};
use crate::clock::Timestamp;
use crate::cpu::{CpuId, CpuSet};
use crate::trace::{Happening, Occupant, Record, ThreadId};
use crate::{Error, Result, limits};

const LOAD: &CStr = c"waitbench-load";
const PERF_SAMPLE_TID_AND_TIME: u64 = 0b110;
const PF_KTHREAD: u64 = 0x20_0000;
/// Where a sample has the running thread, the time, and the tracepoint's data.
const THREAD: usize = 4;
const TIME: usize = 8;
const DATA: usize = 20;
/// For all the rings together, and the least and the most for one.
const BYTES: usize = 96 << 20;
const RING_BYTES: [usize; 2] = [128 << 10, 4 << 20];

pub fn name_as_load() {
    let _ = nix::sys::prctl::set_name(LOAD);
}

/// Tracepoints know a thread by the id that it has outside all namespaces.
type GlobalId = u32;

struct Source {
    cpu: CpuId,
    ring: RingBuffer,
    counter: Counter,
}

pub struct Recording {
    /// For each of the three tracepoints, one on each CPU.
    sources: [Vec<Source>; 3],
    /// Where the first two have the thread that is woken.
    woken: [usize; 2],
    /// Where the third has the old thread, its name, and the new thread.
    switched: [usize; 3],
}

fn open(id: u64, cpus: &CpuSet) -> Option<Vec<Source>> {
    let size = (1 << (BYTES / 3 / cpus.len()).ilog2()).clamp(RING_BYTES[0], RING_BYTES[1]);
    let mut sources = Vec::new();
    for cpu in cpus.iter() {
        let mut builder = Builder::new().any_pid().one_cpu(cpu.0);
        builder.exclude_kernel(false);
        let attributes = builder.attrs_mut();
        attributes.type_ = PERF_TYPE_TRACEPOINT;
        attributes.config = id;
        attributes.sample_type = PERF_SAMPLE_TID_AND_TIME | PERF_SAMPLE_RAW;
        attributes.__bindgen_anon_1.sample_period = 1;
        attributes.set_use_clockid(1);
        attributes.clockid = super::CLOCK.as_raw();
        let counter = builder.build().ok()?;
        sources.push(Source { cpu, ring: RingBuffer::of(&counter, size)?, counter });
    }
    Some(sources)
}

fn occupant(global: GlobalId, own: Option<ThreadId>, name: [u8; 16]) -> Occupant {
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
    let flags = own.and_then(|own| super::task::stat_field(Pid::from_raw(own as i32), 9));
    if global == 0 {
        Occupant::Idle
    } else if name == LOAD {
        Occupant::Load
    } else if flags.is_some_and(|flags| flags & PF_KTHREAD != 0) {
        // What follows a slash is a CPU or a device.
        Occupant::KernelThread(name.to_string_lossy().split('/').next().unwrap_or_default().into())
    } else {
        Occupant::Thread(own)
    }
}

impl Recording {
    /// Call it while the process has one thread.
    pub fn start(cpus: &CpuSet) -> Result<Self> {
        limits::need_descriptors(3 * cpus.len())?;
        let attempt = || {
            let waking = Tracepoint::find("sched/sched_waking", ["pid"])?;
            let wakeup = Tracepoint::find("sched/sched_wakeup", ["pid"])?;
            let switch =
                Tracepoint::find("sched/sched_switch", ["prev_pid", "prev_comm", "next_pid"])?;
            let mut sources =
                [open(waking.id, cpus)?, open(wakeup.id, cpus)?, open(switch.id, cpus)?];
            for source in sources.iter_mut().flatten() {
                source.counter.enable().ok()?;
            }
            Some(Self {
                sources,
                woken: [waking.offsets[0], wakeup.offsets[0]],
                switched: switch.offsets,
            })
        };
        attempt().ok_or_else(|| {
            Error::Unavailable("the scheduler's tracepoints cannot be sampled; they need root and CONFIG_EVENT_TRACING".into())
        })
    }

    /// In the order of time, and up to when the first ring was full.
    pub fn finish(mut self) -> Vec<Record> {
        for source in self.sources.iter_mut().flatten() {
            let _ = source.counter.disable();
        }
        let mut samples: [Vec<(Timestamp, CpuId, Vec<u8>)>; 3] = Default::default();
        let mut end = Timestamp(u64::MAX);
        for (sources, samples) in self.sources.iter_mut().zip(&mut samples) {
            for Source { cpu, ring, .. } in sources {
                let is_full = ring.drain(|sample| {
                    samples.push((
                        Timestamp(u64::from_ne_bytes(bytes_at(sample, TIME))),
                        *cpu,
                        sample.into(),
                    ))
                });
                if let Some(&(last, ..)) = samples.last().filter(|_| is_full) {
                    end = end.min(last);
                }
            }
        }
        let mut records = self.translate(&samples);
        records.retain(|record| record.time <= end);
        records.sort_by_key(|record| record.time);
        records
    }

    fn translate(
        &self,
        [wakings, wakeups, switches]: &[Vec<(Timestamp, CpuId, Vec<u8>)>; 3],
    ) -> Vec<Record> {
        let id_at = |sample: &[u8], offset: usize| u32::from_ne_bytes(bytes_at(sample, offset));
        let [from, name, to] = self.switched.map(|offset| DATA + offset);
        // A switch has both ids of the thread that it ends.
        let mut own_ids = HashMap::<GlobalId, ThreadId>::new();
        for (.., sample) in switches {
            // It is zero outside our namespace, and -1 once the thread has exited.
            let own = id_at(sample, THREAD);
            if own as i32 > 0 {
                own_ids.insert(id_at(sample, from), own);
            }
        }
        let own_id = |sample: &[u8], offset: usize| own_ids.get(&id_at(sample, offset)).copied();
        let mut records = Vec::new();
        let kinds: [fn(ThreadId) -> Happening; 2] = [Happening::Waking, Happening::Enqueued];
        for ((samples, offset), kind) in [wakings, wakeups].into_iter().zip(self.woken).zip(kinds) {
            for &(time, cpu, ref sample) in samples {
                records.extend(own_id(sample, DATA + offset).map(|thread| Record {
                    time,
                    cpu,
                    happening: kind(thread),
                }));
            }
        }
        let mut occupants = HashMap::new();
        for &(time, cpu, ref sample) in switches {
            let who = (id_at(sample, from), bytes_at(sample, name));
            let old = occupants
                .entry(who)
                .or_insert_with(|| occupant(who.0, own_id(sample, from), who.1));
            records.push(Record {
                time,
                cpu,
                happening: Happening::Switch { from: old.clone(), to: own_id(sample, to) },
            });
        }
        records
    }
}
