//! Connections between workers.

use std::io::{IoSlice, IoSliceMut};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg, setsockopt, sockopt,
};
use strum::{EnumString, VariantNames};

use crate::{Error, NameCall, Result, retry_eintr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Transport {
    Unix,
    Tcp,
}

/// One end of a nonblocking stream.
pub struct Socket(OwnedFd);

impl Socket {
    pub fn pair(transport: Transport) -> Result<[Self; 2]> {
        match transport {
            Transport::Unix => {
                let (near, far) = UnixStream::pair().in_call("socketpair")?;
                near.set_nonblocking(true).and(far.set_nonblocking(true)).in_call("fcntl")?;
                Ok([Self(near.into()), Self(far.into())])
            }
            Transport::Tcp => loopback_pair().map_err(|error| match error {
                Error::Failed(cause) => Error::Unavailable(format!("no loopback TCP: {cause}")),
                other => other,
            }),
        }
    }

    /// Sends a message that is small enough for the socket's buffer.
    #[inline(always)]
    pub fn send(&self, message: &[u8]) -> Result<()> {
        // SAFETY: the pointer and the length are the slice's. nix's own wrapper is not inlined.
        let sent =
            unsafe { libc::send(self.0.as_raw_fd(), message.as_ptr().cast(), message.len(), 0) };
        match Errno::result(sent).in_call("send")? {
            sent if sent as usize == message.len() => Ok(()),
            _ => Err(Error::call("send", Errno::EMSGSIZE)),
        }
    }

    /// Reads what has arrived, which may be nothing.
    #[inline(always)]
    pub fn receive(&self, buffer: &mut [u8]) -> Result<usize> {
        // SAFETY: the pointer and the length are the slice's.
        let length =
            unsafe { libc::recv(self.0.as_raw_fd(), buffer.as_mut_ptr().cast(), buffer.len(), 0) };
        match Errno::result(length).map(|length| length as usize) {
            Ok(0) => Err(Error::call("recv", Errno::ECONNRESET)),
            Err(Errno::EAGAIN) => Ok(0),
            result => result.in_call("recv"),
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn loopback_pair() -> Result<[Socket; 2]> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).in_call("bind")?;
    let near = listener.local_addr().and_then(TcpStream::connect).in_call("connect")?;
    let (far, peer) = listener.accept().in_call("accept")?;
    if peer != near.local_addr().in_call("getsockname")? {
        return Err(Error::Disturbed("another program connected to our port".into()));
    }
    for stream in [&near, &far] {
        // Nagle's algorithm would hold a reply back for a delayed ACK: 40 ms.
        stream.set_nodelay(true).and(stream.set_nonblocking(true)).in_call("setsockopt")?;
        // Closing by reset leaves no TIME_WAIT, so that many trials do not use up the ports.
        let reset = libc::linger { l_onoff: 1, l_linger: 0 };
        setsockopt(stream, sockopt::Linger, &reset).in_call("setsockopt")?;
    }
    Ok([Socket(near.into()), Socket(far.into())])
}

/// Hands sockets from the workers that make them to the workers that serve
/// them. Were they made before `fork`, every worker would inherit them all,
/// and memory would grow with the square of their number.
pub struct Switchboard {
    offers: UnixStream,
    takers: UnixStream,
}

impl Switchboard {
    pub fn new() -> Result<Self> {
        let (offers, takers) = UnixStream::pair().in_call("socketpair")?;
        Ok(Self { offers, takers })
    }

    /// Makes a connection whose far end goes to some caller of `accept`.
    pub fn connect(&self, transport: Transport) -> Result<Socket> {
        let [near, far] = Socket::pair(transport)?;
        let descriptors = [far.0.as_raw_fd()];
        let byte = [IoSlice::new(&[0])];
        let rights = [ControlMessage::ScmRights(&descriptors)];
        let offers = self.offers.as_raw_fd();
        retry_eintr(|| sendmsg::<()>(offers, &byte, &rights, MsgFlags::empty(), None))
            .in_call("sendmsg")?;
        // macOS may collect a socket whose only reference is in flight, so ours
        // stays open until the taker greets us.
        while near.receive(&mut [0])? == 0 {
            let mut readable = [PollFd::new(near.as_fd(), PollFlags::POLLIN)];
            retry_eintr(|| poll(&mut readable, PollTimeout::NONE)).in_call("poll")?;
        }
        Ok(near)
    }

    pub fn accept(&self) -> Result<Socket> {
        let mut byte = [0];
        let mut control = nix::cmsg_space!(RawFd);
        let takers = self.takers.as_raw_fd();
        let message = retry_eintr(|| {
            let mut data = [IoSliceMut::new(&mut byte)];
            let message = recvmsg::<()>(takers, &mut data, Some(&mut control), MsgFlags::empty())?;
            Ok(message.cmsgs()?.next())
        });
        match message.in_call("recvmsg")? {
            Some(ControlMessageOwned::ScmRights(descriptors)) if descriptors.len() == 1 => {
                // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
                let socket = Socket(unsafe { OwnedFd::from_raw_fd(descriptors[0]) });
                socket.send(&byte)?;
                Ok(socket)
            }
            _ => Err(Error::call("recvmsg", Errno::EBADMSG)),
        }
    }
}
