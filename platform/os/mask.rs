//! Affinity masks of any length. libc's own stop at 1024 CPUs or fewer.

use std::ffi::c_ulong;

use nix::errno::Errno;

use crate::cpu::{CpuId, CpuSet};
use crate::{Error, NameCall, Result};

const WORD_BITS: usize = c_ulong::BITS as usize;

fn encode(cpus: &CpuSet) -> Vec<c_ulong> {
    let highest = cpus.iter().last().map_or(0, |cpu| cpu.0);
    // FreeBSD before 13.2 wants at least the size of its own mask, 256 bits.
    let mut mask = vec![0; (highest + 1).next_multiple_of(256) / WORD_BITS];
    for CpuId(id) in cpus.iter() {
        mask[id / WORD_BITS] |= 1 << (id % WORD_BITS);
    }
    mask
}

fn decode(mask: &[c_ulong]) -> CpuSet {
    let ids = 0..mask.len() * WORD_BITS;
    ids.filter(|id| mask[id / WORD_BITS] >> (id % WORD_BITS) & 1 == 1).map(CpuId).collect()
}

/// Calls `get` with longer and longer masks, until the kernel's fits.
pub(super) fn read(get: impl Fn(&mut [c_ulong]) -> libc::c_int) -> Result<CpuSet> {
    let mut mask = vec![0; 256 / WORD_BITS];
    loop {
        match Errno::result(get(&mut mask)) {
            Err(Errno::EINVAL | Errno::ERANGE) if mask.len() < 1024 => {
                mask.resize(mask.len() * 2, 0)
            }
            result => return result.in_call("getaffinity").map(|_| decode(&mask)),
        }
    }
}

pub(super) fn write(cpus: &CpuSet, set: impl Fn(&[c_ulong]) -> libc::c_int) -> Result<()> {
    Errno::result(set(&encode(cpus))).map(drop).map_err(|errno| match errno {
        Errno::EINVAL | Errno::EDEADLK => {
            Error::Disturbed(format!("CPU {cpus} is no longer allowed"))
        }
        _ => Error::Unavailable(format!("pinning is refused here: {}", errno.desc())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_above_1023_survive_a_kernel_with_a_long_mask() {
        let cpus: CpuSet = "0,63-64,1023-1024,4095".parse().unwrap();
        let kernel = encode(&cpus);
        let get = |mask: &mut [c_ulong]| match mask.get_mut(..kernel.len()) {
            Some(start) => {
                start.copy_from_slice(&kernel);
                0
            }
            None => {
                Errno::EINVAL.set();
                -1
            }
        };
        assert_eq!(read(get), Ok(cpus));
    }
}
