//! The numbers of a thread's system calls, from the ring buffer of its tracepoint.
//!
//! Nobody reads it while the thread works, so it holds the first 1,600 or so since the last reading.

use std::num::NonZeroUsize;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::unistd::{SysconfVar, sysconf};
use perf_event::Counter;

const RING_BYTES: usize = 128 << 10;
/// Offsets in `struct perf_event_mmap_page`, which takes the page before the ring.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
const PERF_RECORD_SAMPLE: u32 = 9;
/// A sample's header, and the length of its raw data.
const BEFORE_RAW_DATA: usize = 12;

pub fn call_name(number: u32) -> String {
    syscalls::Sysno::new(number as usize)
        .map_or_else(|| number.to_string(), |call| call.name().into())
}

pub struct CallLog {
    mapping: NonNull<libc::c_void>,
    page: usize,
    /// Where the tracepoint's data has the call's number.
    offset: usize,
}

impl CallLog {
    pub fn of(counter: &Counter, offset: usize) -> Option<Self> {
        let page = sysconf(SysconfVar::PAGE_SIZE).ok()?? as usize;
        let length = NonZeroUsize::new(page + RING_BYTES)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the counter's descriptor is open, and the kernel picks the address.
        let mapping = unsafe {
            mmap(
                None,
                length,
                access,
                MapFlags::MAP_SHARED,
                BorrowedFd::borrow_raw(counter.as_raw_fd()),
                0,
            )
        };
        Some(Self { mapping: mapping.ok()?, page, offset })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both positions are aligned, and lie in the first page.
        unsafe { self.mapping.byte_add(offset).cast().as_ref() }
    }

    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        // SAFETY: each byte lies in the ring, and the kernel writes none between tail and head.
        std::array::from_fn(|index| unsafe {
            self.mapping.byte_add(self.page + (at + index) % RING_BYTES).cast().read()
        })
    }

    pub fn drain(&mut self) -> Vec<u32> {
        let [head, mut tail] =
            [HEAD, TAIL].map(|offset| self.position(offset).load(Acquire) as usize);
        let mut numbers = Vec::new();
        while tail < head {
            if u32::from_ne_bytes(self.bytes(tail)) == PERF_RECORD_SAMPLE {
                numbers
                    .push(usize::from_ne_bytes(self.bytes(tail + BEFORE_RAW_DATA + self.offset))
                        as u32);
            }
            tail += usize::from(u16::from_ne_bytes(self.bytes(tail + 6)));
        }
        self.position(TAIL).store(head as u64, Release);
        numbers
    }
}

impl Drop for CallLog {
    fn drop(&mut self) {
        // SAFETY: this is the range that was mapped, and every borrow of it has ended.
        let _ = unsafe { munmap(self.mapping, self.page + RING_BYTES) };
    }
}
