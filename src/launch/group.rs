//! A process group that never outlives us. A signal to a child alone would spare what that has
//! started, such as the QEMU of a wrapper script or the compilers of a build.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// The group is killed when this is dropped.
pub struct ProcessGroup {
    /// It kills the group when its input ends, which happens even if we die of SIGKILL.
    leader: Child,
}

impl ProcessGroup {
    /// Makes a new group, in which the command will start. That cannot read from the terminal.
    pub fn for_command(command: &mut Command) -> io::Result<Self> {
        let mut sh = Command::new("/bin/sh");
        sh.args(["-c", "read -r line; kill -s KILL 0"]).process_group(0);
        let leader =
            sh.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        command.process_group(leader.id() as i32);
        Ok(Self { leader })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = killpg(Pid::from_raw(self.leader.id() as i32), Signal::SIGKILL);
        let _ = self.leader.wait();
    }
}
