//! The contract of `WaitSet` and `Multiplexer`, for every primitive that this
//! system has, in threads and in forked workers.

#[path = "../../tests/product/skip.rs"]
#[allow(dead_code)]
mod skip;

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::Duration;

use nix::sys::pthread::{Pthread, pthread_kill, pthread_self};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, sigaction};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use waitbench::shared::Shared;
use waitbench::waitset::*;
use waitbench::workers::{self, ForkPermit, Workers};
use waitbench::{Channel, Error, Layout, Multiplexer, Result, Scope, Semaphores, Sets, Slot};
use waitbench::{Stride, Trigger, WaitSet, Waited, affinity, limits};

const A: Slot = Slot(0);
const B: Slot = Slot(1);

/// Tests fork and count descriptors, so they take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run_workers(kind: Workers, count: usize, work: impl Fn(usize) -> Result<()> + Sync) {
    let complain =
        |error: &Error| _ = nix::unistd::write(std::io::stderr(), error.to_string().as_bytes());
    // SAFETY: the other tests' threads wait for their turn, and hold nothing meanwhile.
    workers::run(kind, unsafe { ForkPermit::vouched_for() }, count, work, complain).unwrap();
}

/// One primitive, built one way, and the workers that can share it.
struct Subject {
    layout: Layout,
    kinds: &'static [Workers],
}

impl Subject {
    fn with(change: fn(&mut Layout)) -> Self {
        let mut layout = Layout::default();
        change(&mut layout);
        let kinds: &[_] = match (layout.scope, layout.channel) {
            (Scope::Private, _) | (_, Channel::User) => &[Workers::Threads],
            _ => &[Workers::Threads, Workers::Processes],
        };
        Self { layout, kinds }
    }

    /// Runs `work` in two workers that share a set and some words of memory.
    fn in_pair<W: WaitSet>(&self, work: impl Fn(Slot, &W, &[AtomicU64]) -> Result<()> + Sync) {
        for &kind in self.kinds {
            let set = W::create(2, self.layout).unwrap();
            let words = Shared::new(4).unwrap();
            run_workers(kind, 2, |index| work(Slot(index), &set, &words));
        }
    }
}

fn early_wake_is_kept<W: WaitSet>(subject: &Subject) {
    subject.in_pair::<W>(|me, set, words| {
        let mut waiter = set.attach(me)?;
        if me == A {
            (0..100).try_for_each(|_| set.wake(B))?;
            words[0].store(1, SeqCst);
            return Ok(());
        }
        while words[0].load(SeqCst) == 0 {
            sleep(Duration::from_millis(1));
        }
        let waits = (0..100).map_while(|_| set.wait(&mut waiter).ok());
        assert_eq!(waits.count(), 100);
        Ok(())
    });
}

fn no_wake_is_lost<W: WaitSet>(subject: &Subject) {
    const EXCHANGES: u64 = 100_000;
    let cpus = affinity::allowed().unwrap();
    subject.in_pair::<W>(|me, set, words| {
        let mut waiter = set.attach(me)?;
        for exchange in 0..EXCHANGES {
            // The races differ on one CPU, where a guest is also ten times as fast.
            if exchange == EXCHANGES / 5 && affinity::check_pinning().is_ok() {
                affinity::pin(&cpus.first().into_iter().collect())?;
            }
            if me == A {
                words[0].store(exchange, Relaxed);
                set.wake(B)?;
                set.wait(&mut waiter)?;
                assert_eq!(words[1].load(Relaxed), exchange);
            } else {
                set.wait(&mut waiter)?;
                assert_eq!(words[0].load(Relaxed), exchange);
                words[1].store(exchange, Relaxed);
                set.wake(A)?;
            }
        }
        Ok(())
    });
}

fn signal_does_not_end_a_wait<W: WaitSet>(subject: &Subject) {
    static HANDLED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn count(_: libc::c_int) {
        HANDLED.fetch_add(1, SeqCst);
    }
    let interrupt = SigAction::new(SigHandler::Handler(count), SaFlags::empty(), SigSet::empty());
    // SAFETY: the handler only adds to an atomic.
    unsafe { sigaction(Signal::SIGUSR1, &interrupt) }.unwrap();
    subject.in_pair::<W>(|me, set, words| {
        let [process, thread, woken, ..] = words else { unreachable!() };
        let mut waiter = set.attach(me)?;
        if me == B {
            let before = HANDLED.load(SeqCst);
            thread.store(pthread_self() as u64, SeqCst);
            process.store(std::process::id().into(), SeqCst);
            set.wait(&mut waiter)?;
            assert_eq!(woken.load(SeqCst), 1);
            assert!(HANDLED.load(SeqCst) > before);
            return Ok(());
        }
        while process.load(SeqCst) == 0 {
            sleep(Duration::from_millis(1));
        }
        for _ in 0..10 {
            match Pid::from_raw(process.load(SeqCst) as i32) {
                pid if pid == Pid::this() => {
                    pthread_kill(thread.load(SeqCst) as Pthread, Signal::SIGUSR1)
                }
                pid => kill(pid, Signal::SIGUSR1),
            }
            .unwrap();
            sleep(Duration::from_millis(2));
        }
        woken.store(1, SeqCst);
        set.wake(B)
    });
}

