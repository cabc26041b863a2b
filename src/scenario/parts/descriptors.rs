//! One busy descriptor among idle sockets.

use std::os::fd::{AsFd, BorrowedFd};

use platform::socket::{Socket, Transport};
use platform::waitset::WakeFd;
use platform::{Result, limits};
use strum::{EnumString, VariantNames};

use crate::model::param::{CHANNEL, IDLE};
use crate::trial::Trial;

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Ready {
    First,
    Last,
}

/// They are opened in the order in which they are watched, because `select` goes by number.
pub struct Descriptors {
    pub wake_fd: WakeFd,
    sockets: Vec<Socket>,
    count: usize,
    ready: Ready,
}

impl Descriptors {
    pub fn open(trial: &Trial<'_>, ready: Ready) -> Result<Self> {
        let count = trial.get(IDLE)?;
        let channel = trial.get(CHANNEL)?;
        limits::need_descriptors(count)?;
        let early = (ready == Ready::First).then(|| WakeFd::new(channel));
        let pairs = (0..count.div_ceil(2)).map(|_| Socket::pair(Transport::Unix));
        let sockets = pairs.collect::<Result<Vec<_>>>()?.into_flattened();
        Ok(Self { wake_fd: early.unwrap_or_else(|| WakeFd::new(channel))?, sockets, count, ready })
    }

    pub fn list(&self) -> Vec<BorrowedFd<'_>> {
        let mut list: Vec<_> = self.sockets[..self.count].iter().map(AsFd::as_fd).collect();
        list.insert(if self.ready == Ready::First { 0 } else { self.count }, self.wake_fd.as_fd());
        list
    }
}
