//! Every interleaving of the three protocols that sleep and wake, for a few workers.
//!
//! The product's own files are compiled here, against loom's atomics. A lost wake
//! shows as a deadlock, and a lock that lets two in as a race on its data.

extern crate self as platform;

#[path = "../platform/waitset/futex_word.rs"]
#[allow(dead_code)]
mod futex_word;
#[path = "../src/scenario/parts/latch.rs"]
mod latch;
#[path = "../src/scenario/parts/lwlock.rs"]
#[allow(dead_code)]
mod lwlock;

use loom::cell::UnsafeCell;
use loom::sync::{Arc, Condvar, Mutex};
use loom::thread;
use lwlock::{LwLock, Mode};
pub use waitbench::{Layout, Result, Slot, WaitSet, clock};

use crate::atomic::{AtomicU32, Ordering};

pub mod atomic {

    pub use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering, fence};

    /// loom cannot follow two threads that spin at once.
    #[derive(Default)]
    pub struct SpinLock(loom::sync::Mutex<()>);

    impl SpinLock {
        pub fn hold<T>(&self, work: impl FnOnce() -> T) -> T {
            let _held = self.0.lock();
            work()
        }
    }
}

pub mod shared {
    pub use waitbench::shared::Padded;

    pub struct Shared<T>(Vec<T>);

    impl<T: Default> Shared<T> {
        pub fn new(count: usize) -> crate::Result<Self> {
            Ok(Self(std::iter::repeat_with(T::default).take(count).collect()))
        }
    }

    impl<T> std::ops::Deref for Shared<T> {
        type Target = [T];

        fn deref(&self) -> &[T] {
            &self.0
        }
    }
}

/// Nothing forks here.
#[macro_export]
macro_rules! plain {
    ($($anything:tt)*) => {};
}

/// The kernel's part: a queue whose sleepers look at their condition under its lock.
#[derive(Default)]
struct Queue(Mutex<u32>, Condvar);

impl Queue {
    fn post(&self) -> Result<()> {
        *self.0.lock().unwrap() += 1;
        self.1.notify_all();
        Ok(())
    }

    fn take(&self) -> Result<()> {
        let mut count = self.0.lock().unwrap();
        while *count == 0 {
            count = self.1.wait(count).unwrap();
        }
        *count -= 1;
        Ok(())
    }

    fn sleep_if(&self, condition: impl FnOnce() -> bool) -> Result<()> {
        let guard = self.0.lock().unwrap();
        if condition() {
            drop(self.1.wait(guard));
        }
        Ok(())
    }
}

struct Queues(Vec<Queue>);

impl WaitSet for Queues {
    type Waiter<'set> = Slot;

    fn create(slots: usize, _: Layout) -> Result<Self> {
        Ok(Self((0..slots).map(|_| Queue::default()).collect()))
    }

    fn attach(&self, slot: Slot) -> Result<Slot> {
        Ok(slot)
    }

    fn wake(&self, slot: Slot) -> Result<()> {
        self.0[slot.0].post()
    }

    fn wait(&self, slot: &mut Slot) -> Result<()> {
        self.0[slot.0].take()
    }
}

/// Runs `work` in each of `workers` threads, with up to this many preemptions.
fn check<T: 'static>(
    workers: usize,
    preemptions: usize,
    make: fn() -> T,
    work: fn(&T, usize) -> Result<()>,
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let state = Arc::new(make());
        let spawn = |index| {
            let state = Arc::clone(&state);
            thread::spawn(move || work(&state, index))
        };
        let others: Vec<_> = (1..workers).map(spawn).collect();
        work(&state, 0).unwrap();
        for other in others {
            other.join().unwrap().unwrap();
        }
    });
}

#[test]
fn the_futex_loses_no_wake_even_with_two_waiters() {
    check(3, 3, <(AtomicU32, Queue)>::default, |(word, kernel), index| match index {
        0 => (0..2).try_for_each(|_| futex_word::post(word, 1, || kernel.post())),
        _ => futex_word::take(word, |expected| {
            kernel.sleep_if(|| word.load(Ordering::Relaxed) == expected)
        }),
    });
}

#[test]
fn the_latch_loses_no_wake_in_two_round_trips() {
    check(2, 3, <[(latch::Latch, Queue); 2]>::default, |latches, index| {
        let ((own, signals), (partner, partners_signals)) = (&latches[index], &latches[1 - index]);
        let (wake, wait) =
            (|| partner.set(|| partners_signals.post()), || own.wait_and_reset(|| signals.take()));
        (0..2).try_for_each(|_| if index == 0 { wake().and(wait()) } else { wait().and(wake()) })
    });
}

fn lock_for_three() -> (LwLock<Queues>, UnsafeCell<()>) {
    (LwLock::new(Queues::create(3, Layout::default()).unwrap(), 3).unwrap(), UnsafeCell::new(()))
}

fn use_lock(
    (lock, data): &(LwLock<Queues>, UnsafeCell<()>),
    index: usize,
    modes: &[Mode],
) -> Result<()> {
    let mut handle = lock.attach(Slot(index))?;
    modes.iter().try_for_each(|&mode| {
        handle.acquire(mode, || Ok(()))?;
        if mode == Mode::Exclusive {
            data.with_mut(|_| ())
        } else {
            data.with(|_| ())
        }
        handle.release(mode)
    })
}

#[test]
fn the_lock_excludes_and_loses_no_wake() {
    use Mode::{Exclusive, Shared};
    check(2, 4, lock_for_three, |lock, index| use_lock(lock, index, &[Exclusive; 2]));
    check(3, 2, lock_for_three, |lock, index| use_lock(lock, index, &[Exclusive]));
    check(3, 2, lock_for_three, |lock, index| {
        use_lock(lock, index, &[[Exclusive, Shared, Shared][index]])
    });
}