fn wake_stays_in_its_slot<W: WaitSet>(subject: &Subject) {
    subject.in_pair::<W>(|me, set, words| {
        let mut waiter = set.attach(me)?;
        if me == B {
            set.wait(&mut waiter)?;
            assert_eq!(words[0].load(SeqCst), 1);
            return Ok(());
        }
        for _ in 0..10 {
            set.wake(A)?;
            sleep(Duration::from_millis(2));
            set.wait(&mut waiter)?;
        }
        words[0].store(1, SeqCst);
        set.wake(B)
    });
}

fn two_waiters_on_a_slot_take_a_wake_each<W: WaitSet>(subject: &Subject) {
    for &kind in subject.kinds {
        let set = W::create(1, subject.layout).unwrap();
        let taken = Shared::<AtomicU64>::new(1).unwrap();
        run_workers(kind, 3, |index| {
            if index == 0 {
                sleep(Duration::from_millis(10));
                return set.wake(A).and(set.wake(A));
            }
            set.wait(&mut set.attach(A)?).map(|()| _ = taken[0].fetch_add(1, SeqCst))
        });
        assert_eq!(taken[0].load(SeqCst), 2);
    }
}

/// What a primitive may lack, it must say so of.
fn unless_lacking<T>(outcome: Result<T>) -> Option<T> {
    match outcome {
        Err(Error::Unavailable(reason)) if reason.contains("has no") => None,
        outcome => Some(outcome.unwrap()),
    }
}

fn a_timeout_takes_no_wake_and_loses_none<W: WaitSet>(subject: &Subject) {
    subject.in_pair::<W>(|me, set, words| {
        let mut waiter = set.attach(me)?;
        for timeout in [0, 300, 2000].map(Duration::from_micros) {
            let Some(waited) = unless_lacking(set.wait_for(&mut waiter, timeout)) else { continue };
            assert_eq!(waited, Waited::Expired);
            set.wake(me)?;
            assert_eq!(set.wait_for(&mut waiter, timeout)?, Waited::Woken);
            assert_eq!(set.wait_for(&mut waiter, timeout)?, Waited::Expired);
        }
        words[me.0].store(1, SeqCst);
        if me == A {
            while words[B.0].load(SeqCst) == 0 {
                sleep(Duration::from_millis(2));
            }
            return set.wake(B);
        }
        assert_ne!(unless_lacking(set.wait_for(&mut waiter, Duration::MAX)), Some(Waited::Expired));
        Ok(())
    });
}

fn one_call_wakes_many<W: WaitSet>(subject: &Subject) {
    const SLEEPERS: usize = 5;
    for &kind in subject.kinds {
        let set = W::create(SLEEPERS + 1, subject.layout).unwrap();
        let woken = Shared::<AtomicU64>::new(1).unwrap();
        run_workers(kind, SLEEPERS + 1, |index| {
            let mut own = set.attach(Slot(index))?;
            if index == 0 {
                sleep(Duration::from_millis(5));
                set.wake_each(&mut own, &(1..=SLEEPERS).map(Slot).collect::<Vec<_>>())?;
                sleep(Duration::from_millis(5));
                unless_lacking(set.wake_many(A, SLEEPERS as u16))
                    .or_else(|| (0..SLEEPERS).try_for_each(|_| set.wake(A)).ok());
                return Ok(());
            }
            set.wait(&mut own)
                .and_then(|()| set.wait(&mut set.attach(A)?))
                .map(|()| _ = woken[0].fetch_add(1, SeqCst))
        });
        assert_eq!(woken[0].load(SeqCst), SLEEPERS as u64);
        let left_over = set.wait_for(&mut set.attach(A).unwrap(), Duration::ZERO);
        assert_ne!(unless_lacking(left_over), Some(Waited::Woken));
    }
}

