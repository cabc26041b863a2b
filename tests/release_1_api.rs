//! A program written against the first release's library. It must never need a change.

use std::os::fd::BorrowedFd;
use std::sync::{Condvar, Mutex};

use waitbench::waitset::{
    Epoll, EpollExclusive, Futex, IoUring, Kqueue, Piped, Poll, PosixNamedSem, PosixSem, Select,
    SysvSem, reclaim,
};
use waitbench::{
    Channel, Error, Layout, Multiplexer, Result, Scope, Semaphores, Sets, Slot, Stride, WaitSet,
};

struct Counts(Mutex<Vec<u32>>, Condvar);

impl WaitSet for Counts {
    type Waiter<'set> = usize;

    fn create(slots: usize, _: Layout) -> Result<Self> {
        Ok(Self(Mutex::new(vec![0; slots]), Condvar::new()))
    }

    fn attach(&self, slot: Slot) -> Result<usize> {
        Ok(slot.0)
    }

    fn wake(&self, slot: Slot) -> Result<()> {
        self.0.lock().unwrap()[slot.0] += 1;
        self.1.notify_all();
        Ok(())
    }

    fn wait(&self, &mut slot: &mut usize) -> Result<()> {
        self.1.wait_while(self.0.lock().unwrap(), |counts| counts[slot] == 0).unwrap()[slot] -= 1;
        Ok(())
    }
}

impl Semaphores for Counts {
    fn renew(&mut self) -> Result<()> {
        self.0.get_mut().map_err(|error| Error::Failed(error.to_string()))?.fill(0);
        Ok(())
    }
}

enum Wrapped {}

impl Multiplexer for Wrapped {
    type Set<'fd> = <Poll as Multiplexer>::Set<'fd>;

    fn watch(descriptors: Vec<BorrowedFd<'_>>) -> Result<Self::Set<'_>> {
        Poll::watch(descriptors)
    }

    fn renew(set: &mut Self::Set<'_>) -> Result<()> {
        Poll::renew(set)
    }

    fn wait<'a>(set: &'a mut Self::Set<'_>) -> Result<&'a [usize]> {
        Poll::wait(set)
    }
}

fn works<W: WaitSet>() -> bool {
    let mut layout = Layout::default();
    (layout.stride, layout.channel) = (Stride::Bytes64, Channel::Pipe);
    (layout.sets, layout.scope) = (Sets::PerWorker, Scope::Private);
    let outcome = W::create(2, layout).and_then(|set| {
        let mut waiter = set.attach(Slot(1))?;
        set.wake(Slot(1)).and_then(|()| set.wait(&mut waiter))
    });
    match outcome {
        Ok(()) => true,
        Err(Error::Unavailable(_)) => false,
        Err(Error::Disturbed(reason) | Error::Failed(reason)) => panic!("{reason}"),
        Err(other) => panic!("{other}"),
    }
}

/// These waiters were released as plain slots.
fn waits_on_a_slot<S: Semaphores + 'static + WaitSet<Waiter<'static> = Slot>>() {}

#[test]
fn the_traits_can_be_implemented_and_the_primitives_used() {
    reclaim();
    assert!(works::<Counts>() && works::<Piped<Wrapped>>() && works::<Piped<Select>>());
    assert!(works::<PosixNamedSem>() && works::<Piped<Epoll>>() != works::<Piped<Kqueue>>());
    let _optional = [
        works::<Piped<EpollExclusive>>,
        works::<Piped<IoUring>>,
        works::<PosixSem>,
        works::<SysvSem>,
        works::<Futex>,
    ]
    .map(|works| works());
    let _ =
        [waits_on_a_slot::<Futex>, waits_on_a_slot::<SysvSem>, waits_on_a_slot::<PosixNamedSem>];
    let mut own = Counts::create(1, Layout::default()).unwrap();
    assert_eq!((own.renew(), own.extent(Slot(0))), (Ok(()), None));
}
