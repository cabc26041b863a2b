//! The ring buffer of a perf event.
//!
//! Nobody reads it while the trial runs, so it holds the first samples since the last reading.

use std::num::NonZeroUsize;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::unistd::{SysconfVar, sysconf};
use perf_event::Counter;

/// Offsets in `struct perf_event_mmap_page`, which takes the page before the ring.
const HEAD: usize = 1024;
const TAIL: usize = 1032;
const PERF_RECORD_SAMPLE: u32 = 9;
const HEADER_BYTES: usize = 8;
/// No sample of ours is longer.
const LONGEST_SAMPLE: usize = 256;

/// The bytes at an offset, or zeros if the data ends before them.
pub fn bytes_at<const N: usize>(data: &[u8], offset: usize) -> [u8; N] {
    data.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

pub struct RingBuffer {
    mapping: NonNull<libc::c_void>,
    page: usize,
    size: usize,
}

impl RingBuffer {
    /// `size` is a power of two.
    pub fn of(counter: &Counter, size: usize) -> Option<Self> {
        let page = sysconf(SysconfVar::PAGE_SIZE).ok()?? as usize;
        let length = NonZeroUsize::new(page + size)?;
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
        Some(Self { mapping: mapping.ok()?, page, size })
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both positions are aligned, and lie in the first page.
        unsafe { self.mapping.byte_add(offset).cast().as_ref() }
    }

    /// Calls `take` with the body of each sample. It tells whether later ones were lost for lack of room.
    pub fn drain(&mut self, mut take: impl FnMut(&[u8])) -> bool {
        let [head, tail] = [HEAD, TAIL].map(|offset| self.position(offset).load(Acquire) as usize);
        let start = tail % self.size;
        let before_the_end = (head - tail).min(self.size - start);
        // SAFETY: both pieces lie in the ring, and the kernel writes nothing between tail and head.
        let records = unsafe {
            let ring = self.mapping.byte_add(self.page).cast::<u8>().as_ptr();
            let first = std::slice::from_raw_parts(ring.add(start), before_the_end);
            [first, std::slice::from_raw_parts(ring, head - tail - before_the_end)].concat()
        };
        self.position(TAIL).store(head as u64, Release);
        let mut rest = &records[..];
        while let length @ HEADER_BYTES.. = usize::from(u16::from_ne_bytes(bytes_at(rest, 6))) {
            let Some((record, later)) = rest.split_at_checked(length) else { break };
            if u32::from_ne_bytes(bytes_at(record, 0)) == PERF_RECORD_SAMPLE {
                take(&record[HEADER_BYTES..]);
            }
            rest = later;
        }
        records.len() + LONGEST_SAMPLE > self.size
    }
}

impl Drop for RingBuffer {
    fn drop(&mut self) {
        // SAFETY: this is the range that was mapped, and every borrow of it has ended.
        let _ = unsafe { munmap(self.mapping, self.page + self.size) };
    }
}