fn a_waiter_of_another_set_is_refused_or_served<W: WaitSet>(subject: &Subject) {
    let [own, other] = [(); 2].map(|()| W::create(1, subject.layout).unwrap());
    let mut waiter = own.attach(A).unwrap();
    other.wake(A).unwrap();
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| other.wait(&mut waiter))) {
        Ok(waited) => waited.unwrap(),
        Err(panic) => assert!(panic.downcast_ref::<&str>().unwrap().contains("another set")),
    }
}

fn a_child_that_drops_the_set_leaves_it_to_the_parent<W: WaitSet>(subject: &Subject) {
    let set = W::create(1, subject.layout).unwrap();
    set.wake(A).unwrap();
    // SAFETY: the other tests' threads wait for their turn, and the child never returns.
    match unsafe { fork() }.unwrap() {
        ForkResult::Child => {
            drop(set);
            waitbench::process::exit_now(0)
        }
        ForkResult::Parent { child } => {
            assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)))
        }
    }
    assert_eq!(set.wait(&mut set.attach(A).unwrap()).and(set.wake(A)), Ok(()));
}

/// Open descriptors, and shared mappings where the system lists them.
fn holdings() -> (usize, usize) {
    // SAFETY: F_GETFD only asks whether a descriptor is open.
    let descriptors = (0..256).filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } != -1);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    (descriptors.count(), maps.matches(" rw-s ").count())
}

fn everything_is_released<W: WaitSet>(subject: &Subject) {
    let before = holdings();
    // More often than there are SysV leases, so that a leaked one would show.
    for _ in 0..70 {
        subject.in_pair::<W>(|me, set, _| set.wake(me).and(set.wait(&mut set.attach(me)?)));
    }
    assert_eq!(holdings(), before);
}

fn renewal_forgets_wakes<S: Semaphores>(subject: &Subject) {
    let mut set = S::create(2, subject.layout).unwrap();
    set.wake(B).unwrap();
    set.renew().unwrap();
    let woken = AtomicU64::new(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            sleep(Duration::from_millis(10));
            woken.store(1, SeqCst);
            set.wake(B).unwrap();
        });
        set.wait(&mut set.attach(B).unwrap()).unwrap();
        assert_eq!(woken.load(SeqCst), 1);
    });
}

fn an_edge_is_reported_once<M: Multiplexer>(subject: &Subject) {
    let wake_fd = WakeFd::new(subject.layout.channel).unwrap();
    let mut set = M::watch_edges(vec![wake_fd.as_fd()]).unwrap();
    wake_fd.notify().unwrap();
    assert_eq!(M::wait(&mut set).unwrap(), [0]);
    assert_eq!(M::wait_for(&mut set, Duration::ZERO).unwrap(), [0; 0]);
}

fn only_the_readable_are_reported<M: Multiplexer>(subject: &Subject) {
    // Far enough for `select` to pass descriptor 1023, where it can.
    let count = if cfg!(target_os = "macos") { 100 } else { 1100 };
    limits::need_descriptors(2 * count).unwrap();
    let wake_fds: Vec<_> =
        (0..count).map(|_| WakeFd::new(subject.layout.channel).unwrap()).collect();
    let mut set = M::watch(wake_fds.iter().map(AsFd::as_fd).collect()).unwrap();
    for position in [count - 1, 0, 64] {
        wake_fds[position].notify().unwrap();
        assert_eq!(M::wait(&mut set).unwrap(), [position]);
        assert_eq!(M::wait(&mut set).unwrap(), [position], "it is level-triggered");
        assert!(wake_fds[position].consume().unwrap());
        M::renew(&mut set).unwrap();
    }
}

/// Runs a check, unless the primitive depends on something that this system
/// may lack or forbid, in which case it must say what.
fn check<W: WaitSet>(change: fn(&mut Layout), promise: fn(&Subject)) {
    let _turn = turn();
    let subject = Subject::with(change);
    match W::create(1, subject.layout).and_then(|set| set.attach(A).map(drop)) {
        Ok(()) => promise(&subject),
        Err(Error::Unavailable(reason)) => {
            assert!(["io_uring", "14.4", "SysV IPC"].iter().any(|word| reason.contains(word)));
            skip::lacks(&reason);
        }
        Err(error) => panic!("{error}"),
    }
}

macro_rules! promises {
    ($name:ident: $set:ty, $change:expr $(, $own:ident::<$inner:ty>)?) => {
        mod $name {
            use super::*;
            promises!(@each $set, $change, $($own::<$inner>,)? early_wake_is_kept::<$set>,
                no_wake_is_lost::<$set>, signal_does_not_end_a_wait::<$set>,
                wake_stays_in_its_slot::<$set>, everything_is_released::<$set>,
                two_waiters_on_a_slot_take_a_wake_each::<$set>,
                a_timeout_takes_no_wake_and_loses_none::<$set>, one_call_wakes_many::<$set>,
                a_waiter_of_another_set_is_refused_or_served::<$set>,
                a_child_that_drops_the_set_leaves_it_to_the_parent::<$set>);
        }
    };
    (@each $set:ty, $change:expr, $($promise:ident::<$type:ty>),*) => {
        $(#[test]
        fn $promise() {
            check::<$set>($change, super::$promise::<$type>);
        })*
    };
}

