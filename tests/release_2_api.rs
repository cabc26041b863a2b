//! A program written against what the second release added to the library. It must never need a change.

use std::io::Write;
use std::os::fd::AsFd;
use std::time::Duration;

use waitbench::waitset::{
    BlockingRead, Epoll, IoUringFutex, KqueueUser, Piped, Poll, PthreadCondvar, SysvSem,
};
use waitbench::{Channel, Error, Layout, Multiplexer, Result, Slot, Trigger, WaitSet, Waited};

/// Tells how many wakes it could take, of the three that it made.
fn wake_thrice<W: WaitSet>(layout: Layout) -> Result<usize> {
    let set = W::create(1, layout)?;
    let mut waiter = set.attach(Slot(0))?;
    set.wake_many(Slot(0), 2)?;
    set.wake_each(&mut waiter, &[Slot(0)])?;
    let mut taken = 0;
    loop {
        match set.wait_for(&mut waiter, Duration::from_millis(1))? {
            Waited::Woken => taken += 1,
            Waited::Expired => return Ok(taken),
        }
    }
}

#[test]
fn timeouts_and_several_wakes_at_once() {
    let plain = Layout::default();
    assert_eq!(wake_thrice::<PthreadCondvar>(plain), Ok(3));
    assert_eq!(wake_thrice::<Piped<Poll>>(plain), Ok(3));
    let mut edges = plain;
    edges.trigger = Trigger::Edge;
    let mut user = plain;
    user.channel = Channel::User;
    for outcome in [
        wake_thrice::<Piped<Epoll>>(edges),
        wake_thrice::<KqueueUser>(user),
        wake_thrice::<BlockingRead>(plain),
        wake_thrice::<IoUringFutex>(plain),
        wake_thrice::<SysvSem>(plain),
    ] {
        assert!(matches!(outcome, Ok(3) | Err(Error::Unavailable(_))), "{outcome:?}");
    }
}

#[test]
fn a_multiplexer_has_a_timeout_and_may_have_edges() {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut set = Poll::watch(vec![reader.as_fd()]).unwrap();
    assert!(Poll::wait_for(&mut set, Duration::ZERO).unwrap().is_empty());
    writer.write_all(b"x").unwrap();
    assert_eq!(Poll::wait_for(&mut set, Duration::ZERO).unwrap(), [0]);
    assert!(matches!(Poll::watch_edges(vec![reader.as_fd()]), Err(Error::Unavailable(_))));
}
