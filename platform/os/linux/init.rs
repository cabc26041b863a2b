//! What a guest's only program must do for itself.

use std::ffi::c_char;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::sys::termios::{ControlFlags, SetArg, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::{dup2_stdin, dup2_stdout, getpid};

use crate::{Error, NameCall, Result};

/// Mounts what measuring needs, and moves standard input and output to the
/// second serial port. Errors stay on the console.
pub fn become_init() -> Result<()> {
    if getpid().as_raw() != 1 {
        return Err(Error::Failed("only a guest's init process may do this".into()));
    }
    let mounts = [
        ("proc", "/proc"),
        ("sysfs", "/sys"),
        ("devtmpfs", "/dev"),
        ("tmpfs", "/dev/shm"),
        ("debugfs", "/sys/kernel/debug"),
    ];
    for (kind, path) in mounts {
        let _ = fs::create_dir_all(path);
        // Whatever needs a missing one says so when its turn comes.
        if let Err(errno) = mount(Some(kind), path, Some(kind), MsFlags::empty(), None::<&str>) {
            eprintln!("cannot mount {kind}: {errno}");
        }
    }
    let _ = fs::create_dir("/tmp");
    let _ = fs::set_permissions("/tmp", std::os::unix::fs::PermissionsExt::from_mode(0o1777));
    if let Err(errno) = raise_loopback() {
        eprintln!("no loopback interface: {errno}");
    }
    await_final_clock();
    let port = File::options().read(true).write(true).open("/dev/ttyS1");
    let port = port.in_call("open /dev/ttyS1 (needs CONFIG_SERIAL_8250 and CONFIG_DEVTMPFS)")?;
    let mut settings = tcgetattr(&port).in_call("tcgetattr")?;
    cfmakeraw(&mut settings);
    settings.control_flags |= ControlFlags::CLOCAL;
    tcsetattr(&port, SetArg::TCSANOW, &settings).in_call("tcsetattr")?;
    dup2_stdin(&port).and(dup2_stdout(&port)).in_call("dup2")
}

/// The kernel goes on calibrating the TSC for a second, and then stops all CPUs to switch to it.
fn await_final_clock() {
    let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let is_early = || fs::read_to_string(source).is_ok_and(|name| name.trim() == "tsc-early");
    for _ in (0..60).take_while(|_| is_early()) {
        thread::sleep(Duration::from_millis(50));
    }
}

fn raise_loopback() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::empty(), None)?;
    // SAFETY: zeroes are a valid ifreq.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as c_char, b'o' as c_char]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as i16;
    // SAFETY: SIOCSIFFLAGS reads one ifreq.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
        .map(drop)
}
