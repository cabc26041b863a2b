//! Memory that stays shared after `fork`, so that one piece of code serves
//! threads and processes.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use crate::plain::Plain;
use crate::{NameCall, Result, Slot, Stride};

/// Zeroed, page-aligned bytes.
struct Mapping {
    start: NonNull<c_void>,
    length: NonZeroUsize,
}

// SAFETY: a mapping gives no access to its bytes; the types that do say who may share them.
unsafe impl Sync for Mapping {}
// SAFETY: a mapping belongs to the process, so any thread may remove it. Semaphores, futexes and
// unlocked mutexes in it belong to no thread either.
unsafe impl Send for Mapping {}

impl Mapping {
    fn new(count: usize, size: usize) -> Result<Self> {
        let length = NonZeroUsize::new(count.saturating_mul(size)).unwrap_or(NonZeroUsize::MIN);
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing memory is replaced.
        let start = unsafe { mmap_anonymous(None, length, access, MapFlags::MAP_SHARED) };
        Ok(Self { start: start.in_call("mmap")?, length })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and every borrow of it has ended.
        let _ = unsafe { munmap(self.start, self.length.get()) };
    }
}

/// A shared slice. Its items are never dropped.
pub struct Shared<T> {
    mapping: Mapping,
    count: usize,
    items: PhantomData<T>,
}

impl<T: Default + Plain> Shared<T> {
    pub fn new(count: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= 4096) };
        let mapping = Mapping::new(count, size_of::<T>())?;
        for index in 0..count {
            // SAFETY: the mapping is page-aligned, has room for `count` items and is not yet shared.
            unsafe { mapping.start.cast::<T>().add(index).write(T::default()) };
        }
        Ok(Self { mapping, count, items: PhantomData })
    }
}

impl Shared<AtomicU64> {
    /// Like `new`, but a page costs nothing until it is used.
    pub fn zeroed(count: usize) -> Result<Self> {
        let mapping = Mapping::new(count, size_of::<AtomicU64>())?;
        Ok(Self { mapping, count, items: PhantomData })
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: both constructors leave `count` valid items, which live as long as the mapping.
        unsafe { std::slice::from_raw_parts(self.mapping.start.cast().as_ptr(), self.count) }
    }
}

/// Keeps a value away from its neighbours' cachelines, and from their prefetch.
#[derive(Default)]
#[repr(align(128))]
pub struct Padded<T>(pub T);

// SAFETY: it adds only padding.
unsafe impl<T: Plain> Plain for Padded<T> {}

/// Zeroed room for one `T` per slot, at a chosen stride from a page boundary.
pub(crate) struct Strided<T> {
    mapping: Mapping,
    slots: usize,
    stride: usize,
    items: PhantomData<fn() -> T>,
}

impl<T> Strided<T> {
    pub(crate) fn new(slots: usize, stride: Stride) -> Result<Self> {
        let stride = stride.bytes::<T>();
        Ok(Self { mapping: Mapping::new(slots, stride)?, slots, stride, items: PhantomData })
    }

    #[inline]
    pub(crate) fn get(&self, Slot(index): Slot) -> *mut T {
        assert!(index < self.slots, "no such slot");
        self.mapping.start.as_ptr().wrapping_byte_add(index * self.stride).cast()
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> + use<T> {
        (0..self.slots).map(Slot)
    }

    pub(crate) fn extent(&self, slot: Slot) -> Range<usize> {
        let start = self.get(slot).addr();
        start..start + size_of::<T>()
    }
}