macro_rules! multiplexer {
    ($name:ident: $type:ty, $change:expr) => {
        promises!($name: Piped<$type>, $change, only_the_readable_are_reported::<$type>);
    };
}

macro_rules! semaphores {
    ($name:ident: $type:ty, $change:expr) => {
        promises!($name: $type, $change, renewal_forgets_wakes::<$type>);
    };
}

multiplexer!(poll: Poll, |_| ());
multiplexer!(select: Select, |_| ());
#[cfg(not(target_os = "macos"))]
multiplexer!(poll_eventfd: Poll, |layout| layout.channel = Channel::Eventfd);
#[cfg(target_os = "linux")]
multiplexer!(epoll: Epoll, |_| ());
#[cfg(target_os = "linux")]
multiplexer!(epoll_exclusive: EpollExclusive, |_| ());
#[cfg(target_os = "linux")]
multiplexer!(io_uring: IoUring, |_| ());
#[cfg(not(target_os = "linux"))]
multiplexer!(kqueue: Kqueue, |_| ());
#[cfg(target_os = "linux")]
promises!(epoll_edge: Piped<Epoll>, |layout| layout.trigger = Trigger::Edge, an_edge_is_reported_once::<Epoll>);
#[cfg(not(target_os = "linux"))]
promises!(kqueue_edge: Piped<Kqueue>, |layout| layout.trigger = Trigger::Edge, an_edge_is_reported_once::<Kqueue>);
#[cfg(not(target_os = "linux"))]
promises!(kqueue_user: KqueueUser, |layout| layout.channel = Channel::User);
semaphores!(read: BlockingRead, |_| ());
#[cfg(not(target_os = "macos"))]
semaphores!(read_eventfd: BlockingRead, |layout| layout.channel = Channel::Eventfd);
semaphores!(condvar: PthreadCondvar, |_| ());
semaphores!(condvar_private: PthreadCondvar, |layout| layout.scope = Scope::Private);
#[cfg(target_os = "linux")]
semaphores!(io_uring_futex: IoUringFutex, |_| ());
semaphores!(sysv_sem: SysvSem, |_| ());
semaphores!(sysv_sem_per_worker: SysvSem, |layout| layout.sets = Sets::PerWorker);
#[cfg(not(target_os = "macos"))]
semaphores!(posix_sem: PosixSem, |layout| layout.stride = Stride::Packed);
semaphores!(posix_named_sem: PosixNamedSem, |_| ());
semaphores!(futex: Futex, |layout| layout.stride = Stride::Packed);
semaphores!(futex_private: Futex, |layout| layout.scope = Scope::Private);

#[test]
fn what_the_system_lacks_says_so() {
    let _turn = turn();
    let wake_fd = WakeFd::new(Channel::Pipe).unwrap();
    let epoll = Epoll::watch(vec![wake_fd.as_fd()]);
    let kqueue = Kqueue::watch(vec![wake_fd.as_fd()]);
    let errors: Vec<Error> = [epoll.err(), kqueue.err()].into_iter().flatten().collect();
    assert!(matches!(&errors[..], [Error::Unavailable(reason)] if reason.contains("needs")));
}

#[test]
fn a_process_with_other_threads_may_not_fork() {
    let _turn = turn();
    let attempt =
        || workers::run(Workers::Processes, ForkPermit::if_alone(), 1, |_| Ok(()), |_| ());
    let refusal = std::thread::spawn(attempt).join().unwrap().unwrap_err();
    assert!(refusal.to_string().contains("must not fork"));
}

#[test]
fn a_set_in_user_memory_can_be_made_in_one_thread_and_used_and_dropped_in_another() {
    fn hand_over<W: WaitSet + Send + 'static>() {
        let Ok(set) = W::create(1, Layout::default()) else {
            return assert_ne!(std::env::consts::OS, "linux");
        };
        set.wake(A).unwrap();
        let take = move || set.wait_for(&mut set.attach(A)?, Duration::ZERO);
        assert_eq!(std::thread::spawn(take).join().unwrap(), Ok(Waited::Woken));
    }
    let _turn = turn();
    hand_over::<Futex>();
    hand_over::<PosixSem>();
    hand_over::<PthreadCondvar>();
}
