//! A barrier for threads or processes, at which nobody spins.
//!
//! Those who wait poll one pipe, and the last to arrive writes a byte that is
//! never read. That wakes all at once; readers would wake one after another.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use platform::clock::{self, Timestamp};
use platform::shared::Shared;
use platform::{NameCall, Result, retry_eintr};

#[derive(Default)]
struct State {
    arrived: AtomicUsize,
    opened: AtomicU64,
}

platform::plain!(State { arrived, opened });

/// A barrier opens once.
pub struct Barrier {
    workers: usize,
    state: Shared<State>,
    /// A lone worker needs none.
    pipe: Option<(PipeReader, PipeWriter)>,
}

impl Barrier {
    pub fn new(workers: usize) -> Result<Self> {
        let pipe = if workers > 1 { Some(io::pipe().in_call("pipe")?) } else { None };
        Ok(Self { workers, state: Shared::new(1)?, pipe })
    }

    /// Sleeps until all have arrived, and gives the time of opening. The last
    /// to arrive first calls `when_full`.
    pub fn pass(&self, when_full: impl FnOnce()) -> Result<Timestamp> {
        let Some((reader, writer)) = &self.pipe else {
            when_full();
            return Ok(clock::now());
        };
        let state = &self.state[0];
        let mut writer = writer;
        if state.arrived.fetch_add(1, AcqRel) + 1 == self.workers {
            when_full();
            state.opened.store(clock::now().0, Release);
            writer.write_all(&[0]).in_call("write")?;
        } else {
            let mut open = [PollFd::new(reader.as_fd(), PollFlags::POLLIN)];
            retry_eintr(|| poll(&mut open, PollTimeout::NONE)).in_call("poll")?;
        }
        Ok(Timestamp(state.opened.load(Acquire)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_once_all_have_come_and_tells_each_the_same_time() {
        let barrier = Barrier::new(5).unwrap();
        let [arrived, openings] = [0, 0].map(AtomicUsize::new);
        let pass = || {
            arrived.fetch_add(1, AcqRel);
            let opened = barrier.pass(|| _ = openings.fetch_add(1, AcqRel)).unwrap();
            (opened, arrived.load(Acquire))
        };
        let seen = std::thread::scope(|scope| {
            [(); 5].map(|()| scope.spawn(pass)).map(|one| one.join().unwrap())
        });
        assert_eq!(seen, [(seen[0].0, 5); 5]);
        assert_eq!(openings.into_inner(), 1);
    }
}
