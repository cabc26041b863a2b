//! Resource limits, raised where that is allowed and explained where it is not.

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{Error, NameCall, Result, os};

/// Standard streams, gates, counters and the like.
const SPARE_DESCRIPTORS: usize = 32;

/// Makes sure that this process can open `count` descriptors.
pub fn need_descriptors(count: usize) -> Result<()> {
    let need = count.saturating_add(SPARE_DESCRIPTORS);
    let wanted = libc::rlim_t::try_from(need).unwrap_or(libc::rlim_t::MAX);
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).in_call("getrlimit")?;
    let most = os::most_descriptors().map_or(hard, |most| most.min(hard));
    if most < wanted {
        let setting = if most < hard { "sysctl kern.maxfilesperproc=" } else { "ulimit -Hn " };
        return Err(Error::Unavailable(format!(
            "cannot open {need} descriptors: the hard limit on open files is {most}; \
             try: {setting}{need}, or a smaller case"
        )));
    }
    if soft < most {
        // All that is allowed, since each worker may yet open counters. Older
        // macOS refuses more than 10240.
        setrlimit(Resource::RLIMIT_NOFILE, most, hard)
            .or_else(|_| setrlimit(Resource::RLIMIT_NOFILE, wanted.max(soft), hard))
            .in_call("setrlimit")?;
    }
    Ok(())
}
