//! The protocol of `clients` and `pipeline`: a server that
//! talks as a PostgreSQL backend does. It reads first, waits only if there was
//! nothing, and answers all that it has read in one write.

use std::os::fd::{AsFd, BorrowedFd};

use platform::socket::Socket;
use platform::{Multiplexer, Result};

use super::effort::Effort;
use crate::model::metric::Metric;
use crate::model::outcome::Measurement;
use crate::trial::{Role, Totals, Work, Worker};

/// The length of a statement and of its result.
pub const MESSAGE: usize = 8;
/// The longest batch fits the smallest socket buffer, which is macOS's.
pub const BUFFER: usize = 8192;

const GOODBYE: u8 = b'X';
static STATEMENTS: [u8; BUFFER] = [b'Q'; BUFFER];

#[inline]
pub fn send(socket: &Socket, statements: usize, work: &mut Work) -> Result<()> {
    work.sends += 1;
    socket.send(&STATEMENTS[..statements * MESSAGE])
}

/// Ends the server's phase. Every result must have been read.
pub fn say_goodbye(socket: &Socket) -> Result<()> {
    socket.send(&[GOODBYE])
}

/// Reads once, and gives the number of bytes that had arrived.
#[inline]
pub fn read(socket: &Socket, buffer: &mut [u8], work: &mut Work) -> Result<usize> {
    let length = socket.receive(buffer)?;
    work.reads += 1;
    work.empty_reads += u64::from(length == 0);
    Ok(length)
}

/// Reads until something has arrived, sleeping whenever nothing has.
#[inline]
pub fn read_or_wait<M: Multiplexer>(
    socket: &Socket,
    set: &mut M::Set<'_>,
    buffer: &mut [u8],
    work: &mut Work,
) -> Result<usize> {
    loop {
        match read(socket, buffer, work)? {
            0 => M::wait(set).map(|_| work.waits += 1)?,
            length => return Ok(length),
        }
    }
}

/// It also watches `others`, which must stay silent, and spins for `effort` before each answer.
pub fn serve<M: Multiplexer>(
    socket: &Socket,
    others: &[BorrowedFd<'_>],
    effort: Effort,
    worker: &mut Worker<'_>,
) -> Result<()> {
    let mut set = M::watch([&[socket.as_fd()], others].concat())?;
    let mut buffer = [0; BUFFER];
    worker.measure(|pace| {
        let mut work = Work::default();
        loop {
            let length = read_or_wait::<M>(socket, &mut set, &mut buffer, &mut work)?;
            if buffer[0] == GOODBYE {
                return Ok(work);
            }
            effort.spend(&mut pace.clock_reads);
            socket.send(&buffer[..length])?;
        }
    })
}

/// The usual metrics, and the calls that the clients have counted for themselves.
pub fn measurement(totals: &Totals, clients: usize) -> Measurement {
    let mut measured = totals.blocking(clients);
    let calls = totals.only(Role::Leader).work();
    measured.set_per_op(Metric::ReadsPerOp, calls.reads);
    measured.set_per_op(Metric::EmptyReadsPerOp, calls.empty_reads);
    measured.set_per_op(Metric::ClientSyscallsPerOp, calls.sends + calls.reads + calls.waits);
    measured
}
