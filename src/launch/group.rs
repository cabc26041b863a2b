//! A process group that never outlives us. A signal to a child alone would spare what that has
//! started, such as the QEMU of a wrapper script or the compilers of a build.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// The group is killed when this is dropped.
pub struct ProcessGroup {
    leader: Pid,
    /// It kills the group when its input ends, which happens even if we die of SIGKILL.
    watcher: Child,
}

impl ProcessGroup {
    pub fn led_by(leader: Pid) -> io::Result<Self> {
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", r#"read -r line; kill -s KILL -- "-$0""#, &leader.to_string()]);
        sh.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, so that what kills ours spares it.
        match sh.process_group(0).spawn() {
            Ok(watcher) => Ok(Self { leader, watcher }),
            Err(error) => {
                let _ = killpg(leader, Signal::SIGKILL);
                Err(error)
            }
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = killpg(self.leader, Signal::SIGKILL);
        let _ = self.watcher.kill();
        let _ = self.watcher.wait();
    }
}
